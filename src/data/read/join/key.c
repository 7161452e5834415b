#include "data/read/join/key.h"

#include "data/read/join/pairing.h"
#include "data/read/roles/roles.h"

/* Of the columns that no role marks as ids, only the first few of a kind are compared. */
enum { MOST_SUSPECTS = 4 };

struct planner {
    struct pool pool;
    struct key_plan *plan;
    struct schema *schema;   /* NULL unless its targets are defaults, which give way to ids */
    struct name_index names; /* DATA's */
};

static bool has_role(const struct input *input, int64_t column, enum role role) {
    const struct column *item = input->fields[column].column;
    if (!item)
        return role == ROLE_DROP;
    return item->role == role;
}

static void add(struct input *input, struct picks *picks, int64_t column) {
    if (picks_contain(picks, column))
        return;
    picks->columns[picks->count++] = column;
    id_list_plan(input, column);
}

static void add_ids(struct input *input, struct picks *picks) {
    for (int64_t i = 0; i < input->header.count; i++)
        if (column_holds_ids(input, i))
            add(input, picks, i);
}

/* DATA's column with the name of the target file's, or -1. */
static int64_t find_namesake(const struct planner *planner, int64_t column) {
    const struct header *header = &planner->plan->targets->header;
    if (!header->names || !*header->names[column] || !planner->plan->data->header.names)
        return -1;
    return max64(-1, name_find(&planner->names, header->names[column], false));
}

static bool is_named_like_ids(const struct planner *planner, int64_t column) {
    const struct input *data = planner->plan->data;
    int64_t namesake = find_namesake(planner, column);
    return namesake >= 0 && (namesake < data->plink.ids || column_holds_ids(data, namesake));
}

/* False if it stays a target, because --target or the model says so. */
static bool rule_out_as_target(const struct planner *planner, int64_t column) {
    const struct input *targets = planner->plan->targets;
    if (planner->schema && has_role(targets, column, ROLE_TARGET))
        roles_drop_target(planner->schema, targets->fields[column].column);
    return !has_role(targets, column, ROLE_TARGET);
}

static bool holds_numbers(const struct field *field) {
    return field->cells != CELLS_TEXT && field->cells != CELLS_DATES;
}

static int64_t count_numeric_targets(const struct input *targets) {
    int64_t count = 0;
    for (int64_t i = 0; i < targets->header.count; i++)
        count += has_role(targets, i, ROLE_TARGET) && holds_numbers(&targets->fields[i]);
    return count;
}

/* However the rows pair, ids are no default targets, and nor are words or dates beside numbers. */
static void narrow_default_targets(const struct planner *planner) {
    struct input *targets = planner->plan->targets;
    for (int64_t i = 0; i < targets->header.count; i++)
        if (i < targets->plink.first_trait || is_named_like_ids(planner, i))
            rule_out_as_target(planner, i);
    if (count_numeric_targets(targets) == 0)
        return;
    for (int64_t i = 0; i < targets->header.count; i++)
        if (!holds_numbers(&targets->fields[i]) && !targets->fields[i].column->categorical)
            rule_out_as_target(planner, i);
}

static bool add_stated_key(struct planner *planner, const char *cols) {
    context *ctx = planner->pool.ctx;
    struct key_plan *plan = planner->plan;
    const struct header *header = &plan->targets->header;
    struct catalogue catalogue = {0};
    struct picks picks;
    if (!catalogue_add(&planner->pool, &catalogue, header, 0) ||
        !catalogue_pick(&planner->pool, &catalogue, "--join", cols, &picks))
        return false;
    if (picks.count != 1)
        return fail(ctx, MERCER_ERROR_USAGE,
                    "--join takes one column, not %lld; leave it out to join by PLINK's FID and "
                    "IID, or by all the columns of --id that both files have",
                    (long long)picks.count);
    int64_t column = picks.columns[0];
    if (!rule_out_as_target(planner, column))
        return fail(ctx, MERCER_ERROR_USAGE,
                    "%s: %s is the target, so it cannot be the key; name the ids with --join",
                    header->file, header_show(header, column).text);
    int64_t namesake = find_namesake(planner, column);
    if (is_named_like_ids(planner, column) ||
        (namesake >= 0 && has_role(plan->data, namesake, ROLE_DROP)))
        add(plan->data, &plan->of_data.ids, namesake);
    else
        add_ids(plan->data, &plan->of_data.ids);
    add(plan->targets, &plan->of_targets.ids, column);
    plan->stated = true;
    if (plan->of_data.ids.count > 0)
        return true;
    return fail(ctx, MERCER_ERROR_USAGE,
                "--join needs ids for the rows of %s; name their column with --id, or give a "
                "matrix row labels",
                plan->data->header.file);
}

/* In a fit with both files, --join names a column of --target-file, which the test rows' file may
 * lack, as they may lack ids. */
static bool applies_to_test(const struct key_plan *plan, const char *cols) {
    context quiet = context_alone(plan->data->pool.ctx);
    struct pool pool = {.ctx = &quiet};
    struct catalogue catalogue = {0};
    struct picks picks;
    bool has_ids = false;
    for (int64_t i = 0; i < plan->data->header.count; i++)
        has_ids = has_ids || column_holds_ids(plan->data, i);
    bool found = catalogue_add(&pool, &catalogue, &plan->targets->header, 0) &&
                 catalogue_pick(&pool, &catalogue, "--join", cols, &picks) &&
                 !has_role(plan->targets, picks.columns[0], ROLE_TARGET);
    pool_release(&pool);
    return has_ids && found;
}

static void add_key(const struct planner *planner) {
    struct key_plan *plan = planner->plan;
    for (int64_t i = 0; i < plan->targets->header.count; i++)
        if (is_named_like_ids(planner, i) && !has_role(plan->targets, i, ROLE_TARGET)) {
            add(plan->data, &plan->of_data.ids, find_namesake(planner, i));
            add(plan->targets, &plan->of_targets.ids, i);
            plan->compound = true;
        }
    if (plan->compound)
        return;
    add_ids(plan->data, &plan->of_data.ids);
    if (plan->targets->plink.ids > 0)
        add(plan->targets, &plan->of_targets.ids, plan->targets->plink.ids - 1);
    else
        add_ids(plan->targets, &plan->of_targets.ids);
}

static void add_suspects(const struct planner *planner) {
    struct key_plan *plan = planner->plan;
    struct input *data = plan->data;
    struct input *targets = plan->targets;
    int64_t room[] = {[CELLS_WHOLE] = MOST_SUSPECTS,
                      [CELLS_FRACTIONS] = 0,
                      [CELLS_DATES] = MOST_SUSPECTS,
                      [CELLS_TEXT] = MOST_SUSPECTS};
    if (targets->access != ACCESS_SEQUENTIAL)
        return;
    for (int64_t i = 0; i < targets->header.count; i++) {
        const struct field *field = &targets->fields[i];
        bool label = has_role(targets, i, ROLE_DROP) || has_role(targets, i, ROLE_TREND) ||
                     (field->column->categorical && !has_role(targets, i, ROLE_TARGET));
        int64_t namesake = find_namesake(planner, i);
        if (!label && !(i == 0 && plan->doubtful_target))
            continue;
        if (field->cells == CELLS_FRACTIONS || (namesake < 0 && room[field->cells] == 0))
            continue;
        add(targets, &plan->of_targets.suspects, i);
        if (namesake >= 0)
            add(data, &plan->of_data.suspects, namesake);
        else
            room[field->cells]--;
    }
    if (plan->of_targets.suspects.count == 0)
        return;
    for (int64_t i = 0; i < data->header.count; i++)
        if (column_holds_ids(data, i) || column_may_hide_ids(data, i))
            add(data, &plan->of_data.suspects, i);
}

static bool plan_columns(const options *opts, struct planner *planner, bool training) {
    context *ctx = planner->pool.ctx;
    struct key_plan *plan = planner->plan;
    struct input *targets = plan->targets;
    const char *cols = option_text(opts, "join");
    bool by_position = option_is(opts, "join", "none");
    bool test_of_fit = !training && option_given(opts, "test") && option_given(opts, "target-file");
    if (by_position || (cols && test_of_fit && !applies_to_test(plan, cols)))
        cols = NULL;
    if (cols && !add_stated_key(planner, cols))
        return false;
    if (planner->schema) {
        narrow_default_targets(planner);
        plan->doubtful_target =
            targets->access == ACCESS_SEQUENTIAL && has_role(targets, 0, ROLE_TARGET) &&
            targets->fields[0].cells == CELLS_WHOLE && count_numeric_targets(targets) > 1;
    }
    if (plan->doubtful_target)
        id_list_plan(targets, 0);
    if (by_position || cols)
        return true;
    for (int64_t i = 0; i < targets->plink.ids; i++)
        if (training && has_role(targets, i, ROLE_TARGET))
            return fail(ctx, MERCER_ERROR_USAGE,
                        "%s: %s holds ids, as the traits of such a file start at column %lld; name "
                        "one of those with --target",
                        targets->header.file, header_show(&targets->header, i).text,
                        (long long)targets->plink.first_trait + 1);
    add_key(planner);
    if (!plan->compound)
        add_suspects(planner);
    return true;
}

bool key_plan_create(const options *opts, struct schema *schema, struct input *data,
                     struct input *targets, struct key_plan *plan) {
    context *ctx = data->pool.ctx;
    *plan = (struct key_plan){.data = data, .targets = targets};
    if (!targets->path) {
        bool any_target_file =
            option_given(opts, "target-file") || option_given(opts, "test-target-file");
        if (option_given(opts, "join") && !any_target_file)
            return fail(
                ctx, MERCER_ERROR_USAGE,
                "--join goes with --target-file or --test-target-file; give one of those too");
        return true;
    }
    struct planner planner = {
        .pool = {.ctx = ctx}, .plan = plan, .schema = option_given(opts, "target") ? NULL : schema};
    plan->of_data.ids.columns = NEW(&data->pool, data->header.count, int64_t);
    plan->of_data.suspects.columns = NEW(&data->pool, data->header.count, int64_t);
    plan->of_targets.ids.columns = NEW(&data->pool, targets->header.count, int64_t);
    plan->of_targets.suspects.columns = NEW(&data->pool, targets->header.count, int64_t);
    bool ok = ctx->status == MERCER_OK &&
              name_index_create(&planner.pool, &data->header, &planner.names) &&
              plan_columns(opts, &planner, schema != NULL);
    pool_release(&planner.pool);
    input_plan(targets);
    input_plan(data);
    return ok;
}

static bool read_lists(struct pool *pool, const struct key_plan *plan, struct input *input,
                       const struct layout *layout, struct picks columns, struct id_lists *lists) {
    if (!plan->compound)
        return id_lists_read(pool, input, layout, NULL, columns, lists);
    *lists = (struct id_lists){.count = 1, .items = NEW(pool, 1, struct id_list)};
    return agree(pool->ctx) && id_list_read(pool, input, layout, NULL, columns, lists->items);
}

static const char *join_cure(struct pool *pool, const struct id_list *rows,
                             const struct id_list *records) {
    const struct input *data = rows->input;
    struct column_text key = header_option(&records->input->header, records->column);
    bool labels = rows->column == 0 && data->header.row_labels;
    bool only_id = column_holds_ids(data, rows->column);
    for (int64_t i = data->header.row_labels; i < data->header.count; i++)
        only_id = only_id && (i == rows->column || !column_holds_ids(data, i));
    if (labels || only_id)
        return pool_format(pool, "--join %s", key.text);
    return pool_format(pool, "--id %s --join %s", header_option(&data->header, rows->column).text,
                       key.text);
}

static bool check_first_target(struct pool *pool, struct input *targets,
                               const struct layout *records) {
    struct id_list list;
    struct picks first = {.count = 1, .columns = &(int64_t){0}};
    if (!id_list_read(pool, targets, records, NULL, first, &list))
        return false;
    if (records->total >= FEWEST_TELLING_ROWS &&
        ids_count_distinct(pool->ctx, &list) == records->total)
        fail(pool->ctx, MERCER_ERROR_INPUT,
             "%s: %s holds whole numbers that all differ, as ids do; name the targets with "
             "--target",
             list.file, list.title);
    return agree(pool->ctx);
}

static bool check_position(struct pool *pool, const struct key_plan *plan, struct pairing pairing,
                           const struct layout *rows, const struct layout *records) {
    struct input *data = plan->data;
    struct input *targets = plan->targets;
    pairing.known = (struct id_lists){0};
    pairing.sought = (struct id_lists){0};
    if (!id_lists_read(pool, data, rows, NULL, plan->of_data.suspects, &pairing.known) ||
        !id_lists_read(pool, targets, records, NULL, plan->of_targets.suspects, &pairing.sought) ||
        !pairing_check_position(pool->ctx, &pairing))
        return false;
    if (!pairing.same_size)
        return fail(pool->ctx, MERCER_ERROR_INPUT,
                    "%s has %lld rows but %s has %lld; they pair by position, so check both files "
                    "and --header, or join them with --id and --join",
                    data->header.file, (long long)rows->total, targets->header.file,
                    (long long)records->total);
    const char *id_path = NULL;
    if (!data->header.row_labels && plan->of_targets.ids.count > 0)
        id_path = source_id_path(pool, data->header.file);
    if (id_path)
        fail(pool->ctx, MERCER_ERROR_INPUT,
             "%s has ids, but those of %s are not in %s; put that file there%s",
             targets->header.file, data->header.file, id_path, pairing.position_cure);
    return agree(pool->ctx);
}

bool key_match(struct pool *pool, const struct key_plan *plan, const struct layout *rows,
               const struct layout *records, struct id_match *match) {
    bool same_size = rows->total == records->total;
    struct pairing pairing = {
        .stated = plan->stated, .same_size = same_size, .id_cure = join_cure, .position_cure = ""};
    if (same_size)
        pairing.position_cure = ", or give --join none if the rows are in the same order";
    *match = (struct id_match){0};
    if (rows->total == 0 || records->total == 0) {
        struct key_plan without_ids = {.data = plan->data, .targets = plan->targets};
        return check_position(pool, &without_ids, pairing, rows, records);
    }
    if (!read_lists(pool, plan, plan->data, rows, plan->of_data.ids, &pairing.known) ||
        !read_lists(pool, plan, plan->targets, records, plan->of_targets.ids, &pairing.sought))
        return false;
    if (!pairing_by_id(pool, &pairing, match))
        return false;
    if (!match->known && !check_position(pool, plan, pairing, rows, records))
        return false;
    return !plan->doubtful_target || check_first_target(pool, plan->targets, records);
}
