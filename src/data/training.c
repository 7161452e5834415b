#include "data/training.h"

#include "core/collective.h"
#include "data/copies.h"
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

/* LIBSVM points are dense if they are this narrow, or have this share of their entries set. */
enum { ALWAYS_DENSE_WIDTH = 512, DENSE_PERCENT = 10 };

struct loader {
    const options *opts;
    const struct training_request *request;
    struct schema *schema;
    struct training *training;
    struct binding binding;
    enum points_kind kind;
    int64_t libsvm_width;
    struct key_plan key;
    struct join join;
    const double *twins; /* of the rows of a precomputed matrix */
};

static bool load_rows(struct input *input, struct pool *pool, struct layout *layout) {
    return input_load(input, pool, layout) &&
           (layout->total > 0 ||
            fail(pool->ctx, MERCER_ERROR_INPUT, "%s has no rows", input->header.file));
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
    int64_t width = loader->libsvm_width = highest - lowest + 1;
    double cells = (double)width * (double)layout->total;
    if (100 * (double)count_across(ctx, entries) < DENSE_PERCENT * cells &&
        width > ALWAYS_DENSE_WIDTH)
        loader->kind = POINTS_SPARSE;
    input_spread(input, loader->kind == POINTS_DENSE ? width : 0, lowest);
    return agree(ctx);
}

/* A LIBSVM file has no header, so its columns are known only once it has been read. */
static bool load_libsvm(struct loader *loader) {
    struct input *input = &loader->binding.inputs[FILE_DATA];
    struct dataset *all = &loader->training->all;
    enum target_kind targets = loader->request->targets;
    struct column label = {.role = ROLE_TARGET, .categorical = targets == TARGET_CLASS};
    if (targets != TARGET_NONE && !training_has_target_file(loader->opts, loader->request))
        input->fields[0].column = &label;
    input_plan(input);
    input->fields[0].column = NULL;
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

static bool open_inputs(struct loader *loader) {
    const options *opts = loader->opts;
    const struct training_request *request = loader->request;
    context *ctx = opts->pool.ctx;
    struct input *data = &loader->binding.inputs[FILE_DATA];
    struct input *targets = &loader->binding.inputs[FILE_TARGETS];
    const char *target_path = option_text(opts, "target-file");
    struct source_settings of_data = input_settings(opts, false);
    of_data.several_columns = request->targets != TARGET_NONE && !target_path;
    loader->kind = request->precomputed ? POINTS_INDEX : POINTS_DENSE;
    if (!(request->precomputed ? check_matrix_has_targets(opts, request) &&
                                     precomputed_open(opts, request, data, loader->training)
                               : input_open(ctx, request->path, request->table, of_data, data)) ||
        (training_has_target_file(opts, request) &&
         !input_open(ctx, target_path, request->table, input_settings(opts, true), targets)))
        return false;
    if (request->precomputed &&
        !precomputed_targets(opts, request, loader->training->matrix, targets))
        return false;
    missing_codes_option(opts, &data->pool, &targets->codes);
    if (!request->precomputed)
        data->codes = targets->codes;
    return agree(ctx) && (!data->chunks.sparse || load_libsvm(loader));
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
    return guessed ? "give --target COL if it holds the classes, or else --drop COL, --id COL or "
                     "--one-hot COL"
                   : NULL;
}

static void bind_fields(const struct loader *loader, struct input *input, struct column *columns) {
    const char **cures =
        input->source ? NEW(&input->pool, input->header.count, const char *) : NULL;
    for (int64_t i = 0; i < input->header.count; i++) {
        input->fields[i].column = &columns[i];
        input->fields[i].id_position = columns[i].id_position;
        if (cures)
            cures[i] = text_cure(loader, &columns[i]);
    }
    if (cures)
        input->source->text_cures = cures;
    input_plan(input);
}

static bool create_schema(struct loader *loader) {
    context *ctx = loader->opts->pool.ctx;
    struct schema *schema = loader->schema;
    struct input *data = &loader->binding.inputs[FILE_DATA];
    struct input *targets = &loader->binding.inputs[FILE_TARGETS];
    if (schema_create(ctx, loader->kind, &data->header,
                      targets->header.count > 0 ? &targets->header : NULL, schema)) {
        schema->feature_count = loader->libsvm_width;
        schema->columns->libsvm = data->chunks.sparse;
        schema->columns->matrix_labels =
            targets->header.count > 0 && !training_has_target_file(loader->opts, loader->request);
        schema->columns->first_index = data->first_index;
        schema->columns->missing = loader->binding.missing;
        schema->columns->exact_labels = loader->binding.exact_labels;
        if (missing_codes_option(loader->opts, &schema->pool, &schema->columns->codes))
            roles_assign(loader->opts, loader->request, loader->binding.inputs, schema);
    }
    if (!agree(ctx))
        return false;
    bind_fields(loader, targets, schema->columns->items + data->header.count);
    if (loader->kind != POINTS_INDEX)
        bind_fields(loader, data, schema->columns->items);
    matrix_ids_plan(loader->request->lookups, &loader->binding);
    return agree(ctx);
}

static bool load_data(struct loader *loader) {
    struct input *data = &loader->binding.inputs[FILE_DATA];
    struct dataset *all = &loader->training->all;
    bool matrix = loader->kind == POINTS_INDEX;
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
    return (data->chunks.sparse || load_rows(data, &all->pool, &all->layout)) &&
           counters_check(loader->opts, loader->schema, data, &all->layout);
}

static bool load_targets(struct loader *loader) {
    struct input *targets = &loader->binding.inputs[FILE_TARGETS];
    struct training *training = loader->training;
    struct layout layout;
    if (targets->header.count == 0)
        return true;
    struct input *data = &loader->binding.inputs[FILE_DATA];
    bool by_id = loader->key.of_data.ids.count > 0 && loader->key.of_targets.ids.count > 0;
    if (!by_id && !keep_empty_rows_to_pair(targets, data, training->all.layout.total))
        return false;
    return load_rows(targets, &targets->pool, &layout) &&
           counters_check(loader->opts, loader->schema, targets, &layout) &&
           join_records(&training->repeated.pool, &loader->key, &training->all.layout, &layout,
                        &loader->join);
}

static bool learn_schema(struct loader *loader, const bool *fit, int64_t total) {
    for (int file = loader->kind == POINTS_INDEX ? FILE_TARGETS : FILE_DATA; file <= FILE_TARGETS;
         file++)
        if (!learn_columns(loader->opts, loader->schema, &loader->binding.inputs[file], fit, total))
            return false;
    schema_complete(loader->schema);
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
    return !loader->training->matrix ||
           matrix_check(&data->pool, loader->training->matrix, data->header.file,
                        loader->request->matrix_demand, &loader->twins);
}

static bool prepare_rows(struct loader *loader) {
    struct training *training = loader->training;
    const struct join *join = &loader->join;
    struct dataset *all = &training->all, *encoded = all;
    struct layout rows = all->layout;
    if (join->observations.total > rows.total) {
        encoded = &training->repeated;
        encoded->layout = join->observations;
        if (!join_repeat_rows(&loader->binding.inputs[FILE_DATA], join->counts))
            return false;
    }
    struct pool pool = {.ctx = all->pool.ctx};
    bool *fit = NEW(&pool, encoded->layout.count, bool);
    int64_t total = 0;
    bool keeps_copies_together =
        loader->request->holds_rows_out && option_is(loader->opts, "split", "groups");
    bool ok = encode_check(&loader->binding, rows.first, encoded);
    if (ok && encoded != all)
        join_set_origins(encoded, rows.first, join->counts);
    ok = ok && suspects_note(&loader->binding) && suspects_judge(&loader->binding) &&
         matrix_ids_choose(loader->schema, loader->request->lookups, &loader->binding, encoded,
                           rows.total) &&
         codes_find(&loader->binding, encoded) &&
         (!keeps_copies_together ||
          copies_take_fingerprints(&loader->binding, loader->twins, encoded)) &&
         split_rows(loader->opts, training, join->counts, fit, &total) &&
         groups_remember(loader->schema, &loader->binding, &encoded->layout, fit) &&
         learn_schema(loader, fit, total) && encode_finish(&loader->binding, encoded) &&
         select_rows(loader, fit, total);
    if (ok)
        binding_warn_of_unseen(&loader->binding);
    if (ok && encoded != all) {
        dataset_release(all);
        ok = join_first_observations(encoded, all);
    }
    pool_release(&pool);
    return ok;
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
    for (int64_t i = 0; keep && i < observations->layout.count; i++)
        keep[i] = training->held_out[observations->origin[i] - training->all.layout.first];
    bool ok = agree(pool.ctx) && dataset_select(observations, keep, held);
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
