#include "data/read/join/pairing.h"

#include "core/collective.h"
#include "data/ids.h"

#include <string.h>

static bool has_default_labels(const struct id_match *match) {
    return match->known->default_labels || match->sought->default_labels;
}

/* Labels that were counted afresh say no more than position does. */
static bool are_only_counted(const struct pairing *pairing, const struct id_list *a,
                             const struct id_list *b) {
    if (a->default_labels && b->default_labels)
        return true;
    return pairing->same_size && a->counts_rows && b->counts_rows &&
           (a->default_labels || b->default_labels);
}

static bool is_better(const struct id_match *match, const struct id_match *best) {
    if (!best->known)
        return true;
    if ((match->found > 0) != (best->found > 0))
        return match->found > 0;
    if (has_default_labels(match) != has_default_labels(best))
        return has_default_labels(best);
    return match->found > best->found;
}

static bool check_agreement(struct pool *pool, const struct pairing *pairing,
                            const struct id_match *a, const struct id_match *b) {
    bool differ = false;
    if (!b->known || has_default_labels(a) || has_default_labels(b))
        return true;
    for (int64_t i = 0; i < a->sought->layout->count; i++)
        differ = differ || (a->rows[i] >= 0 && b->rows[i] >= 0 && a->rows[i] != b->rows[i]);
    if (!any_across(pool->ctx, differ))
        return true;
    const struct id_list *first = b->known;
    const struct id_list *second = a->known;
    const char *other_file = a->sought->file;
    if (a->sought != b->sought) {
        first = b->sought;
        second = a->sought;
        other_file = a->known->file;
    }
    const char *first_cure = pairing->id_cure(pool, b->known, b->sought);
    const char *second_cure = pairing->id_cure(pool, a->known, a->sought);
    if (first_cure && second_cure)
        fail(pool->ctx, MERCER_ERROR_INPUT,
             "both %s of %s and %s of %s hold ids of %s, and pair the rows differently; give %s, "
             "or %s%s",
             first->title, first->file, second->title, second->file, other_file, first_cure,
             second_cure, pairing->position_cure);
    return agree(pool->ctx);
}

static bool refuse_unlike(struct pool *pool, const struct pairing *pairing,
                          const struct id_match *match) {
    context *ctx = pool->ctx;
    const struct id_list *known = match->known;
    const struct id_list *sought = match->sought;
    const char *before_cure = " to pair by id, as with";
    const char *after_cure = "";
    if (known->full_ids && sought->full_ids) {
        before_cure = ", or give";
        after_cure = " to compare the IIDs without their families";
    }
    struct id_place first_known = id_list_locate(ctx, known, id_list_compared(known, sought), 0);
    struct id_place first_sought = id_list_locate(ctx, sought, id_list_compared(sought, known), 0);
    const char *cure = pairing->id_cure(pool, known, sought);
    if (cure)
        fail(ctx, MERCER_ERROR_INPUT,
             "%s has none of the ids of %s: the first in its %s is '%s', and the first of those is "
             "'%s'; spell them alike%s %s%s%s",
             sought->file, known->file, sought->title, first_sought.id.text, first_known.id.text,
             before_cure, cure, after_cure, pairing->position_cure);
    return agree(ctx);
}

static bool refuse_shared(struct pool *pool, const struct pairing *pairing,
                          const struct id_match *match, const char *doubt) {
    const char *cure = pairing->id_cure(pool, match->known, match->sought);
    if (cure)
        fail(pool->ctx, MERCER_ERROR_INPUT,
             "%s of %s and %s of %s share values%s, but %s; give %s to pair by them%s",
             match->known->title, match->known->file, match->sought->title, match->sought->file,
             pairing->same_size ? " in another order" : "", doubt, cure, pairing->position_cure);
    return agree(pool->ctx);
}

static bool find_best(struct pool *pool, const struct pairing *pairing, struct id_match *best) {
    for (int64_t k = 0; k < pairing->known.count; k++)
        for (int64_t s = 0; s < pairing->sought.count; s++) {
            const struct id_list *known = &pairing->known.items[k];
            const struct id_list *sought = &pairing->sought.items[s];
            struct id_match match;
            if (!pairing->stated && are_only_counted(pairing, known, sought))
                continue;
            if (!id_match_create(pool, known, sought, false, &match) ||
                !check_agreement(pool, pairing, &match, best))
                return false;
            if (is_better(&match, best))
                *best = match;
        }
    return true;
}

bool pairing_by_id(struct pool *pool, const struct pairing *pairing, struct id_match *match) {
    context *ctx = pool->ctx;
    *match = (struct id_match){0};
    if (pairing->stated) /* the column that is named is the whole key */
        pairing->sought.items[0].full_ids = NULL;
    if (!find_best(pool, pairing, match))
        return false;
    if (!match->known)
        return true;
    if (!pairing->stated && has_default_labels(match)) {
        if (match->found == 0) {
            match->known = NULL;
            return true;
        }
        /* Default labels are ids where the other file is plainly a selection or a shuffle of their
         * rows. */
        bool all_found = match->found_rows == match->known->layout->total;
        if (match->known->default_labels)
            all_found = match->found == match->sought->layout->total;
        if (!all_found)
            return refuse_shared(pool, pairing, match, "labels that count the rows may be no ids");
    }
    if (!id_match_check(ctx, match, pairing->position_cure))
        return false;
    return match->found > 0 || refuse_unlike(pool, pairing, match);
}

int64_t ids_count_distinct(context *ctx, const struct id_list *list) {
    struct pool pool = {.ctx = ctx};
    int64_t *firsts = NEW(&pool, list->layout->count, int64_t);
    struct id_index index;
    bool ok = agree(ctx) && id_index_create(&pool, list->layout, list->ids, firsts, &index);
    pool_release(&pool);
    return ok ? index.distinct : -1;
}

/* What two columns say of the order of their files, from the weakest evidence to the strongest. */
enum order_evidence { NO_EVIDENCE, UNLIKE_IDS, OTHER_ORDER, SAME_ORDER };

/* The known ids are laid out as the sought ones are, or else are a matrix's, which each rank has
 * whole. A missing cell agrees with any. */
static bool run_alike(context *ctx, const struct id_list *known, const struct id_list *sought,
                      const char *const *known_ids, const char *const *sought_ids) {
    bool alike = true;
    for (int64_t i = 0; i < sought->layout->count; i++) {
        const char *facing = known_ids[id_list_row(sought, i) - known->layout->first];
        alike = strcmp(facing, sought_ids[i]) == 0 || cell_is_missing(facing) ||
                cell_is_missing(sought_ids[i]);
        if (!alike)
            break;
    }
    return !any_across(ctx, !alike);
}

static bool are_namesakes(const struct id_list *a, const struct id_list *b) {
    return a->input && a->input->header.names && b->input->header.names &&
           names_alike(a->input->header.names[a->column], b->input->header.names[b->column]);
}

/* Small numbers, as folds and blocks have, are among numbered ids by chance. */
static bool has_long_id(context *ctx, const struct id_list *list) {
    bool found = false;
    for (int64_t i = 0; i < list->layout->count; i++)
        found = found || strlen(list->ids[i]) > 2;
    return any_across(ctx, found);
}

/* Is it a column of groups, levels, folds or a trend? */
static bool is_read_by_model(const struct id_list *list) {
    const struct field *field = &list->input->fields[list->column];
    const struct column *column = field->column;
    if (!column)
        return field->was_fold;
    return column->grouping || (column->role != ROLE_DROP && column->role != ROLE_TARGET);
}

/* Are the sought values ids of the known rows, by more than chance? */
static bool share_ids(context *ctx, const struct id_match *plain, bool namesakes, bool varied) {
    int64_t total = plain->sought->layout->total;
    if (namesakes)
        return 2 * plain->found > total;
    if (plain->known->counts_rows && is_read_by_model(plain->sought))
        return 10 * plain->found_rows >= 9 * total && total >= FEWEST_TELLING_ROWS;
    if (plain->known->default_labels)
        return 10 * plain->found_rows >= 9 * total;
    if (plain->known->counts_rows)
        return varied && 10 * plain->found >= 9 * total;
    if (2 * plain->found <= total)
        return false;
    return varied || (10 * plain->found_rows >= min64(plain->known->layout->total, total) &&
                      has_long_id(ctx, plain->sought));
}

/* Do both columns look like ids, whatever their values? A matrix's are not judged so. */
static bool look_like_ids(const struct id_list *known, const struct id_list *sought,
                          int64_t distinct) {
    if (!known->input || known->default_labels)
        return false;
    const struct field *field = &sought->input->fields[sought->column];
    bool ignored = field_is_ignored(&known->input->fields[known->column]);
    if (!column_holds_ids(known->input, known->column) &&
        !(ignored && are_namesakes(known, sought)))
        return false;
    if (is_read_by_model(sought))
        return false; /* its values differ for its role's sake */
    if (field->cells == CELLS_TEXT)
        return 2 * distinct > sought->layout->total;
    return field->cells == CELLS_WHOLE && distinct == sought->layout->total;
}

static bool find_order_evidence(struct pool *pool, const struct pairing *pairing,
                                const struct id_list *known, const struct id_list *sought,
                                bool identifies, enum order_evidence *evidence) {
    context *ctx = pool->ctx;
    int64_t total = sought->layout->total;
    bool namesakes = are_namesakes(known, sought);
    if (sought->default_labels || are_only_counted(pairing, known, sought) ||
        (!identifies && !namesakes))
        return true;
    int64_t distinct = ids_count_distinct(ctx, sought);
    struct id_match plain;
    if (distinct < 0 || !id_match_create(pool, known, sought, true, &plain))
        return false;
    bool alike = pairing->same_size && run_alike(ctx, known, sought, known->ids, sought->ids);
    if (pairing->same_size && !alike && known->input)
        alike = run_alike(ctx, known, sought, plain.known_ids, plain.sought_ids);
    if (alike) {
        if (identifies && plain.found == total && !known->counts_rows)
            *evidence = SAME_ORDER;
    } else if (share_ids(ctx, &plain, namesakes, 2 * distinct > total)) {
        *evidence = OTHER_ORDER;
    } else if (identifies && look_like_ids(known, sought, distinct)) {
        *evidence = UNLIKE_IDS;
    }
    return true;
}

/* Does it tell its rows apart? A column with the role of ids may have some repeats. */
static bool identifies_rows(context *ctx, const struct id_list *list) {
    int64_t distinct = ids_count_distinct(ctx, list);
    if (!list->input || column_holds_ids(list->input, list->column))
        return 2 * distinct > list->layout->total;
    return distinct == list->layout->total;
}

bool pairing_check_position(context *ctx, const struct pairing *pairing) {
    if (pairing->sought.count == 0)
        return true;
    struct pool pool = {.ctx = ctx};
    struct id_match worst = {0};
    enum order_evidence strongest = NO_EVIDENCE;
    bool ok = true;
    for (int64_t k = 0; ok && k < pairing->known.count; k++) {
        const struct id_list *known = &pairing->known.items[k];
        bool identifies = identifies_rows(ctx, known);
        ok = agree(ctx);
        for (int64_t s = 0; ok && s < pairing->sought.count; s++) {
            const struct id_list *sought = &pairing->sought.items[s];
            enum order_evidence evidence = NO_EVIDENCE;
            ok = find_order_evidence(&pool, pairing, known, sought, identifies, &evidence);
            pool_release(&pool);
            if (evidence > strongest) {
                strongest = evidence;
                worst = (struct id_match){.known = known, .sought = sought};
            }
        }
    }
    if (ok && strongest == OTHER_ORDER)
        ok = refuse_shared(&pool, pairing, &worst, "nothing names them as the key");
    if (ok && strongest == UNLIKE_IDS)
        ok = refuse_unlike(&pool, pairing, &worst);
    pool_release(&pool);
    return ok;
}
