#include "data/training.h"

#include "core/collective.h"
#include "data/copies.h"
#include "data/kinds/kinds.h"
#include "data/lookup/codes.h"
#include "data/lookup/groups.h"
#include "data/lookup/matrices.h"
#include "data/lookup/matrix_ids.h"
#include "data/read/empty_rows.h"
#include "data/read/join/join.h"
#include "data/read/learn.h"
#include "data/read/precomputed.h"
#include "data/read/roles/check.h"
#include "data/read/roles/counters.h"
#include "data/read/roles/roles.h"
#include "data/read/split.h"
#include "data/read/suspects.h"

struct loader {
    const options *opts;
    const struct training_request *request;
    struct schema *schema;
    struct training *training;
    struct binding binding;
    struct point_input input; /* DATA, as the kinds of point see it */
    int64_t lowest_index;     /* of a LIBSVM file */
    struct column label;      /* see load_libsvm() */
    struct key_plan key;
    struct join join;
    const double *twins; /* of the rows of a precomputed matrix */
};

static bool load_rows(struct input *input, struct pool *pool, struct layout *layout) {
    if (!input_load(input, pool, layout))
        return false;
    if (layout->total == 0)
        return fail(pool->ctx, MERCER_ERROR_INPUT, "%s has no rows", input->header.file);
    return true;
}

static bool measure_libsvm(struct loader *loader, struct input *input) {
    context *ctx = input->pool.ctx;
    int64_t lowest = 1;
    int64_t highest = -1;
    int64_t entries = 0;
    const struct layout *layout = &loader->training->all.layout;
    bool kernel_form = layout->total > 2;
    struct cursor cursor = {.input = input};
    for (int64_t row = 0; row < input->chunks.rows; row++) {
        cursor_advance(&cursor);
        entries += cursor.entry_count;
        kernel_form = kernel_form && cursor.entry_count > 0 && cursor.entries[0].index == 0 &&
                      cursor.entries[0].value == (double)(layout->first + row + 1);
        if (cursor.entry_count > 0) {
            lowest = min64(lowest, cursor.entries[0].index);
            highest = max64(highest, cursor.entries[cursor.entry_count - 1].index);
        }
    }
    lowest = first_across(ctx, lowest);
    highest = -first_across(ctx, -highest);
    if (highest < 0)
        return fail(ctx, MERCER_ERROR_INPUT, "%s has labels but no features", input->header.file);
    kernel_form = !any_across(ctx, !kernel_form) && highest == layout->total;
    if (kernel_form && input->path && !option_given(loader->opts, "features"))
        return fail(
            ctx, MERCER_ERROR_INPUT,
            "%s is in LIBSVM's precomputed form, with 0:1, 0:2, ... and a value for each "
            "row; give --kernel precomputed, or if the values are features, --features 2-%lld",
            input->header.file, (long long)highest + 1);
    loader->lowest_index = lowest;
    loader->input.rows = layout->total;
    loader->input.width = highest - lowest + 1;
    loader->input.entries = count_across(ctx, entries);
    return true;
}

/* A LIBSVM file has no header, so its columns are known only once it has been read. Until then its
 * label is bound to a column that only says how to read it. */
static bool load_libsvm(struct loader *loader) {
    struct input *input = &loader->binding.inputs[FILE_DATA];
    struct dataset *all = &loader->training->all;
    enum target_kind targets = loader->request->targets;
    if (targets != TARGET_NONE && !training_has_target_file(loader->opts, loader->request)) {
        loader->label =
            (struct column){.role = ROLE_TARGET, .categorical = targets == TARGET_CLASS};
        input->fields[0].column = &loader->label;
    }
    input_plan(input);
    return load_rows(input, &all->pool, &all->layout) && measure_libsvm(loader, input);
}

/* Only LIBSVM's form holds its targets. The others are refused before they are read, as a table of
 * features would else be blamed for its shape. */
static bool check_matrix_has_targets(const options *opts, const struct training_request *request) {
    context *ctx = opts->pool.ctx;
    if (request->path && request->targets != TARGET_NONE && !option_given(opts, "target-file") &&
        ctx->rank == 0 && !source_may_be_libsvm(ctx, request->path))
        fail(ctx, MERCER_ERROR_USAGE,
             "with a precomputed kernel, DATA is the square matrix alone; give the targets with "
             "--target-file FILE");
    return agree(ctx);
}

static bool open_data(struct loader *loader) {
    const options *opts = loader->opts;
    const struct training_request *request = loader->request;
    struct input *data = &loader->binding.inputs[FILE_DATA];
    if (request->precomputed)
        return check_matrix_has_targets(opts, request) &&
               precomputed_open(opts, request, data, loader->training);
    struct source_settings settings = input_settings(opts, false);
    settings.several_columns = request->targets != TARGET_NONE && !option_text(opts, "target-file");
    return input_open(opts->pool.ctx, request->path, request->table, settings, data);
}

static bool open_targets(struct loader *loader) {
    const options *opts = loader->opts;
    const struct training_request *request = loader->request;
    struct input *targets = &loader->binding.inputs[FILE_TARGETS];
    if (training_has_target_file(opts, request))
        return input_open(opts->pool.ctx, option_text(opts, "target-file"), request->table,
                          input_settings(opts, true), targets);
    if (request->precomputed && request->targets != TARGET_NONE)
        return precomputed_targets(opts, request, loader->training->matrix, targets);
    return true;
}

static bool open_inputs(struct loader *loader) {
    struct input *data = &loader->binding.inputs[FILE_DATA];
    struct input *targets = &loader->binding.inputs[FILE_TARGETS];
    if (!open_data(loader) || !open_targets(loader))
        return false;
    missing_codes_option(loader->opts, &data->pool, &targets->codes);
    if (!loader->request->precomputed)
        data->codes = targets->codes;
    if (!agree(data->pool.ctx))
        return false;
    return !data->chunks.sparse || load_libsvm(loader);
}

/* For text where a number should be; the reader puts the column for COL. NULL leaves it to say. */
static const char *text_cure(const struct loader *loader, const struct column *column) {
    if (column->role == ROLE_TARGET)
        return "name another --target, or for classes use svc, logistic or krr --classify";
    if (column->role != ROLE_FEATURE)
        return "name a column of numbers in its place";
    bool guessed = loader->request->targets == TARGET_CLASS &&
                   !option_given(loader->opts, "target") &&
                   !training_has_target_file(loader->opts, loader->request);
    if (!guessed)
        return NULL;
    return "give --target COL if it holds the classes, or else --drop COL, --id COL or --one-hot "
           "COL";
}

static void bind_fields(const struct loader *loader, struct input *input, struct column *columns) {
    const char **cures = input_text_cures(input);
    for (int64_t i = 0; i < input->header.count; i++) {
        input->fields[i].column = &columns[i];
        input->fields[i].id_position = columns[i].id_position;
        if (cures)
            cures[i] = text_cure(loader, &columns[i]);
    }
    input_plan(input);
}

/* Not collective. */
static bool assign_columns(struct loader *loader, const struct point_kind *kind) {
    const options *opts = loader->opts;
    struct schema *schema = loader->schema;
    struct input *data = &loader->binding.inputs[FILE_DATA];
    const struct header *targets = &loader->binding.inputs[FILE_TARGETS].header;
    if (data->chunks.sparse) {
        int64_t spread = kind->sparse ? 0 : loader->input.width;
        if (!input_spread(data, spread, loader->lowest_index))
            return false;
    }
    if (!schema_create(opts->pool.ctx, kind, &data->header, targets->count > 0 ? targets : NULL,
                       schema))
        return false;
    struct schema_columns *columns = schema->columns;
    schema->feature_count = loader->input.width;
    columns->libsvm = data->chunks.sparse;
    columns->matrix_labels = targets->count > 0 && !training_has_target_file(opts, loader->request);
    columns->first_index = data->first_index;
    columns->missing = loader->binding.missing;
    columns->exact_labels = loader->binding.exact_labels;
    return missing_codes_option(opts, &schema->pool, &columns->codes) &&
           roles_assign(opts, loader->request, loader->binding.inputs, schema);
}

static bool create_schema(struct loader *loader) {
    context *ctx = loader->opts->pool.ctx;
    struct schema *schema = loader->schema;
    assign_columns(loader, kind_for_input(&loader->input));
    if (!agree(ctx))
        return false;
    for (int file = schema_first_table(schema); file <= FILE_TARGETS; file++)
        bind_fields(loader, &loader->binding.inputs[file],
                    schema->columns->items + columns_first_item(schema->columns, file));
    matrix_ids_plan(loader->request->lookups, &loader->binding);
    return agree(ctx);
}

static bool load_data(struct loader *loader) {
    struct input *data = &loader->binding.inputs[FILE_DATA];
    struct dataset *all = &loader->training->all;
    bool matrix = loader->request->precomputed;
    if (matrix && !(layout_even(&all->pool, data->rows, &all->layout) &&
                    precomputed_rows(loader->training->matrix, loader->schema, &all->layout, data)))
        return false;
    if (key_plan_create(loader->opts, loader->schema, data, &loader->binding.inputs[FILE_TARGETS],
                        &loader->key))
        roles_check_targets(loader->opts, loader->request->targets, loader->schema);
    if (!agree(all->pool.ctx))
        return false;
    if (matrix)
        return true;
    bool loaded = data->chunks.sparse; /* by load_libsvm() */
    if (!loaded && !load_rows(data, &all->pool, &all->layout))
        return false;
    return counters_check(loader->opts, loader->schema, data, &all->layout);
}

static bool load_targets(struct loader *loader) {
    struct input *targets = &loader->binding.inputs[FILE_TARGETS];
    struct training *training = loader->training;
    struct layout layout;
    if (targets->header.count == 0)
        return true;
    struct input *data = &loader->binding.inputs[FILE_DATA];
    if (!key_plan_has_ids(&loader->key) &&
        !keep_empty_rows_to_pair(targets, data, training->all.layout.total))
        return false;
    return load_rows(targets, &targets->pool, &layout) &&
           counters_check(loader->opts, loader->schema, targets, &layout) &&
           join_records(&training->repeated.pool, &loader->key, &training->all.layout, &layout,
                        &loader->join);
}

static bool learn_schema(struct loader *loader, const bool *fit, int64_t total) {
    for (int file = schema_first_table(loader->schema); file <= FILE_TARGETS; file++)
        if (!learn_columns(loader->opts, loader->schema, &loader->binding.inputs[file], fit, total))
            return false;
    if (schema_complete(loader->schema) && loader->schema->kind->named_columns)
        loader->training->point_buffer =
            NEW(&loader->schema->pool, schema_point_width(loader->schema), double);
    return agree(loader->opts->pool.ctx);
}

static bool select_rows(struct loader *loader, const bool *fit, int64_t total) {
    struct training *training = loader->training;
    const struct dataset *all = training_observations(training);
    if (total == all->layout.total && all == &training->all)
        return true;
    double share = (double)total / (double)all->layout.total;
    training->rows = &training->subset;
    return input_require_memory(&loader->binding.inputs[FILE_DATA],
                                share * points_bytes(&all->points)) &&
           dataset_select(all, fit, &training->subset);
}

static bool check_matrix(struct loader *loader) {
    struct input *data = &loader->binding.inputs[FILE_DATA];
    if (!loader->training->matrix || loader->training->edges)
        return true;
    return matrix_check(&data->pool, loader->training->matrix, data->header.file,
                        loader->request->matrix_demand, &loader->twins);
}

/* All that is done before the rows to fit are chosen. `rows` is the layout of DATA's rows. */
static bool check_observations(struct loader *loader, struct layout rows,
                               struct dataset *observations) {
    const struct training_request *request = loader->request;
    struct binding *binding = &loader->binding;
    if (!encode_check(binding, rows.first, observations))
        return false;
    if (observations != &loader->training->all)
        join_set_origins(observations, rows.first, loader->join.counts);
    if (!suspects_note(binding) || !suspects_judge(binding) ||
        !matrix_ids_choose(loader->schema, request->lookups, binding, observations, rows.total) ||
        !codes_find(binding, observations))
        return false;
    if (request->holds_rows_out && option_is(loader->opts, "split", "groups"))
        return copies_take_fingerprints(binding, loader->twins, observations);
    return true;
}

static bool encode_observations(struct loader *loader, struct dataset *observations) {
    struct binding *binding = &loader->binding;
    struct pool pool = {.ctx = observations->pool.ctx};
    bool *fit = NEW(&pool, observations->layout.count, bool);
    int64_t total = 0;
    bool ok = check_observations(loader, loader->training->all.layout, observations) &&
              split_rows(loader->opts, loader->training, loader->join.counts, fit, &total) &&
              groups_remember(loader->schema, binding, &observations->layout, fit) &&
              learn_schema(loader, fit, total) && encode_finish(binding, observations) &&
              select_rows(loader, fit, total);
    if (ok)
        binding_warn_of_unseen(binding);
    pool_release(&pool);
    return ok;
}

static bool prepare_rows(struct loader *loader) {
    struct training *training = loader->training;
    const struct join *join = &loader->join;
    if (join->observations.total <= training->all.layout.total)
        return encode_observations(loader, &training->all);
    training->repeated.layout = join->observations;
    if (!join_repeat_rows(&loader->binding.inputs[FILE_DATA], join->counts) ||
        !encode_observations(loader, &training->repeated))
        return false;
    dataset_release(&training->all);
    return join_first_observations(&training->repeated, &training->all);
}

bool training_load(const options *opts, const struct training_request *request,
                   struct schema *schema, struct training *training) {
    context *ctx = opts->pool.ctx;
    *schema = (struct schema){.pool = {.ctx = ctx}};
    *training = (struct training){.all = {.pool = {.ctx = ctx}},
                                  .rows = &training->all,
                                  .subset = {.pool = {.ctx = ctx}},
                                  .repeated = {.pool = {.ctx = ctx}}};
    struct loader loader = {.opts = opts,
                            .request = request,
                            .schema = schema,
                            .training = training,
                            .input = {.path = request->path, .precomputed = request->precomputed},
                            .binding = {.schema = schema,
                                        .missing = missing_option(opts, MISSING_REFUSE),
                                        .training = true,
                                        .exact_labels = option_given(opts, "exact-labels")}};
    bool ok = open_inputs(&loader) && create_schema(&loader) && load_data(&loader) &&
              load_targets(&loader) &&
              lookups_open(schema, request->lookups, input_settings(opts, true),
                           request->matrix_demand) &&
              check_matrix(&loader) && prepare_rows(&loader);
    binding_close(&loader.binding);
    return ok;
}

bool training_held_out(const struct training *training, struct dataset *held) {
    const struct dataset *observations = training_observations(training);
    struct pool pool = {.ctx = observations->pool.ctx};
    bool *keep = NEW(&pool, observations->layout.count, bool);
    *held = (struct dataset){.pool = {.ctx = pool.ctx}};
    bool ok = agree(pool.ctx);
    for (int64_t i = 0; ok && i < observations->layout.count; i++)
        keep[i] = training->held_out[observations->origin[i] - training->all.layout.first];
    ok = ok && dataset_select(observations, keep, held);
    pool_release(&pool);
    return ok;
}

void training_release(struct training *training) {
    dataset_release(&training->all);
    dataset_release(&training->subset);
    dataset_release(&training->repeated);
    matrix_file_close(training->matrix);
    *training = (struct training){0};
}
