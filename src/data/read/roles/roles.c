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
    if (schema->kind != POINTS_DENSE && schema->columns->files[FILE_TARGETS].count == 0)
        return fail(assigner->pool.ctx, MERCER_ERROR_USAGE,
                    "--%s: %s has no columns to choose from; name those of a --target-file", option,
                    schema->kind == POINTS_INDEX ? "a precomputed matrix" : "a wide LIBSVM file");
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
    if (assigner->schema->kind != POINTS_DENSE || !assigner->request->named)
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
        columns->out_of_order |= i > 0 && picks.columns[i] < picks.columns[i - 1];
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
        column->trend_position = role == ROLE_TREND ? i : -1;
        column->kept = role == ROLE_TREND && is_wanted(assigner, picks.columns[i]);
        if (column->kept)
            continue;
        column->role = role;
        column->position = role == ROLE_TARGET ? assigner->target_count++ : i;
        column->categorical = factor || role == ROLE_ONE_HOT || role == ROLE_FOLD;
    }
    return true;
}

/* Row labels come first. Those of the target file count only if DATA has none. */
static int64_t assign_row_labels(struct assigner *assigner, const struct picks *ids) {
    const struct header *files = assigner->schema->columns->files;
    int64_t count = 0;
    for (int64_t file = 0, first = 0; file < 2; first += files[file++].count) {
        bool listed = false;
        for (int64_t i = 0; i < ids->count; i++)
            listed = listed || ids->columns[i] == first;
        if (!files[file].row_labels || listed || !is_free(item(assigner, first)))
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
    for (int64_t i = 1; has_others && i < input->index_columns; i++) {
        struct column *column = item(assigner, first + i);
        if (is_free(column) && !column->named)
            column->role = ROLE_DROP;
    }
}

/* An id may also be a group or a category. */
static bool assign_ids(struct assigner *assigner) {
    struct picks picks;
    if (!pick(assigner, &assigner->catalogue, "id", &picks))
        return false;
    int64_t first = assign_row_labels(assigner, &picks);
    for (int64_t i = 0; i < picks.count; i++) {
        struct column *column = item(assigner, picks.columns[i]);
        if (column->role == ROLE_FEATURE && is_wanted(assigner, picks.columns[i]))
            column->kept = true;
        else if (column->role == ROLE_FEATURE)
            column->role = ROLE_DROP;
        if (column->role != ROLE_DROP && !column->categorical && !column->kept)
            return refuse_conflict(assigner, picks.columns[i], "id");
        column->id_position = first + i;
    }
    return true;
}

/* A column of groups may have any other role too. It stays a feature only for a term that names it.
 */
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
            return fail(assigner->pool.ctx, MERCER_ERROR_USAGE,
                        "--kernel: same() and by= cannot take %s, %s",
                        columns_show(schema->columns, picks->columns[i]).text,
                        column->role == ROLE_TARGET
                            ? "which is a target; name a column of groups or ids"
                            : "a feature of a LIBSVM file; put that column in a --target-file");
        column->grouping = true;
        if (column->role == ROLE_FEATURE && is_wanted(assigner, picks->columns[i]))
            column->kept = true;
        else if (column->role == ROLE_FEATURE)
            column->role = ROLE_DROP;
    }
    return true;
}

static bool assign_lookups(struct assigner *assigner) {
    struct schema *schema = assigner->schema;
    const struct training_request *request = assigner->request;
    if (request->lookup_count > 0 && schema->kind == POINTS_SPARSE)
        return fail(assigner->pool.ctx, MERCER_ERROR_USAGE,
                    "--kernel: same() and precomputed(file=) need dense points, but %s has %lld "
                    "features and few of them set, so it is kept sparse; save it as .npy, or give "
                    "its kernel matrix as DATA",
                    schema->columns->files[FILE_DATA].file, (long long)schema->feature_count);
    schema->lookups = NEW(&schema->pool, request->lookup_count, struct lookup);
    bool ok = schema->lookups != NULL;
    schema->lookup_count = ok ? request->lookup_count : 0;
    for (int64_t k = 0; ok && k < request->lookup_count; k++)
        ok = !request->lookups[k].cols ||
             assign_group(assigner, request->lookups[k].cols, &schema->lookups[k].columns);
    return ok;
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
    for (int64_t i = 0; schema->kind == POINTS_DENSE && i < schema->columns->count; i++) {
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
    return !option_given(assigner->opts, "target") ||
           option_is(assigner->opts, "target", "label") ||
           fail(assigner->pool.ctx, MERCER_ERROR_USAGE,
                "%s is a LIBSVM file, whose target is its label; leave out --target", data->file);
}

/* The target file's columns that no option names, or else the last such column of DATA. */
static void assign_default_targets(struct assigner *assigner) {
    const struct schema_columns *columns = assigner->schema->columns;
    int64_t first = columns->files[FILE_DATA].count;
    if (first == columns->count)
        do
            first--;
        while (first > 0 && !is_free(item(assigner, first)));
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
        column->position -= column->role == ROLE_TARGET && column->position > target->position;
}

static bool mark_scaled(struct assigner *assigner) {
    struct picks unscaled = {0};
    bool may = assigner->request->may_standardize && assigner->schema->kind == POINTS_DENSE;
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
        ok = role == ROLE_TARGET || assign(&assigner, &assigner.catalogue, (enum role)role);
    ok = ok && assign_ids(&assigner) && assign_lookups(&assigner);
    if (ok) {
        drop_index_copies(&assigner, &inputs[FILE_TARGETS], inputs[FILE_DATA].header.count);
        settle_targets(&assigner);
        drop_index_copies(&assigner, &inputs[FILE_DATA], 0);
    }
    ok = ok && settle_features(&assigner) &&
         (option_given(opts, "target-file") ||
          roles_check_targets(opts, request->targets, schema)) &&
         roles_check_features(opts, request, schema) && mark_scaled(&assigner);
    pool_release(&assigner.pool);
    return ok;
}
