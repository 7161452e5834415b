#include "methods/gp/model.h"

#include "core/collective.h"
#include "core/memory.h"
#include "core/random.h"
#include "core/report.h"
#include "core/text.h"
#include "methods/gp/posterior.h"
#include "solve/linear/direct.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { DEVIATION_ROWS = 1024, DEVIATION_VALUES = 1 << 23, MOST_SAMPLE_COLUMNS = 1000000 };
static const int64_t all_rows = INT64_C(1) << 40;

static const char *const reading_options[] = {"format", "delimiter", "decimal", "header"};

static struct gp *allocate(model *m, int64_t group_count, int64_t targets) {
    struct gp *gp = NEW(&m->pool, 1, struct gp);
    if (gp) {
        gp->group_count = group_count;
        gp->group_of = NEW(&m->pool, targets, int64_t);
        gp->slopes = NEW(&m->pool, targets * m->schema.trend_count, double);
        gp->processes = NEW(&m->pool, group_count, struct process);
    }
    m->cache = m->ctx->status == MERCER_OK ? gp : NULL;
    return m->cache;
}

struct gp *gp_create(model *m, struct grid *grid, const struct observations *observations) {
    struct gp *gp = allocate(m, observations->group_count, observations->rows->target_count);
    if (!agree(m->ctx))
        return NULL;
    gp->grid = *grid;
    *grid = (struct grid){0};
    gp->basis_count = observations_basis_count(observations);
    for (int64_t g = 0; g < gp->group_count; g++)
        for (int64_t k = 0; k < observations->groups[g].count; k++)
            gp->group_of[observations->groups[g].targets[k]] = g;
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

static bool read_settings(model *m) {
    int64_t trends = m->schema.trend_count;
    int64_t group_count = m->extra_count - trends;
    if (!model_require(m, m->width == m->schema.target_count && group_count >= 1 &&
                              group_count <= m->width && m->layout.total > 0))
        return false;
    struct gp *gp = allocate(m, group_count, m->width);
    const char *mean = "";
    json_t *slopes = NULL;
    json_t *groups = NULL;
    if (!gp ||
        !model_require(m, json_unpack(m->settings, "{s:F, s:s, s?o, s?o}", "noise", &gp->noise,
                                      "mean", &mean, "trend", &slopes, "groups", &groups) == 0))
        return false;
    gp->basis_count = strcmp(mean, "constant") == 0 ? 1 + trends : 0;
    bool whole = gp->noise >= 0 && list_contains("average|zero|constant", '|', mean) &&
                 (trends == 0 ||
                  (gp->basis_count > 0 && json_to_numbers(slopes, gp->slopes, trends * m->width) &&
                   all_finite(trends * m->width, gp->slopes)));
    for (int64_t t = 0; whole && group_count > 1 && t < m->width; t++) {
        gp->group_of[t] = json_integer_value(json_array_get(groups, (size_t)t)) - 1;
        whole = gp->group_of[t] >= 0 && gp->group_of[t] < group_count;
    }
    return model_require(m, whole);
}

static bool add_deviation_outputs(model *m, const struct gp *gp, const char *name) {
    if (gp->group_count == 1)
        return model_add_output(m, "%s", name);
    bool ok = true;
    for (int64_t t = 0; ok && t < m->width; t++)
        ok = model_add_output(m, "%s_%s", name, m->schema.target_names[t]);
    return ok;
}

static bool add_sample_outputs(model *m, const struct gp *gp) {
    bool ok = gp->samples <= MOST_SAMPLE_COLUMNS / m->width ||
              fail(m->ctx, MERCER_ERROR_USAGE,
                   "--samples makes more than %d columns; draw fewer, and run again with another "
                   "--seed",
                   MOST_SAMPLE_COLUMNS);
    for (int64_t t = 0; ok && t < m->width; t++)
        for (long long k = 1; ok && k <= gp->samples; k++)
            ok = m->width == 1
                     ? model_add_output(m, "sample_%lld", k)
                     : model_add_output(m, "sample_%s_%lld", m->schema.target_names[t], k);
    return ok;
}

bool gp_describe(model *m, const options *opts) {
    if (!m->cache && !read_settings(m))
        return false;
    struct gp *gp = m->cache;
    bool new_rows = option_given(opts, "test") || strcmp(opts->command, "predict") == 0;
    gp->deviations = !option_given(opts, "mean-only") &&
                     !json_is_true(json_object_get(m->settings, "mean_only"));
    if (!gp->deviations && option_given(opts, "test-diagonal"))
        return fail(m->ctx, MERCER_ERROR_USAGE,
                    "--test-diagonal is for the deviations, which %s; leave it out",
                    option_given(opts, "mean-only") ? "--mean-only skips"
                                                    : "a model fitted with --mean-only lacks");
    if (gp->deviations && new_rows && kernel_is_precomputed(&m->kernel) &&
        !option_given(opts, "test-diagonal")) {
        gp->deviations = false;
        warning(m->ctx, "there are no deviations, as they need k(x, x) of each new row; give it "
                        "with --test-diagonal FILE, or say --mean-only");
    }
    gp->samples = option_integer(opts, "samples");
    if (new_rows && option_given(opts, "covariance"))
        gp->covariance = pool_format(&m->pool, "%s", option_text(opts, "covariance"));
    bool ok = model_add_target_outputs(m) &&
              (!gp->deviations || (add_deviation_outputs(m, gp, "std") &&
                                   add_deviation_outputs(m, gp, "std_noisy"))) &&
              add_sample_outputs(m, gp);
    int64_t features = m->schema.kind == POINTS_SPARSE ? 1 : m->schema.feature_count;
    if (gp->samples > 0 || gp->covariance)
        m->batch_rows = all_rows;
    else if (gp->deviations) /* each batch reads the whole factor */
        m->batch_rows = max64(model_batch_rows(m),
                              min64(DEVIATION_ROWS, DEVIATION_VALUES / (1 + features + m->width)));
    return ok;
}

/* z^T K z for a fixed random z, which any changed entry moves; and the size of its rounding. */
static bool take_fingerprint(struct gram *gram, double *fingerprint, double *tolerance) {
    const struct layout *layout = gram->layout;
    struct pool pool = {.ctx = gram->ctx};
    double *probe = NEW(&pool, layout->count, double);
    double *image = NEW(&pool, layout->count, double);
    for (int64_t i = 0; probe && i < layout->count; i++)
        probe[i] = random_uniform(random_stream(0, "fingerprint"), layout->first + i) - 0.5;
    bool ok =
        agree(pool.ctx) && gram_apply(gram, (struct gram_form){0}, RECOMPUTED, 1, probe, image);
    if (ok)
        inner_products(pool.ctx, layout->count, 1, probe, 1, image, fingerprint);
    ok = ok && gram_diagonal(gram, image);
    double trace = 0;
    for (int64_t i = 0; ok && i < layout->count; i++)
        trace += fabs(image[i]);
    *tolerance = 1e-12 * total_across(pool.ctx, trace);
    pool_release(&pool);
    return ok;
}

bool gp_remember_matrix(model *m, const options *opts, const char *path, struct gram *gram) {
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
    struct source_settings settings = {matrix_setting(m, "format"), matrix_setting(m, "delimiter"),
                                       matrix_setting(m, "decimal"), matrix_setting(m, "header")};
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

static bool check_matrix(const model *m, struct gram *gram) {
    double fingerprint = 0;
    double tolerance = 0;
    double expected =
        json_number_value(json_object_get(json_object_get(m->settings, "matrix"), "fingerprint"));
    if (take_fingerprint(gram, &fingerprint, &tolerance) &&
        !(fabs(fingerprint - expected) <= tolerance))
        refuse_matrix(m, "has changed");
    return agree(m->ctx);
}

bool gp_make_room(model *m) {
    struct gp *gp = m->cache;
    int64_t n = m->layout.total;
    double bytes = direct_bytes(&gp->grid, n, DOUBLE);
    if (!memory_fits(m->ctx, bytes + gp_deviation_bytes(&gp->grid, n, DEVIATION_ROWS)))
        for (int64_t g = 0; g < gp->group_count; g++)
            process_release(&gp->processes[g]);
    return memory_require(m->ctx, bytes, "the factorisation behind the deviations",
                          "use more nodes, fewer rows (--train-rows), or --mean-only");
}

const struct process *gp_process(model *m, int64_t group) {
    struct gp *gp = m->cache;
    struct process *process = &gp->processes[group];
    if (process->system.factor)
        return process;
    int64_t count = m->layout.count;
    struct gram gram = {0};
    bool ok = (gp->grid.ctx || grid_create(m->ctx, &gp->grid)) && gp_make_room(m) &&
              (!kernel_is_precomputed(&m->kernel) || m->kernel.matrix || reopen_matrix(m)) &&
              gram_create(&gp->grid, &m->kernel, &m->layout, &m->centers, &gram) &&
              (!gp->matrix || check_matrix(m, &gram)) &&
              process_create(&gram, m->extras + group * count, gp->basis_count,
                             m->extras + gp->group_count * count, NULL, process) &&
              process_factor(process);
    gram_release(&gram);
    if (!ok)
        process_release(process);
    return ok ? process : NULL;
}

static void add_trend(const model *m, const struct dataset *batch, double *means) {
    const struct gp *gp = m->cache;
    int64_t count = batch->layout.count;
    int64_t trends = m->schema.trend_count;
    if (trends > 0)
        dense_multiply("NN", count, m->width, trends, 1, batch->trend, count, gp->slopes, trends, 1,
                       means, count);
}

static void write_deviations(const model *m, const struct dataset *batch, int64_t group,
                             const double *variances, double *outputs) {
    const struct gp *gp = m->cache;
    int64_t count = batch->layout.count;
    int64_t columns = gp->group_count == 1 ? 1 : m->width;
    for (int64_t t = 0; t < columns; t++)
        for (int64_t i = 0; gp->group_of[t] == group && i < count; i++) {
            double noise = gp->noise + (batch->noise ? batch->noise[i] : 0);
            outputs[i + (m->width + t) * count] = sqrt(variances[i]);
            outputs[i + (m->width + columns + t) * count] = sqrt(variances[i] + noise);
        }
}

bool gp_predict(model *m, const struct dataset *batch, double *outputs) {
    struct gp *gp = m->cache;
    if (!model_evaluate(m, batch, outputs))
        return false;
    add_trend(m, batch, outputs);
    int64_t count = batch->layout.count;
    struct pool pool = {.ctx = m->ctx};
    double *variances = NEW(&pool, count, double);
    struct gp_joint joint = {.covariance = gp->covariance,
                             .samples = gp->drawing ? 0 : gp->samples,
                             .means = outputs,
                             .draws = outputs + (m->output_count - gp->samples * m->width) * count};
    gp->covariance = NULL;
    bool ok = agree(m->ctx);
    for (int64_t g = 0; ok && gp->deviations && batch->layout.total > 0 && g < gp->group_count;
         g++) {
        ok = joint.covariance || joint.samples ? gp_joint(m, g, batch, &joint, variances)
                                               : gp_variances(m, g, batch, variances);
        if (ok)
            write_deviations(m, batch, g, variances, outputs);
    }
    pool_release(&pool);
    return ok;
}
