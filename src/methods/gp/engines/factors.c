#include "methods/gp/engines/factors.h"

#include "core/memory/memory.h"
#include "core/random.h"
#include "core/report.h"
#include "linalg/factor/cholesky.h"
#include "methods/gp/separate.h"
#include "operator/gram.h"

#include <math.h>
#include <stdlib.h>
#include <unistd.h>

static const char *const reading_options[] = {"format", "delimiter", "decimal", "header",
                                              "encoding"};

struct gp *gp_allocate(model *m, int64_t group_count, int64_t targets) {
    struct gp *gp = NEW(&m->pool, 1, struct gp);
    if (gp) {
        gp->group_count = group_count;
        gp->groups = NEW(&m->pool, group_count, struct gp_group);
        gp->group_of = NEW(&m->pool, targets, int64_t);
        gp->slopes = NEW(&m->pool, targets * m->schema.trend_count, double);
        gp->processes = NEW(&m->pool, group_count, struct process);
    }
    m->cache = m->ctx->status == MERCER_OK ? gp : NULL;
    return m->cache;
}

struct gp *gp_create(model *m, const struct observations *observations) {
    struct gp *gp = gp_allocate(m, observations->group_count, observations->rows->target_count);
    if (!agree(m->ctx) || !grid_create(m->ctx, &gp->grid))
        return NULL;
    gp->basis_count = observations_basis_count(observations);
    gp->pattern_count = observations->pattern_count;
    for (int64_t g = 0; g < gp->group_count; g++) {
        gp->groups[g].pattern = observations->groups[g].pattern;
        for (int64_t k = 0; k < observations->groups[g].count; k++)
            gp->group_of[observations->groups[g].targets[k]] = g;
    }
    return gp;
}

void gp_release(model *m) {
    struct gp *gp = m->cache;
    if (!gp)
        return;
    for (int64_t g = 0; g < gp->group_count; g++)
        process_release(&gp->processes[g]);
    if (gp->matrix)
        matrix_file_close(gp->matrix);
    grid_destroy(&gp->grid);
}

/* z^T K z for a fixed random z, which any changed entry moves; and the size of its rounding. */
static bool take_fingerprint(struct linear_operator *gram, double *fingerprint, double *tolerance) {
    const struct layout *layout = operator_layout(gram);
    struct pool pool = {.ctx = operator_context(gram)};
    double *probe = NEW(&pool, layout->count, double);
    double *image = NEW(&pool, layout->count, double);
    for (int64_t i = 0; probe && i < layout->count; i++)
        probe[i] = random_uniform(random_stream(0, "fingerprint"), layout->first + i) - 0.5;
    bool ok = agree(pool.ctx) && operator_apply(gram, RECOMPUTED, 1, probe, image);
    if (ok)
        inner_products(pool.ctx, layout->count, 1, probe, 1, image, fingerprint);
    struct conditioning conditioning = {0};
    ok = ok && conditioning_create(&pool, &(struct linear_system){.kernel = gram}, &conditioning);
    *tolerance = 1e-12 * conditioning.trace;
    pool_release(&pool);
    return ok;
}

bool gp_remember_matrix(model *m, const options *opts, const char *path,
                        struct linear_operator *gram) {
    double fingerprint = 0;
    double tolerance = 0;
    if (!take_fingerprint(gram, &fingerprint, &tolerance))
        return false;
    char *folder = path[0] == '/' ? NULL : getcwd(NULL, 0);
    const char *whole = folder ? pool_format(&m->pool, "%s/%s", folder, path) : path;
    free(folder);
    json_t *matrix = json_pack("{s:o, s:f}", "path", json_from_text(whole ? whole : path),
                               "fingerprint", fingerprint);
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

static bool check_matrix(const model *m, struct linear_operator *gram) {
    double fingerprint = 0;
    double tolerance = 0;
    double expected =
        json_number_value(json_object_get(json_object_get(m->settings, "matrix"), "fingerprint"));
    if (take_fingerprint(gram, &fingerprint, &tolerance) &&
        !(fabs(fingerprint - expected) <= tolerance))
        refuse_matrix(m, "has changed");
    return agree(m->ctx);
}

int64_t gp_strip_width(struct placement place, int64_t n) {
    enum { STRIP = 256 };
    return grid_block(place, n) * max64(1, STRIP / grid_block(place, n));
}

/* V; a strip of it, with the two buffers that move it; and the PBLAS's panels. */
double gp_deviation_bytes(struct placement place, int64_t n, int64_t rows) {
    double strip = (double)grid_share(place, n) * (double)min64(rows, gp_strip_width(place, n));
    return matrix_full_bytes(place, n, n, rows) + 3 * strip * sizeof(double) +
           cholesky_workspace_bytes(place, n, DOUBLE);
}

bool gp_make_room(model *m) {
    struct gp *gp = m->cache;
    int64_t n = m->layout.total;
    double bytes = dense_factor.estimate(gp->grid.place, n).bytes;
    if (!memory_fits(m->ctx, bytes + gp_deviation_bytes(gp->grid.place, n, DEVIATION_ROWS)))
        for (int64_t g = 0; g < gp->group_count; g++)
            process_release(&gp->processes[g]);
    return memory_require(m->ctx, bytes, "the factorisation behind the deviations",
                          "use more nodes, a model fitted to fewer rows, or --mean-only");
}

/* A saved model's matrix is checked once, with the kernel that its fingerprint was taken of. */
static bool recover_matrix(model *m) {
    struct gp *gp = m->cache;
    gp_select(m, GP_BASE);
    struct linear_operator *gram =
        reopen_matrix(m) ? gram_create(&gp->grid, &m->kernel, &m->layout, &m->centers) : NULL;
    bool ok = gram && check_matrix(m, gram);
    gram_release(&gram);
    if (!ok && gp->matrix) {
        matrix_file_close(gp->matrix);
        m->kernel.matrix = gp->matrix = NULL;
    }
    return ok;
}

struct linear_operator *gp_gram(model *m, int64_t group) {
    struct gp *gp = m->cache;
    bool ok = (gp->grid.ctx || grid_create(m->ctx, &gp->grid)) &&
              (!kernel_is_precomputed(&m->kernel) || m->kernel.matrix || recover_matrix(m));
    gp_select(m, group);
    return ok ? gram_create(&gp->grid, &m->kernel, &m->layout, &m->centers) : NULL;
}

const struct process *gp_process(model *m, int64_t group) {
    struct gp *gp = m->cache;
    struct process *process = &gp->processes[group];
    gp_select(m, group);
    if (process->system.factor)
        return process;
    int64_t count = m->layout.count;
    bool ok = (gp->grid.ctx || grid_create(m->ctx, &gp->grid)) && gp_make_room(m);
    struct linear_operator *gram = ok ? gp_gram(m, group) : NULL;
    ok = gram &&
         process_create(gram, m->extras + group * count, gp->basis_count,
                        m->extras + gp->group_count * count, NULL, process) &&
         process_factor(process) && factor_verify(&process->factor, &process->system);
    gram_release(&gram);
    if (!ok)
        process_release(process);
    return ok ? process : NULL;
}
