/* Which columns of a target file could be its key, as far as that shows before they are read. */
#include "core/text/text.h"
#include "data/read/join/key.h"
#include "data/read/roles.h"

#include <strings.h>

struct planner {
    struct pool pool;
    struct key_search *search;
    struct name_index names; /* DATA's */
    bool has_ids;            /* DATA */
    int64_t tentative;       /* default targets that are left */
};

static bool is_named(const struct header *header, int64_t column, const char *name) {
    return header->names && column < header->count &&
           strcasecmp(header->names[column] + (header->names[column][0] == '#'), name) == 0;
}

/* The files of PLINK and GCTA start with a family's id and an individual's. */
static bool has_plink_ids(const struct input *targets) {
    static const char *const endings[] = {".phen", ".pheno", ".phen.gz", ".pheno.gz"};
    const struct header *header = &targets->header;
    if (header->count < 3 || targets->fields[0].cells == CELLS_FRACTIONS ||
        targets->fields[1].cells == CELLS_FRACTIONS)
        return false;
    for (int64_t i = 0; !header->names && i < COUNT_OF(endings); i++)
        if (has_suffix(header->file, endings[i]))
            return true;
    return is_named(header, 0, "FID") && is_named(header, 1, "IID");
}

static bool is_target(const struct field *field) {
    return field->column && field->column->role == ROLE_TARGET;
}

/* False if it is a target that cannot give way: one that was named, or the last. */
static bool rule_out_as_target(struct planner *planner, int64_t column) {
    const struct field *field = &planner->search->targets->fields[column];
    if (!is_target(field))
        return true;
    if (planner->tentative < 2)
        return false;
    planner->tentative--;
    roles_drop_target(planner->search->schema, field->column);
    return true;
}

static bool set_aside_plink_ids(struct planner *planner, bool insisted) {
    const struct input *targets = planner->search->targets;
    for (int64_t i = 0; i < 2; i++)
        if (!rule_out_as_target(planner, i) && planner->search->schema && !insisted)
            return fail(planner->pool.ctx, MERCER_ERROR_USAGE,
                        "%s: %s holds ids, as the traits of such a file start at column 3; name "
                        "one of those with --target",
                        targets->header.file, header_show(&targets->header, i).text);
    return true;
}

static int64_t find_namesake(const struct planner *planner, int64_t column) {
    const struct header *header = &planner->search->targets->header;
    if (!header->names || !*header->names[column] || !planner->search->data->header.names)
        return -1;
    return max64(-1, name_find(&planner->names, header->names[column], false));
}

/* However the rows are paired, a column named like DATA's ids is no default target. */
static void set_aside_namesakes(struct planner *planner) {
    for (int64_t i = 0; i < planner->search->targets->header.count; i++) {
        int64_t namesake = find_namesake(planner, i);
        if (namesake >= 0 && field_holds_ids(planner->search->data, namesake))
            rule_out_as_target(planner, i);
    }
}

static void add_candidate(struct planner *planner, struct key_candidate candidate) {
    struct key_search *search = planner->search;
    if (search->count == MOST_CANDIDATES)
        return;
    search->candidates[search->count++] = candidate;
    search->targets->fields[candidate.column].compared = true;
    if (candidate.namesake >= 0)
        search->data->fields[candidate.namesake].compared = true;
}

static bool add_named(struct planner *planner, const char *name) {
    struct key_search *search = planner->search;
    const struct header *header = &search->targets->header;
    struct catalogue catalogue = {0};
    struct picks picks;
    context *ctx = planner->pool.ctx;
    if (!catalogue_add(&planner->pool, &catalogue, header, 0) ||
        !catalogue_pick(&planner->pool, &catalogue, "--join", name, &picks))
        return false;
    if (picks.count != 1)
        return fail(ctx, MERCER_ERROR_USAGE, "--join takes one column, not %lld",
                    (long long)picks.count);
    if (!planner->has_ids)
        return fail(ctx, MERCER_ERROR_USAGE,
                    "--join needs ids for the rows of %s; name their column with --id, or give "
                    "a matrix row labels",
                    search->data->header.file);
    if (!rule_out_as_target(planner, picks.columns[0]))
        return fail(ctx, MERCER_ERROR_USAGE,
                    "%s: %s is the target, so it cannot be the key; name the ids with --join",
                    header->file, header_show(header, picks.columns[0]).text);
    search->named = true;
    add_candidate(planner, (struct key_candidate){picks.columns[0], -1, .declared = true});
    return true;
}

/* In a fit with both files, --join names a column of --target-file, which the test rows' file may
 * lack, as they may lack ids. */
static bool applies_to_test(struct planner *planner, const char *name) {
    context quiet = context_alone(planner->pool.ctx);
    struct pool pool = {.ctx = &quiet};
    struct catalogue catalogue = {0};
    struct picks picks;
    const struct input *targets = planner->search->targets;
    bool found = planner->has_ids && catalogue_add(&pool, &catalogue, &targets->header, 0) &&
                 catalogue_pick(&pool, &catalogue, "--join", name, &picks) &&
                 !is_target(&targets->fields[picks.columns[0]]);
    pool_release(&pool);
    return found;
}

static void list_dropped(struct key_search *search) {
    const struct input *data = search->data;
    for (int64_t i = 0; i < data->header.count && search->dropped_count < MOST_DROPPED; i++)
        if (data->fields[i].column && data->fields[i].column->role == ROLE_DROP &&
            !field_holds_ids(data, i))
            search->dropped[search->dropped_count++] = i;
}

static void add_likely(struct planner *planner, bool plink) {
    struct key_search *search = planner->search;
    const struct input *targets = search->targets;
    int64_t room[] = {[CELLS_WHOLE] = MOST_WHOLE_CANDIDATES,
                      [CELLS_FRACTIONS] = 0,
                      [CELLS_DATES] = MOST_WHOLE_CANDIDATES,
                      [CELLS_TEXT] = MOST_TEXT_CANDIDATES};
    if (search->schema && !search->data->chunks.sparse)
        list_dropped(search);
    for (int64_t i = plink; i < targets->header.count; i++) {
        const struct field *field = &targets->fields[i];
        int64_t namesake = find_namesake(planner, i);
        bool echoes = namesake >= 0 && field_holds_ids(search->data, namesake);
        struct key_candidate candidate = {i, namesake, plink && i == 1, field_holds_ids(targets, i),
                                          is_target(field)};
        if (is_target(field) && planner->tentative < 2)
            continue;
        bool amount = field->column && !field->column->categorical && field->cells != CELLS_DATES &&
                      field->column->role != ROLE_DROP && field->column->role != ROLE_TARGET;
        if (!planner->has_ids &&
            ((namesake < 0 && search->dropped_count == 0) || candidate.tentative))
            continue;
        if (echoes || candidate.declared || candidate.label ||
            (!amount && room[field->cells]-- > 0))
            add_candidate(planner, candidate);
    }
    for (int64_t i = 0; search->count > 0 && i < search->dropped_count; i++)
        search->data->fields[search->dropped[i]].compared = true;
}

bool key_search_plan(const options *opts, struct schema *schema, struct input *data,
                     struct input *targets, struct key_search *search) {
    *search = (struct key_search){.data = data, .targets = targets, .schema = schema};
    struct planner planner = {.pool = {.ctx = data->pool.ctx}, .search = search};
    if (!targets->path)
        return !option_given(opts, "join") || option_given(opts, "target-file") ||
               option_given(opts, "test-target-file") ||
               fail(planner.pool.ctx, MERCER_ERROR_USAGE,
                    "--join goes with --target-file or --test-target-file; give one of those too");
    for (int64_t i = 0; i < data->header.count; i++)
        planner.has_ids |= field_holds_ids(data, i);
    for (int64_t i = 0; schema && !option_given(opts, "target") && i < targets->header.count; i++)
        planner.tentative += is_target(&targets->fields[i]);
    const char *name = option_text(opts, "join");
    bool none = option_is(opts, "join", "none");
    bool plink = has_plink_ids(targets);
    if (name && !schema && option_given(opts, "test") && option_given(opts, "target-file") &&
        !applies_to_test(&planner, name))
        name = NULL;
    bool ok =
        (!plink || set_aside_plink_ids(&planner, none)) &&
        (!data->header.names || name_index_create(&planner.pool, &data->header, &planner.names));
    if (ok)
        set_aside_namesakes(&planner);
    if (ok && !none && name)
        ok = add_named(&planner, name);
    else if (ok && !none)
        add_likely(&planner, plink);
    pool_release(&planner.pool);
    input_plan(targets);
    input_plan(data);
    return ok;
}
