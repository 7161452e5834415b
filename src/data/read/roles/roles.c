#include "data/read/roles/roles.h"

#include "data/read/roles/check.h"

#include <math.h>

struct assigner {
    struct pool pool;
    const options *opts;
    const struct training_request *request;
    struct schema *schema;
    struct catalogue catalogue;
    int64_t target_count;
};

static struct column *item(const struct assigner *assigner, int64_t index) {
    return &assigner->schema->columns->items[index];
}

static bool is_free(const struct column *column) {
    return column->role == ROLE_FEATURE && column->id_position < 0 && !column->kept &&
           !column->listed;
}

/* Does it stay a feature, though it is also in --trend, --id or same()? */
static bool is_wanted(const struct assigner *assigner, int64_t index) {
    const struct column *column = item(assigner, index);
    return (column->named || column->listed) &&
           index < assigner->schema->columns->files[FILE_DATA].count;
}

/* Leaves `picks` empty if the option is not given. */
static bool pick(struct assigner *assigner, const struct catalogue *catalogue, const char *option,
                 struct picks *picks) {
    const struct schema *schema = assigner->schema;
    const char *cols = option_text(assigner->opts, option);
    *picks = (struct picks){0};
    if (!cols)
        return true;
    const struct point_kind *kind = schema->kind;
    if (!kind->coordinates && schema->columns->files[FILE_TARGETS].count == 0)
        return fail(assigner->pool.ctx, MERCER_ERROR_USAGE,
                    "--%s: %s has no columns to choose from; name those of a --target-file", option,
                    kind->sparse ? "a wide LIBSVM file" : kind->description);
    const char *what = pool_format(&assigner->pool, "--%s", option);
    return what && catalogue_pick(&assigner->pool, catalogue, what, cols, picks);
}

static bool refuse_conflict(const struct assigner *assigner, int64_t index, const char *option) {
    const struct column *column = item(assigner, index);
    return fail(assigner->pool.ctx, MERCER_ERROR_USAGE,
                "%s is named by both --%s and --%s; give it one role",
                columns_show(assigner->schema->columns, index).text,
                role_names[column->kept ? ROLE_TREND : column->role], option);
}

static bool mark_named(struct assigner *assigner) {
    if (!assigner->schema->kind->coordinates || !assigner->request->named)
        return true;
    for (const char *const *cols = assigner->request->named; *cols; cols++) {
        struct picks picks;
        if (!catalogue_pick(&assigner->pool, &assigner->catalogue, "--kernel", *cols, &picks))
            return false;
        for (int64_t i = 0; i < picks.count; i++)
            item(assigner, picks.columns[i])->named = true;
    }
    return true;
}

static bool mark_listed(struct assigner *assigner) {
    struct schema_columns *columns = assigner->schema->columns;
    struct picks picks;
    if (!pick(assigner, &assigner->catalogue, "features", &picks))
        return false;
    columns->features_listed = picks.count > 0;
    for (int64_t i = 0; i < picks.count; i++) {
        item(assigner, picks.columns[i])->listed = true;
        if (i > 0 && picks.columns[i] < picks.columns[i - 1])
            columns->out_of_order = true;
    }
    return true;
}

static bool assign(struct assigner *assigner, const struct catalogue *catalogue, enum role role) {
    struct picks picks;
    if (!pick(assigner, catalogue, role_names[role], &picks))
        return false;
    if (picks.count > 1 && role >= ROLE_WEIGHT && role <= ROLE_FOLD)
        return fail(assigner->pool.ctx, MERCER_ERROR_USAGE, "--%s takes one column, not %lld",
                    role_names[role], (long long)picks.count);
    for (int64_t i = 0; i < picks.count; i++) {
        struct column *column = item(assigner, picks.columns[i]);
        bool factor = role == ROLE_TREND && column->role == ROLE_ONE_HOT;
        if (column->kept || (column->role != ROLE_FEATURE && !factor))
            return refuse_conflict(assigner, picks.columns[i], role_names[role]);
        if (role == ROLE_TREND) {
            column->trend_position = i;
            column->kept = is_wanted(assigner, picks.columns[i]);
        }
        if (column->kept)
            continue;
        column->role = role;
        column->position = i;
        if (role == ROLE_TARGET)
            assigner->target_count++;
        column->categorical = factor || role == ROLE_ONE_HOT || role == ROLE_FOLD;
    }
    return true;
}

/* Row labels come first. Those of the target file count only if DATA has none. */
static int64_t assign_row_labels(struct assigner *assigner, const struct picks *ids) {
    const struct header *files = assigner->schema->columns->files;
    int64_t count = 0;
    for (int file = FILE_DATA; file <= FILE_TARGETS; file++) {
        int64_t first = columns_first_item(assigner->schema->columns, file);
        if (!files[file].row_labels || picks_contain(ids, first) || !is_free(item(assigner, first)))
            continue;
        item(assigner, first)->role = ROLE_DROP;
        bool replaced = ids->count > 0 && assigner->request->precomputed;
        if (!replaced && (file == FILE_DATA || !files[FILE_DATA].row_labels))
            item(assigner, first)->id_position = count++;
    }
    return count;
}

/* Each round trip through pandas or R adds a copy of the row labels. The copies are ignored, unless
 * the file has nothing else to use. Its columns are the items from `first`. */
static void drop_index_copies(struct assigner *assigner, const struct input *input, int64_t first) {
    bool has_others = false;
    for (int64_t i = input->index_columns; i < input->header.count; i++)
        has_others = has_others || column_makes_features(item(assigner, first + i));
    if (!has_others)
        return;
    for (int64_t i = 1; i < input->index_columns; i++) {
        struct column *column = item(assigner, first + i);
        if (is_free(column) && !column->named)
            column->role = ROLE_DROP;
    }
}

/* For a column of ids or groups, which stays a feature only if --features or a term names it. */
static void withdraw_feature(const struct assigner *assigner, int64_t index) {
    struct column *column = item(assigner, index);
    if (column->role != ROLE_FEATURE)
        return;
    if (is_wanted(assigner, index))
        column->kept = true;
    else
        column->role = ROLE_DROP;
}

/* An id may also be a group or a category. */
static bool assign_ids(struct assigner *assigner) {
    struct picks picks;
    if (!pick(assigner, &assigner->catalogue, "id", &picks))
        return false;
    int64_t first = assign_row_labels(assigner, &picks);
    for (int64_t i = 0; i < picks.count; i++) {
        struct column *column = item(assigner, picks.columns[i]);
        withdraw_feature(assigner, picks.columns[i]);
        if (column->role != ROLE_DROP && !column->categorical && !column->kept)
            return refuse_conflict(assigner, picks.columns[i], "id");
        column->id_position = first + i;
    }
    return true;
}

static bool refuse_group(const struct assigner *assigner, int64_t index) {
    const char *reason = "a feature of a LIBSVM file; put that column in a --target-file";
    if (item(assigner, index)->role == ROLE_TARGET)
        reason = "which is a target; name a column of groups or ids";
    return fail(assigner->pool.ctx, MERCER_ERROR_USAGE,
                "--kernel: same() and by= cannot take %s, %s",
                columns_show(assigner->schema->columns, index).text, reason);
}

/* A column of groups may have any other role too. */
static bool assign_group(struct assigner *assigner, const char *cols, struct picks *picks) {
    struct schema *schema = assigner->schema;
    if (assigner->catalogue.count == 0)
        return fail(
            assigner->pool.ctx, MERCER_ERROR_USAGE,
            "--kernel: a precomputed matrix has no columns for same() or by=; give them in a "
            "--target-file");
    if (!catalogue_pick(&schema->pool, &assigner->catalogue, "--kernel", cols, picks))
        return false;
    for (int64_t i = 0; i < picks->count; i++) {
        struct column *column = item(assigner, picks->columns[i]);
        if (!column_may_group(schema, picks->columns[i]))
            return refuse_group(assigner, picks->columns[i]);
        column->grouping = true;
        withdraw_feature(assigner, picks->columns[i]);
    }
    return true;
}

static bool assign_lookups(struct assigner *assigner) {
    struct schema *schema = assigner->schema;
    const struct training_request *request = assigner->request;
    if (request->lookup_count > 0 && schema->kind->sparse)
        return fail(assigner->pool.ctx, MERCER_ERROR_USAGE,
                    "--kernel: same() and precomputed(file=) need dense points, but %s has %lld "
                    "features and few of them set, so it is kept sparse; save it as .npy, or give "
                    "its kernel matrix as DATA",
                    schema->columns->files[FILE_DATA].file, (long long)schema->feature_count);
    schema->lookups = NEW(&schema->pool, request->lookup_count, struct lookup);
    if (!schema->lookups)
        return false;
    schema->lookup_count = request->lookup_count;
    for (int64_t k = 0; k < request->lookup_count; k++) {
        const char *cols = request->lookups[k].cols;
        if (cols && !assign_group(assigner, cols, &schema->lookups[k].columns))
            return false;
    }
    return true;
}

/* With --features, every other column is ignored unless an option gives it a role. */
static bool keep_to_list(struct assigner *assigner, int64_t index) {
    context *ctx = assigner->pool.ctx;
    const struct schema_columns *columns = assigner->schema->columns;
    struct column *column = item(assigner, index);
    if (column->listed && index >= columns->files[FILE_DATA].count && column->role != ROLE_ONE_HOT)
        return fail(ctx, MERCER_ERROR_USAGE,
                    "--features: %s is in %s, but features are columns of DATA; move it there",
                    columns_show(columns, index).text, columns->files[FILE_TARGETS].file);
    if (column->listed && !column_makes_features(column))
        return refuse_conflict(assigner, index, "features");
    if (column->listed || column->kept || !column_makes_features(column))
        return true;
    if (column->named || column->role == ROLE_ONE_HOT)
        return fail(ctx, MERCER_ERROR_USAGE,
                    "%s is named by --%s, but not by --features; add it to --features",
                    columns_show(columns, index).text, column->named ? "kernel" : "one-hot");
    column->role = ROLE_DROP;
    return true;
}

/* A column that no term names may hold anything. Without lookups it keeps its place in the points,
 * so that the kernel does not change the width of a model's centres and gradients. */
static void set_aside_unnamed(const struct assigner *assigner, struct column *column) {
    if (!column_makes_features(column) || column->named || column->kept)
        return;
    if (assigner->schema->lookup_count > 0 && column->role == ROLE_FEATURE)
        column->role = ROLE_DROP;
    else
        column->unused = !column->grouping;
}

static bool settle_features(struct assigner *assigner) {
    const struct schema *schema = assigner->schema;
    if (!schema->kind->coordinates)
        return true;
    for (int64_t i = 0; i < schema->columns->count; i++) {
        if (schema->columns->features_listed && !keep_to_list(assigner, i))
            return false;
        if (assigner->request->named_only)
            set_aside_unnamed(assigner, item(assigner, i));
    }
    return true;
}

static bool assign_named_targets(struct assigner *assigner) {
    const struct schema_columns *columns = assigner->schema->columns;
    const struct header *data = &columns->files[FILE_DATA];
    struct catalogue own = {0};
    if (columns->files[FILE_TARGETS].count > 0)
        return catalogue_add(&assigner->pool, &own, &columns->files[FILE_TARGETS], data->count) &&
               assign(assigner, &own, ROLE_TARGET);
    if (!columns->libsvm)
        return assign(assigner, &assigner->catalogue, ROLE_TARGET);
    if (!option_given(assigner->opts, "target") || option_is(assigner->opts, "target", "label"))
        return true;
    return fail(assigner->pool.ctx, MERCER_ERROR_USAGE,
                "%s is a LIBSVM file, whose target is its label; leave out --target", data->file);
}

/* The target file's columns that no option names, or else the last such column of DATA. */
static void assign_default_targets(struct assigner *assigner) {
    const struct schema_columns *columns = assigner->schema->columns;
    int64_t first = columns->files[FILE_DATA].count;
    if (first == columns->count) {
        first--;
        while (first > 0 && !is_free(item(assigner, first)))
            first--;
    }
    for (int64_t i = first; i < columns->count; i++)
        if (is_free(item(assigner, i))) {
            item(assigner, i)->role = ROLE_TARGET;
            item(assigner, i)->position = assigner->target_count++;
        }
}

static void settle_targets(struct assigner *assigner) {
    const struct schema_columns *columns = assigner->schema->columns;
    enum target_kind kind = assigner->request->targets;
    int64_t data_count = columns->files[FILE_DATA].count;
    if (kind != TARGET_NONE && assigner->target_count == 0)
        assign_default_targets(assigner);
    for (int64_t i = 0; i < columns->count; i++) {
        struct column *column = item(assigner, i);
        if (column->listed)
            continue;
        if ((column->role == ROLE_TARGET && kind == TARGET_NONE) ||
            (column->role == ROLE_FEATURE && i >= data_count - columns->libsvm))
            column->role = ROLE_DROP;
        if (column->role == ROLE_TARGET)
            column->categorical = kind == TARGET_CLASS;
    }
}

void roles_drop_target(struct schema *schema, struct column *target) {
    struct schema_columns *columns = schema->columns;
    target->role = ROLE_DROP;
    target->categorical = false;
    for (struct column *column = columns->items; column < columns->items + columns->count; column++)
        if (column->role == ROLE_TARGET && column->position > target->position)
            column->position--;
}

static bool mark_scaled(struct assigner *assigner) {
    struct picks unscaled = {0};
    bool may = assigner->request->may_standardize && assigner->schema->kind->named_columns;
    if (!may && !option_given(assigner->opts, "standardize"))
        return true;
    if (assigner->request->unscaled &&
        !catalogue_pick(&assigner->pool, &assigner->catalogue, "--kernel",
                        assigner->request->unscaled, &unscaled))
        return false;
    for (int64_t i = 0; i < assigner->schema->columns->count; i++)
        if (item(assigner, i)->role == ROLE_FEATURE)
            item(assigner, i)->spread = 1;
    for (int64_t i = 0; i < unscaled.count; i++)
        item(assigner, unscaled.columns[i])->spread = NAN;
    return true;
}

bool roles_assign(const options *opts, const struct training_request *request,
                  const struct input inputs[FILE_COUNT], struct schema *schema) {
    struct assigner assigner = {
        .pool = {.ctx = schema->pool.ctx}, .opts = opts, .request = request, .schema = schema};
    bool ok = roles_check_options(opts, schema) &&
              columns_catalogue(&assigner.pool, schema, &assigner.catalogue) &&
              mark_named(&assigner) && mark_listed(&assigner) && assign_named_targets(&assigner);
    for (int role = ROLE_ONE_HOT; ok && role <= ROLE_DROP; role++)
        if (role != ROLE_TARGET)
            ok = assign(&assigner, &assigner.catalogue, (enum role)role);
    ok = ok && assign_ids(&assigner) && assign_lookups(&assigner);
    if (ok) {
        drop_index_copies(&assigner, &inputs[FILE_TARGETS], inputs[FILE_DATA].header.count);
        settle_targets(&assigner);
        drop_index_copies(&assigner, &inputs[FILE_DATA], 0);
    }
    ok = ok && settle_features(&assigner);
    if (ok && !option_given(opts, "target-file"))
        ok = roles_check_targets(opts, request->targets, schema);
    ok = ok && roles_check_features(opts, request, schema) && mark_scaled(&assigner);
    pool_release(&assigner.pool);
    return ok;
}
