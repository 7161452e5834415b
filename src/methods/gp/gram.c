#include "methods/gp/gram.h"

#include "core/random.h"
#include "core/report.h"
#include "methods/gp/kernels.h"
#include "operator/gram.h"

#include <math.h>
#include <stdlib.h>
#include <unistd.h>

static const char *const reading_options[] = {"format", "delimiter", "decimal", "header",
                                              "encoding"};

static struct linear_operator *create_gram(model *m, const struct kernel *kernel) {
    const struct gp *gp = m->cache;
    return gram_create(&gp->grid, kernel, &m->layout, &m->centers);
}

/* z^T K z for a fixed random z, which any changed entry moves; and the size of its rounding. */
static bool take_fingerprint(model *m, double *fingerprint, double *tolerance) {
    const struct layout *layout = &m->layout;
    struct linear_operator *gram = create_gram(m, &m->kernel);
    if (!gram)
        return false;
    struct pool pool = {.ctx = m->ctx};
    double *probe = NEW(&pool, layout->count, double);
    double *image = NEW(&pool, layout->count, double);
    bool ok = agree(pool.ctx);
    for (int64_t i = 0; ok && i < layout->count; i++)
        probe[i] = random_uniform(random_stream(0, "fingerprint"), layout->first + i) - 0.5;
    ok = ok && operator_apply(gram, CHECKING, 1, probe, image);
    if (ok)
        inner_products(pool.ctx, layout->count, 1, probe, 1, image, fingerprint);
    struct system_diagonal diagonal = {0};
    ok = ok && system_diagonal_create(&pool, &(struct linear_system){.kernel = gram}, &diagonal);
    *tolerance = 1e-12 * diagonal.trace;
    gram_release(&gram);
    pool_release(&pool);
    return ok;
}

static json_t *absolute_path(model *m, const char *path) {
    const char *whole = NULL;
    char *folder = path[0] == '/' ? NULL : getcwd(NULL, 0);
    if (folder)
        whole = pool_format(&m->pool, "%s/%s", folder, path);
    free(folder);
    return json_from_text(whole ? whole : path);
}

bool gp_remember_matrix(model *m, const options *opts, const char *path) {
    double fingerprint = 0;
    double tolerance = 0;
    if (!take_fingerprint(m, &fingerprint, &tolerance))
        return false;
    json_t *matrix =
        json_pack("{s:o, s:f}", "path", absolute_path(m, path), "fingerprint", fingerprint);
    for (int64_t k = 0; k < COUNT_OF(reading_options); k++)
        if (option_text(opts, reading_options[k]))
            json_object_set_new(matrix, reading_options[k],
                                json_from_text(option_text(opts, reading_options[k])));
    json_object_set_new(m->settings, "matrix", matrix);
    return agree(m->ctx);
}

static const char *matrix_setting(const model *m, const char *key) {
    return json_string_value(json_object_get(json_object_get(m->settings, "matrix"), key));
}

static bool refuse_matrix(const model *m, const char *fault) {
    return fail(m->ctx, MERCER_ERROR_INPUT,
                "deviations need the kernel matrix that %s was fitted to, but %s %s; put it back, "
                "or say --mean-only",
                m->name, matrix_setting(m, "path"), fault);
}

static bool reopen_matrix(model *m) {
    struct gp *gp = m->cache;
    struct source_settings settings = {.format = matrix_setting(m, "format"),
                                       .delimiter = matrix_setting(m, "delimiter"),
                                       .decimal = matrix_setting(m, "decimal"),
                                       .header = matrix_setting(m, "header"),
                                       .encoding = matrix_setting(m, "encoding"),
                                       .content = CONTENT_KERNEL};
    if (!model_require(m, matrix_setting(m, "path") != NULL))
        return false;
    gp->matrix = matrix_file_open(m->ctx, matrix_setting(m, "path"), &settings);
    if (!gp->matrix && m->ctx->status != MERCER_ERROR_RESOURCE) {
        clear_error(m->ctx);
        refuse_matrix(m, "cannot be read");
    }
    if (gp->matrix && matrix_file_size(gp->matrix) != m->schema.feature_count)
        refuse_matrix(m, "has another size");
    m->kernel.matrix = gp->matrix;
    return agree(m->ctx);
}

static bool check_matrix(model *m) {
    double fingerprint = 0;
    double tolerance = 0;
    double expected =
        json_number_value(json_object_get(json_object_get(m->settings, "matrix"), "fingerprint"));
    if (!take_fingerprint(m, &fingerprint, &tolerance))
        return false;
    if (!(fabs(fingerprint - expected) <= tolerance))
        refuse_matrix(m, "has changed");
    return agree(m->ctx);
}

/* A saved model's matrix is opened and checked once. */
static bool need_matrix(model *m) {
    struct gp *gp = m->cache;
    if (!kernel_is_precomputed(&m->kernel) || m->kernel.matrix)
        return true;
    if (reopen_matrix(m) && check_matrix(m))
        return true;
    if (gp->matrix)
        matrix_file_close(gp->matrix);
    gp->matrix = NULL;
    m->kernel.matrix = NULL;
    return false;
}

struct linear_operator *gp_base_gram(model *m) {
    if (!gp_need_grid(m) || !need_matrix(m))
        return NULL;
    return create_gram(m, &m->kernel);
}

struct linear_operator *gp_group_gram(struct pool *pool, model *m, int64_t group) {
    if (!gp_need_grid(m) || !need_matrix(m))
        return NULL;
    const struct kernel *kernel = gp_kernel(pool, m, group);
    if (!agree(m->ctx))
        return NULL;
    return create_gram(m, kernel);
}
