/* Every rank opens the model file and reads its own share of the centres. */
#include "core/memory/memory.h"
#include "data/lookup/matrices.h"
#include "linalg/finite.h"
#include "model/contents.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

struct loading {
    model *m;
    hid_t file;
    int64_t version;
    struct contents contents;
};

/* Row v - 1 turns the metadata of format version v into that of v + 1. The newest has no step. */
typedef bool migration(struct loading *loading, json_t *metadata);

/* For a version that only adds optional keys. */
static bool keep_metadata(struct loading *loading, json_t *metadata) {
    (void)loading;
    (void)metadata;
    return true;
}

static migration *const migrations[] = {keep_metadata, NULL};
_Static_assert(COUNT_OF(migrations) == FORMAT_VERSION, "each format version needs a row");

static bool migrate(struct loading *loading, json_t *metadata) {
    bool ok = json_is_object(metadata);
    for (int64_t version = 1; ok && version < FORMAT_VERSION; version++)
        if (version >= loading->version)
            ok = migrations[version - 1](loading, metadata);
    return ok;
}

static bool check(const struct loading *loading, bool whole, const char *part) {
    return whole || fail(loading->m->ctx, MERCER_ERROR_INPUT,
                         "%s is damaged: /%s is missing or fails its check; restore the file from "
                         "a copy, or fit it again",
                         loading->m->name, part);
}

static bool open_file(struct loading *loading, const struct archive_image *image) {
    context *ctx = loading->m->ctx;
    const char *path = loading->m->name;
    if (!image && access(path, R_OK) != 0)
        return fail(ctx, MERCER_ERROR_INPUT,
                    "cannot open the model %s: %s; check the path, which every node must see", path,
                    strerror(errno));
    if (image)
        loading->file = archive_open_image(image);
    else
        loading->file = hdf5_open_to_read(path);
    if (loading->file < 0 ||
        !archive_read_integer(loading->file, "format_version", &loading->version) ||
        loading->version < 1)
        return fail(ctx, MERCER_ERROR_INPUT,
                    "%s is not a model, or is truncated or damaged; give a file that --model wrote",
                    path);
    if (loading->version <= FORMAT_VERSION)
        return true;
    return fail(ctx, MERCER_ERROR_INPUT,
                "%s has format version %lld, and this mercer reads up to %d; use a newer mercer",
                path, (long long)loading->version, FORMAT_VERSION);
}

static bool kernel_suits_schema(const struct kernel *kernel, const struct schema *schema) {
    if (kernel_is_precomputed(kernel) != schema->kind->matrix_rows ||
        kernel->lookup_count != schema->lookup_count)
        return false;
    for (int64_t k = 0; k < schema->lookup_count; k++)
        if ((kernel->lookups[k].file != NULL) != (schema->lookups[k].path != NULL))
            return false;
    return true;
}

static bool has_arrays(const struct loading *loading, int64_t count,
                       const struct archive_array *arrays) {
    for (int64_t i = 0; i < count; i++)
        if (!check(loading, archive_has(loading->file, arrays[i]), arrays[i].name))
            return false;
    return true;
}

/* As the metadata has them. */
struct sizes {
    json_int_t centers, entries, functions, extras;
};

static bool is_size(json_int_t size) {
    return size >= 0 && size < (json_int_t)1 << 48;
}

static bool read_shapes(struct loading *loading, const json_t *schema, struct sizes sizes) {
    model *m = loading->m;
    bool sound = is_size(sizes.centers) && is_size(sizes.entries) && is_size(sizes.functions) &&
                 is_size(sizes.extras);
    if (!model_require(m, sound) || !schema_from_json(m->ctx, schema, &m->schema))
        return false;
    m->layout.total = sizes.centers;
    m->width = sizes.functions;
    m->extra_count = sizes.extras;
    m->centers = schema_points(&m->schema);
    loading->contents = model_contents(m, sizes.entries);
    const struct contents *c = &loading->contents;
    struct archive_array arrays[] = {c->coefficients, c->extras, c->offsets};
    return has_arrays(loading, COUNT_OF(arrays), arrays) &&
           has_arrays(loading, c->centers.count, c->centers.arrays) &&
           model_require(m, kernel_suits_schema(&m->kernel, &m->schema)) &&
           lookups_locate(&m->schema, m->name);
}

static bool read_metadata(struct loading *loading, kind_finder *find) {
    model *m = loading->m;
    char *text = archive_read_text(loading->file, "metadata", &m->pool);
    json_t *metadata = text ? json_loads(text, 0, NULL) : NULL;
    pool_free(&m->pool, text);
    const char *command = "";
    const char *kernel = "";
    struct sizes sizes = {0};
    json_t *settings = NULL;
    json_t *schema = NULL;
    bool ok =
        check(loading,
              migrate(loading, metadata) &&
                  json_unpack(metadata, "{s:s, s:s, s:I, s:I, s:I, s:I, s:o, s:o}", "command",
                              &command, "kernel", &kernel, "centers", &sizes.centers, "entries",
                              &sizes.entries, "functions", &sizes.functions, "extras",
                              &sizes.extras, "settings", &settings, "schema", &schema) == 0 &&
                  json_object_update(m->settings, settings) == 0,
              "metadata");
    if (ok)
        m->kind = find(command);
    if (ok && !m->kind)
        ok = fail(m->ctx, MERCER_ERROR_INPUT,
                  "%s comes from the command '%s', which this mercer lacks; use a newer mercer",
                  m->name, command);
    if (ok && !kernel_parse(m->ctx, kernel, &m->kernel)) {
        clear_error(m->ctx);
        ok = check(loading, false, "metadata");
    }
    ok = ok && read_shapes(loading, schema, sizes);
    json_decref(metadata);
    return ok;
}

static bool read_attachment(const struct loading *loading) {
    model *m = loading->m;
    if (H5Lexists(loading->file, "attachment", H5P_DEFAULT) == 0)
        return true;
    m->attachment = archive_read_text(loading->file, "attachment", &m->pool);
    return check(loading, m->attachment != NULL, "attachment");
}

static bool read_finite(const struct loading *loading, struct archive_array array, int64_t first,
                        int64_t count, double **values) {
    int64_t size = count * archive_row_values(array);
    *values = NEW(&loading->m->pool, size, double);
    return *values && check(loading,
                            archive_read(loading->file, array, first, count, *values) &&
                                all_finite(size, *values),
                            array.name);
}

static bool read_columns(const struct loading *loading, struct archive_array array,
                         double **columns) {
    model *m = loading->m;
    double *rows = NULL;
    *columns = NEW(&m->pool, m->layout.count * array.columns, double);
    bool ok = *columns && read_finite(loading, array, m->layout.first, m->layout.count, &rows);
    if (ok)
        transpose(m->layout.count, array.columns, rows, *columns);
    pool_free(&m->pool, rows);
    return ok;
}

static bool is_row_of(double row, int64_t rows) {
    return row >= 0 && row < (double)rows;
}

static bool names_rows_that_exist(const struct schema *schema, const struct points *centers,
                                  int64_t i) {
    for (int64_t k = 0; k < schema->lookup_count; k++) {
        const struct lookup *lookup = &schema->lookups[k];
        if (lookup->path && !is_row_of(point_code(centers, i, k), lookup->size))
            return false;
    }
    return !centers->kind->matrix_rows ||
           is_row_of(point_value(centers, i, 0), schema->feature_count);
}

static bool read_centers(const struct loading *loading) {
    model *m = loading->m;
    m->centers.count = m->layout.count;
    const char *damaged = centers_read(loading->file, &loading->contents.centers, &m->pool,
                                       m->layout.first, &m->centers);
    bool ok = check(loading, !damaged, damaged);
    for (int64_t i = 0; ok && i < m->centers.count; i++)
        ok = model_require(m, names_rows_that_exist(&m->schema, &m->centers, i));
    return ok;
}

static bool read_arrays(const struct loading *loading) {
    model *m = loading->m;
    const struct contents *contents = &loading->contents;
    double width = (double)center_values(&contents->centers) +
                   4 * (double)contents->centers.entries / (double)max64(m->layout.total, 1);
    double values = (double)m->layout.count * 2 * (width + (double)(m->width + m->extra_count));
    if (!memory_require(m->ctx, values * sizeof(double), m->name, "use more nodes"))
        return false;
    if (read_centers(loading) && read_columns(loading, contents->coefficients, &m->coefficients) &&
        read_columns(loading, contents->extras, &m->extras))
        read_finite(loading, contents->offsets, 0, m->width, &m->offsets);
    return agree(m->ctx);
}

model *model_load(const options *opts, const char *path, const struct archive_image *image,
                  kind_finder *find) {
    context *ctx = opts->pool.ctx;
    model *m = model_create(ctx, NULL);
    if (!m)
        return NULL;
    struct loading loading = {.m = m, .file = -1};
    struct hdf5_handler handler = hdf5_silence();
    m->name = pool_format(&m->pool, "%s", path);
    if (m->name && open_file(&loading, image) && read_metadata(&loading, find))
        read_attachment(&loading);
    bool ok =
        agree(ctx) && layout_even(&m->pool, m->layout.total, &m->layout) && read_arrays(&loading);
    if (ok && strcmp(opts->command, "info") != 0) /* which evaluates no kernel */
        ok = lookups_reopen(&m->schema, m->name);
    ok = ok && model_bind_kernel(m, &m->layout, &m->centers);
    hdf5_close(loading.file);
    hdf5_restore(handler);
    if (ok && m->kind->describe(m, opts))
        model_require(m, m->kind->predict || m->output_count == m->width);
    if (ok && agree(ctx))
        return m;
    m->kind = NULL; /* it has made nothing to release, and not every rank may know it */
    model_destroy(m);
    return NULL;
}
