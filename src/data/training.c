#include "data/training.h"

#include "core/collective.h"
#include "data/read/learn.h"
#include "data/read/pairing.h"
#include "data/read/precomputed.h"
#include "data/read/roles.h"
#include "data/read/split.h"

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
    struct cursor cursor = {.input = input};
    for (int64_t row = 0; row < input->chunks.rows; row++) {
        cursor_advance(&cursor);
        entries += cursor.entry_count;
        if (cursor.entry_count > 0) {
            lowest = min64(lowest, cursor.entries[0].index);
            highest = max64(highest, cursor.entries[cursor.entry_count - 1].index);
        }
    }
    lowest = first_across(ctx, lowest);
    highest = -first_across(ctx, -highest);
    if (highest < 0)
        return fail(ctx, MERCER_ERROR_INPUT, "%s has labels but no features", input->header.file);
    int64_t width = loader->libsvm_width = highest - lowest + 1;
    double cells = (double)width * (double)loader->training->all.layout.total;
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
    if (targets != TARGET_NONE && !option_given(loader->opts, "target-file"))
        input->fields[0].column = &label;
    input_plan(input);
    input->fields[0].column = NULL;
    return load_rows(input, &all->pool, &all->layout) && measure_libsvm(loader, input);
}

static bool open_inputs(struct loader *loader) {
    const options *opts = loader->opts;
    const struct training_request *request = loader->request;
    context *ctx = opts->pool.ctx;
    struct input *data = &loader->binding.inputs[FILE_DATA];
    struct input *targets = &loader->binding.inputs[FILE_TARGETS];
    const char *target_path = option_text(opts, "target-file");
    loader->kind = request->precomputed ? POINTS_INDEX : POINTS_DENSE;
    if (!(request->precomputed ? precomputed_open(opts, request, data, &loader->training->matrix)
                               : input_open(ctx, request->path, request->table,
                                            input_settings(opts, false), data)) ||
        (target_path && !input_open(ctx, target_path, NULL, input_settings(opts, true), targets)))
        return false;
    return !data->chunks.sparse || load_libsvm(loader);
}

static void bind_fields(struct input *input, struct column *columns) {
    const char **cures =
        input->source ? NEW(&input->pool, input->header.count, const char *) : NULL;
    for (int64_t i = 0; i < input->header.count; i++) {
        input->fields[i].column = &columns[i];
        input->fields[i].id_position = columns[i].id_position;
        if (cures && columns[i].role == ROLE_TARGET)
            cures[i] = "name another --target, or for classes use svc, logistic or krr --classify";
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
        schema->columns->first_index = data->first_index;
        schema->columns->missing = loader->binding.missing;
        roles_assign(loader->opts, loader->request, schema);
    }
    if (!agree(ctx))
        return false;
    bind_fields(targets, schema->columns->items + data->header.count);
    if (loader->kind != POINTS_INDEX)
        bind_fields(data, schema->columns->items);
    return agree(ctx);
}

static bool load_data(struct loader *loader) {
    struct input *data = &loader->binding.inputs[FILE_DATA];
    struct dataset *all = &loader->training->all;
    if (loader->kind == POINTS_INDEX)
        return layout_even(&all->pool, data->rows, &all->layout) &&
               precomputed_rows(loader->training->matrix, loader->schema, &all->layout, data);
    return data->chunks.sparse || load_rows(data, &all->pool, &all->layout);
}

static bool load_targets(struct loader *loader) {
    struct input *targets = &loader->binding.inputs[FILE_TARGETS];
    int64_t total = loader->training->all.layout.total;
    struct layout layout;
    if (targets->header.count == 0)
        return true;
    struct input *data = &loader->binding.inputs[FILE_DATA];
    if (!load_rows(targets, &targets->pool, &layout))
        return false;
    if (layout.total != total)
        return fail(targets->pool.ctx, MERCER_ERROR_INPUT,
                    "%s has %lld rows but %s has %lld; they pair by position, so check both files "
                    "and --header",
                    data->header.file, (long long)total, targets->header.file,
                    (long long)layout.total);
    pairing_check(data, targets);
    return true;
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
    const struct dataset *all = &training->all;
    if (total == all->layout.total)
        return true;
    double share = (double)total / (double)all->layout.total;
    training->rows = &training->subset;
    return input_require_memory(&loader->binding.inputs[FILE_DATA],
                                share * points_bytes(&all->points)) &&
           dataset_select(all, fit, &training->subset);
}

static bool prepare_rows(struct loader *loader) {
    struct dataset *all = &loader->training->all;
    bool *fit = NEW(&all->pool, all->layout.count, bool);
    int64_t total = 0;
    bool ok = encode_check(&loader->binding, all->layout.first, all) &&
              split_rows(loader->opts, loader->training, fit, &total) &&
              learn_schema(loader, fit, total) && encode_finish(&loader->binding, all) &&
              select_rows(loader, fit, total);
    pool_free(&all->pool, fit);
    return ok;
}

bool training_load(const options *opts, const struct training_request *request,
                   struct schema *schema, struct training *training) {
    context *ctx = opts->pool.ctx;
    *schema = (struct schema){.pool = {.ctx = ctx}};
    *training = (struct training){
        .all = {.pool = {.ctx = ctx}}, .rows = &training->all, .subset = {.pool = {.ctx = ctx}}};
    struct loader loader = {.opts = opts,
                            .request = request,
                            .schema = schema,
                            .training = training,
                            .binding = {.schema = schema,
                                        .missing = missing_option(opts, MISSING_REFUSE),
                                        .training = true}};
    bool ok = open_inputs(&loader) && create_schema(&loader) && load_data(&loader) &&
              load_targets(&loader) && prepare_rows(&loader) &&
              (!training->matrix || precomputed_check(ctx, training->matrix, request->path));
    binding_close(&loader.binding);
    return ok;
}

void training_release(struct training *training) {
    dataset_release(&training->all);
    dataset_release(&training->subset);
    matrix_file_close(training->matrix);
    *training = (struct training){0};
}
