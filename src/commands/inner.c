/* The RKHS geometry of two models: <f, g> = a^T K(X, Z) b. Offsets are not part of it.
 *
 * |f|^2 - 2 <f, g> + |g|^2 loses all of a small distance to cancellation. So f - g is formed first,
 * as an expansion of its own in which the coefficients of equal centres are subtracted. */
#include "commands/commands.h"

#include "commands/files.h"
#include "commands/inner_match.h"
#include "commands/summary.h"
#include "core/collective.h"
#include "core/memory/memory.h"
#include "core/progress.h"
#include "core/report.h"
#include "core/text/text.h"
#include "methods/registry.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

enum { SHOWN_KERNEL = 500 };

/* A squared norm below this share of its terms' magnitudes is rounding. */
static const double resolution = 1e-13;

/* One model's centres. Coefficients come in two groups of `width` columns: its own functions, and
 * its centres' part of f - g. */
struct operand {
    model *m;
    double *coefficients;
};

/* Sums over centres, each with a value per column of the coefficients. */
struct products {
    double *sums, *magnitudes;
};

/* A machine of many classes packs the functions of all its pairs into fewer columns. */
static bool check_functions(const model *m) {
    if (m->classed)
        return fail(m->ctx, MERCER_ERROR_INPUT,
                    "%s votes among pairs of classes, which is no single expansion; fit svc to two "
                    "classes at a time",
                    m->name);
    const char *why = model_why_no_expansion(m);
    if (why)
        return fail(m->ctx, MERCER_ERROR_INPUT, "inner products need one expansion, but %s %s",
                    m->name, why);
    return model_require(m, m->width > 0);
}

static bool is_standardized(const struct schema *schema) {
    for (int64_t k = 0; k < schema_named_features(schema); k++)
        if (schema_feature_unit(schema, k) != 1)
            return true;
    return false;
}

static bool refuse_preprocessing(const model *f, const model *g, const char *difference) {
    const char *scaling = "";
    if (is_standardized(&f->schema) || is_standardized(&g->schema))
        scaling = " with --no-standardize, as each fit standardises by its own rows";
    return fail(f->ctx, MERCER_ERROR_INPUT,
                "%s and %s differ in their preprocessing: %s; fit both to the same features%s",
                f->name, g->name, difference, scaling);
}

static bool is_density(const model *m) {
    return strcmp(m->kind->name, "kde") == 0;
}

/* How to give one model the kernel of another that has the same preprocessing. NULL on failure. */
static const char *refitting_advice(struct pool *pool, const model *kept, const model *refitted) {
    const char *kernel = kernel_text(&kept->kernel, pool, false);
    const char *scaling = "";
    if (is_standardized(&kept->schema))
        scaling = "--standardize ";
    else if (kernel_leaves_scaling_open(&kept->kernel))
        scaling = "--no-standardize ";
    if (!kernel || strlen(kernel) > SHOWN_KERNEL)
        return "fit both with one --kernel that has all its lengths";
    return pool_format(pool, "fit %s again with %s--kernel '%s'", refitted->name, scaling, kernel);
}

static bool refuse_kernels(struct pool *pool, const model *f, const char *f_kernel, const model *g,
                           const char *g_kernel) {
    const char *advice = "fit both with the same --bandwidth";
    if (!is_density(g))
        advice = refitting_advice(pool, f, g);
    else if (!is_density(f))
        advice = refitting_advice(pool, g, f);
    if (!advice)
        return false;
    return fail(pool->ctx, MERCER_ERROR_INPUT,
                "the kernels differ, so the models share no RKHS: %s has %.*s and %s has %.*s; %s",
                f->name, SHOWN_KERNEL, f_kernel, g->name, SHOWN_KERNEL, g_kernel, advice);
}

static bool check_comparable(struct pool *pool, const model *f, const model *g) {
    context *ctx = pool->ctx;
    const char *f_kernel = kernel_text(&f->kernel, pool, false);
    const char *g_kernel = kernel_text(&g->kernel, pool, false);
    const char *difference = schema_difference(pool, &f->schema, &g->schema);
    if (!agree(ctx))
        return false;
    if (difference)
        return refuse_preprocessing(f, g, difference);
    if (strcmp(f_kernel, g_kernel) != 0)
        return refuse_kernels(pool, f, f_kernel, g, g_kernel);
    if (kernel_is_precomputed(&f->kernel))
        return fail(ctx, MERCER_ERROR_INPUT,
                    "models of a precomputed kernel do not hold K; get their coefficients with "
                    "'mercer info MODEL --coefficients FILE' and multiply by your own");
    if (f->width == g->width || f->width == 1 || g->width == 1)
        return true;
    return fail(ctx, MERCER_ERROR_INPUT,
                "%s holds %lld functions and %s holds %lld; they are compared in pairs, so give "
                "models with equally many, or one with a single function",
                f->name, (long long)f->width, g->name, (long long)g->width);
}

/* Both groups start as the model's own coefficients; a single function is repeated. */
static bool operand_create(struct pool *pool, model *m, int64_t width, struct operand *operand) {
    int64_t count = m->layout.count;
    *operand = (struct operand){.m = m, .coefficients = NEW(pool, 2 * width * count, double)};
    if (!agree(pool->ctx))
        return false;
    for (int64_t j = 0; j < 2 * width; j++)
        for (int64_t i = 0; i < count; i++)
            operand->coefficients[i + j * count] = m->coefficients[i + j % m->width * count];
    return true;
}

/* Makes the second groups the coefficients of f - g. Those of equal centres are summed per model,
 * in the same order, before they are subtracted, so equal models leave exact zeros. */
static bool subtract(struct pool *pool, int64_t width, const struct operand *f,
                     const struct operand *g) {
    int64_t f_size = width * f->m->layout.count;
    int64_t g_size = width * g->m->layout.count;
    double *from_f = NEW(pool, f_size, double);
    double *from_g = NEW(pool, f_size, double);
    if (!agree(pool->ctx) ||
        !move_to_equal_centres(f->m, f->m, width, f->coefficients + f_size, from_f) ||
        !move_to_equal_centres(g->m, f->m, width, g->coefficients + g_size, from_g))
        return false;
    for (int64_t i = 0; i < f_size; i++)
        f->coefficients[f_size + i] += from_f[i] - from_g[i];
    for (int64_t i = 0; i < g_size; i++)
        g->coefficients[g_size + i] *= -1;
    return true;
}

/* b^T K(Z, X) a for each column, with (X, a) from one operand and (Z, b) from the other. */
static bool multiply(struct pool *pool, int64_t columns, const struct operand *from,
                     const struct operand *at, struct products *out) {
    int64_t count = at->m->layout.count;
    struct pool scratch = {.ctx = pool->ctx};
    struct dataset centres = {.layout = at->m->layout, .points = at->m->centers};
    double *values = NEW(&scratch, count * columns, double);
    struct model_part expansion = {.coefficients = from->coefficients, .width = columns};
    out->sums = NEW(pool, columns, double);
    out->magnitudes = NEW(pool, columns, double);
    bool ok = agree(pool->ctx) && model_evaluate_part(from->m, expansion, &centres, values);
    if (ok) {
        for (int64_t i = 0; i < count * columns; i++) {
            out->sums[i / count] += at->coefficients[i] * values[i];
            out->magnitudes[i / count] += fabs(at->coefficients[i] * values[i]);
        }
        sum_across(pool->ctx, out->sums, columns);
        sum_across(pool->ctx, out->magnitudes, columns);
    }
    pool_release(&scratch);
    return ok;
}

static double norm_from(const model *m, double square, double magnitude) {
    if (!isfinite(magnitude))
        fail(m->ctx, MERCER_ERROR_NUMERICAL, "the norms overflow; rescale the targets");
    else if (square < -1e-8 * magnitude && kernel_may_be_indefinite(&m->kernel))
        fail(m->ctx, MERCER_ERROR_NUMERICAL,
             "a squared norm is negative (%.3g), so this is not a Mercer kernel and has no RKHS; "
             "see 'mercer psd'",
             square);
    return sqrt(fmax(square, 0));
}

static void show(struct pool *pool, const char *label, const char *key, const double *values,
                 int64_t count) {
    size_t size = (size_t)count * (sizeof(struct short_text) + 2) + 1;
    char *text = NEW(pool, (int64_t)size, char);
    if (!text)
        return;
    size_t used = 0;
    for (int64_t j = 0; j < count; j++)
        used += (size_t)snprintf(text + used, size - used, "%s%s", j ? ", " : "",
                                 show_number(values[j]).text);
    answer(pool->ctx, "%s: %s", label, text);
    report_per_target(pool->ctx, key, values, count);
}

static bool compare(struct pool *pool, model *first, model *second) {
    context *ctx = pool->ctx;
    int64_t width = max64(first->width, second->width);
    double bytes = 8 * 6 * (double)width * (double)(first->layout.count + second->layout.count);
    struct operand f;
    struct operand g;
    struct products ff;
    struct products fg;
    struct products gg;
    double *norms = NEW(pool, 3 * width, double);
    if (!memory_require(ctx, bytes + 16 * (double)first->layout.total, "comparing the models",
                        "use more nodes") ||
        !operand_create(pool, first, width, &f) || !operand_create(pool, second, width, &g) ||
        !subtract(pool, width, &f, &g) || !progress_step(ctx, "comparing", 0) ||
        !multiply(pool, 2 * width, &f, &f, &ff) || !progress_step(ctx, "comparing", 1.0 / 3) ||
        !multiply(pool, 2 * width, &f, &g, &fg) || !progress_step(ctx, "comparing", 2.0 / 3) ||
        !multiply(pool, 2 * width, &g, &g, &gg))
        return false;
    double hidden = 0; /* the largest distance that rounding may have hidden */
    for (int64_t j = 0; j < width; j++) {
        int64_t h = width + j; /* the column of f - g */
        double square = ff.sums[h] + 2 * fg.sums[h] + gg.sums[h];
        double magnitude = ff.magnitudes[h] + 2 * fg.magnitudes[h] + gg.magnitudes[h];
        norms[j] = norm_from(first, ff.sums[j], ff.magnitudes[j]);
        norms[width + j] = norm_from(first, gg.sums[j], gg.magnitudes[j]);
        norms[2 * width + j] = norm_from(first, square, magnitude);
        if (square < resolution * magnitude) {
            norms[2 * width + j] = 0;
            hidden = fmax(hidden, sqrt(resolution * magnitude));
        }
    }
    if (!agree(ctx))
        return false;
    show(pool, "inner product", "inner_product", fg.sums, width);
    show(pool, "norm of f", "norm_f", norms, width);
    show(pool, "norm of g", "norm_g", norms + width, width);
    show(pool, "distance", "distance", norms + 2 * width, width);
    if (hidden > 0)
        note(ctx, "a distance below %.1g is lost in rounding, and is given as 0", hidden);
    return agree(ctx);
}

static void note_reading(const model *m, const char *role) {
    const char *remark = "";
    for (int64_t j = 0; j < m->width; j++)
        if (m->offsets[j] != 0)
            remark = "; the constant offset is outside the RKHS, and left out";
    note(m->ctx, "%s: %s, %lld function%s on %lld centres%s", role, m->name, (long long)m->width,
         plural(m->width), (long long)m->layout.total, remark);
}

static bool run(const struct invocation *call) {
    context *ctx = call->opts->pool.ctx;
    struct pool pool = {.ctx = ctx};
    enum phase outer = phase_enter(ctx, PHASE_READ);
    model *f = method_load_model(call->opts, call->arguments[0]);
    model *g = NULL;
    if (f)
        g = method_load_model(call->opts, call->arguments[1]);
    phase_leave(ctx, outer);
    bool ok = g && check_model_files(call, f) && check_model_files(call, g) && check_functions(f) &&
              check_functions(g) && check_comparable(&pool, f, g);
    if (ok) {
        summary_describe(f, grid_placement(ctx), f->layout.total);
        note_reading(f, "f");
        note_reading(g, "g");
        if (f->width != g->width)
            note(ctx, "each figure is a list: the single function meets each of the others");
        else if (f->width > 1)
            note(ctx, "each figure is a list: the functions are paired in order");
        outer = phase_enter(ctx, PHASE_GRAM);
        ok = compare(&pool, f, g);
        phase_leave(ctx, outer);
    }
    pool_release(&pool);
    model_destroy(g);
    model_destroy(f);
    return ok;
}

const struct command inner_command = {
    .name = "inner",
    .run = run,
    .usage = {.summary = "the inner product, norms and distance of two models in the RKHS",
              .example = "mercer inner f.h5 g.h5",
              .takes = TAKES_LAUNCH | TAKES_SEED,
              .arguments = "MODEL MODEL"}};
