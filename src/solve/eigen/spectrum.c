#include "solve/eigen/spectrum.h"

#include "core/collective.h"
#include "core/memory.h"
#include "core/progress.h"
#include "core/report.h"
#include "linalg/eigen.h"
#include "solve/eigen/krylov.h"
#include "solve/eigen/spectrum_check.h"

#include <float.h>
#include <math.h>

enum {
    DEFAULT_ITERATIONS = 2000,
    USUAL_ITERATIONS = 40,
    ALWAYS_DENSE = 400, /* up to this order it takes no time, and gives every eigenvalue */
    CHECKED_ONE_BY_ONE = 64
};

static const double worst_orthogonality = 1e-9;

struct spectrum_settings spectrum_settings_from(const options *opts) {
    return (struct spectrum_settings){.solver = option_is(opts, "solver", "dense")    ? EIGEN_DENSE
                                                : option_is(opts, "solver", "krylov") ? EIGEN_KRYLOV
                                                                                      : EIGEN_AUTO,
                                      .tolerance = option_number(opts, "tolerance"),
                                      .max_iterations = option_integer(opts, "max-iterations")};
}

bool spectrum_check_options(const options *opts) {
    return !option_is(opts, "solver", "dense") || !option_given(opts, "max-iterations") ||
           fail(opts->pool.ctx, MERCER_ERROR_USAGE,
                "--solver dense does not iterate; leave out --max-iterations");
}

void orient_columns(context *ctx, const struct layout *layout, int64_t columns, double *values) {
    for (int64_t j = 0; j < columns; j++, values += layout->count) {
        double largest = 0;
        for (int64_t i = 0; i < layout->count; i++)
            largest = fabs(values[i]) > largest ? fabs(values[i]) : largest;
        largest = largest_across(ctx, largest);
        int64_t choice = INT64_MAX; /* the row, with its sign in the last bit */
        for (int64_t i = 0; choice == INT64_MAX && i < layout->count; i++)
            if (fabs(values[i]) >= (1 - 1e-6) * largest)
                choice = 2 * (layout->first + i) + (values[i] < 0);
        if (first_across(ctx, choice) % 2 == 1)
            for (int64_t i = 0; i < layout->count; i++)
                values[i] = 0 - values[i];
    }
}

static void set_norm(const struct eigen_operator *op, double norm, struct spectrum *s) {
    s->norm = norm;
    s->rounding = DBL_EPSILON * (fmax((double)op->gram->size, 16) * norm + 16 * op->removed);
}

static double vector_bytes(const struct grid *grid, int64_t n, int64_t count) {
    return 8 * (double)ceil_div(n, grid->ctx->ranks) * (double)max64(count, 1);
}

/* The basis is released before the pairs are checked. */
double krylov_spectrum_bytes(const struct grid *grid, int64_t n, int64_t count, double available) {
    return vector_bytes(grid, n, count) + fmax(krylov_bytes(grid, n, max64(count, 1), available),
                                               spectrum_check_bytes(grid, n, count));
}

double spectrum_bytes(const struct grid *grid, int64_t n, int64_t count, enum eigen_solver solver) {
    if (solver == EIGEN_KRYLOV)
        return krylov_spectrum_bytes(grid, n, count, 0);
    int64_t block = matrix_eigen_block(grid, n); /* the vectors take the place of the matrix */
    return fmax(vector_bytes(grid, n, count), matrix_bytes(grid, n, n, block, DOUBLE, STORE_FULL)) +
           matrix_eigen_bytes(grid, n, block, count > 0);
}

static bool dense_fits(const struct gram *gram, int64_t count) {
    return matrix_eigen_indexable(gram->grid, gram->size, gram->block, count > 0) &&
           memory_fits(gram->ctx, spectrum_bytes(gram->grid, gram->size, count, EIGEN_DENSE));
}

/* In flops of a GEMM. Half of the reduction's flops wait on memory. */
static double dense_cost(const struct gram *gram, int64_t count) {
    double n = (double)gram->size;
    return n * n * (6 * n + 2 * (double)count);
}

static bool decompose(struct pool *pool, const struct eigen_operator *op, struct spectrum *s) {
    struct gram *gram = op->gram;
    struct pool scratch = {.ctx = gram->ctx};
    struct matrix a = {0};
    struct matrix vectors;
    s->values = NEW(pool, gram->size, double);
    bool ok = matrix_create(&scratch, gram->grid, gram->size, gram->size, gram->block, DOUBLE,
                            STORE_FULL, &a) &&
              eigen_operator_assemble(op, &a) &&
              matrix_eigen(&scratch, &a, s->count, s->values, &vectors);
    pool_free(&scratch, a.data);
    if (ok && s->count > 0) {
        s->vectors = NEW(pool, s->count * gram->layout->count, double);
        ok = agree(gram->ctx) && matrix_to_rows(&vectors, gram->layout, s->vectors);
    }
    pool_release(&scratch);
    return ok;
}

static bool solve_dense(struct pool *pool, const struct eigen_operator *op, double tolerance,
                        int64_t count, struct spectrum *s) {
    struct gram *gram = op->gram;
    context *ctx = gram->ctx;
    int64_t n = gram->size;
    *s = (struct spectrum){.solver = EIGEN_DENSE, .count = count, .known = n, .converged = true};
    if (!memory_require(ctx, spectrum_bytes(gram->grid, n, count, EIGEN_DENSE),
                        "the dense eigensolver",
                        "use more nodes or fewer rows, or --solver krylov for a few eigenpairs") ||
        !matrix_eigen_require_indexable(gram->grid, n, gram->block, count > 0) ||
        !decompose(pool, op, s))
        return false;
    s->lowest = s->values[n - 1];
    set_norm(op, fmax(s->values[0], -s->lowest), s);
    if (!(count > 0 ? spectrum_check_pairs(op, count > CHECKED_ONE_BY_ONE, s)
                    : spectrum_check_values(op, s)))
        return false;
    if (!(s->residual * s->norm <= 1000 * s->rounding && s->orthogonality <= worst_orthogonality))
        fail(ctx, MERCER_ERROR_NUMERICAL,
             "the dense eigensolver's answer fails its check (residual %.2g, orthogonality %.2g); "
             "try another --block or --grid, or --solver krylov",
             s->residual, s->orthogonality);
    else if (s->residual > tolerance && s->norm > s->rounding)
        warning(ctx, "rounding leaves a residual of %.2g, above the tolerance %g%s", s->residual,
                tolerance, op->removed > 1e3 * s->norm ? "; try --standardize" : "");
    return agree(ctx);
}

/* Leaves `converged` false unless the recomputed residuals bear the solver out. */
static bool solve_krylov(struct pool *pool, const struct eigen_operator *op,
                         const struct krylov_request *request, struct spectrum *s) {
    struct gram *gram = op->gram;
    int64_t count = request->count;
    *s = (struct spectrum){.solver = EIGEN_KRYLOV, .count = count, .known = count};
    if (!memory_require(gram->ctx, spectrum_bytes(gram->grid, gram->size, count, EIGEN_KRYLOV),
                        "the Krylov solver", "ask for fewer components, or use more nodes"))
        return false;
    s->values = NEW(pool, count, double);
    s->vectors = NEW(pool, count * gram->layout->count, double);
    struct krylov_result result = {.values = s->values, .vectors = s->vectors};
    if (!agree(gram->ctx) || !krylov_solve(op, request, &result))
        return false;
    s->iterations = result.iterations;
    s->lowest = fmin(result.innermost, s->values[0]);
    set_norm(op, fmax(result.norm, request->least_scale), s);
    if (!spectrum_check_pairs(op, false, s))
        return false;
    bool accurate = s->residual <= request->tolerance || s->norm <= s->rounding;
    s->converged = !any_across(
        gram->ctx, !(result.converged && accurate && s->orthogonality <= worst_orthogonality));
    return true;
}

static struct krylov_request request_from(const struct spectrum_settings *settings, int64_t count) {
    int64_t given = settings->max_iterations;
    return (struct krylov_request){.count = count,
                                   .tolerance = settings->tolerance,
                                   .max_iterations = given ? given : DEFAULT_ITERATIONS};
}

static bool refuse_unconverged(context *ctx, const struct krylov_request *request,
                               const struct spectrum *s) {
    bool exhausted = s->iterations >= request->max_iterations;
    return fail(ctx, MERCER_ERROR_NUMERICAL,
                "the Krylov solver did not reach the tolerance %g in %lld iterations (residual "
                "%.2g); %s --tolerance, or use --solver dense",
                request->tolerance, (long long)s->iterations, s->residual,
                exhausted ? "raise --max-iterations or" : "rounding is in the way, so raise");
}

/* `auto` lets Krylov spend what the dense solver would cost, and then falls back to that. */
static bool find_leading(struct pool *pool, const struct eigen_operator *op,
                         const struct spectrum_settings *settings, int64_t count,
                         struct spectrum *s) {
    struct gram *gram = op->gram;
    struct krylov_request request = request_from(settings, count);
    double affordable = dense_cost(gram, count) / krylov_step_cost(gram, count);
    double expected =
        USUAL_ITERATIONS + 4 * (double)count / (double)krylov_block(gram->size, count);
    bool automatic = settings->solver == EIGEN_AUTO;
    bool fallback = automatic && dense_fits(gram, count);
    if (settings->solver == EIGEN_DENSE || (automatic && count > gram->size / 2) ||
        (fallback && (gram->size <= ALWAYS_DENSE || affordable < expected)))
        return solve_dense(pool, op, settings->tolerance, count, s);
    if (fallback && !settings->max_iterations)
        request.max_iterations = (int64_t)affordable;
    if (!solve_krylov(pool, op, &request, s))
        return false;
    if (s->converged || !fallback)
        return s->converged || refuse_unconverged(gram->ctx, &request, s);
    note(gram->ctx, "the Krylov solver had not converged after %lld iterations; going dense",
         (long long)s->iterations);
    pool_free(pool, s->vectors);
    return solve_dense(pool, op, settings->tolerance, count, s);
}

bool spectrum_leading(struct pool *pool, const struct eigen_operator *op,
                      const struct spectrum_settings *settings, int64_t count,
                      struct spectrum *spectrum) {
    context *ctx = op->gram->ctx;
    enum phase outer = phase_enter(ctx, PHASE_SOLVE);
    bool ok = find_leading(pool, op, settings, count, spectrum);
    if (ok)
        orient_columns(ctx, op->gram->layout, count, spectrum->vectors);
    phase_leave(ctx, outer);
    return ok;
}

static bool krylov_extremes(struct pool *pool, const struct eigen_operator *op,
                            const struct spectrum_settings *settings, struct spectrum *s) {
    struct krylov_request request = request_from(settings, 1);
    struct spectrum low;
    if (!solve_krylov(pool, op, &request, s))
        return false;
    if (!s->converged)
        return refuse_unconverged(pool->ctx, &request, s);
    request.smallest = true;
    request.least_scale = s->norm;
    if (!solve_krylov(pool, op, &request, &low))
        return false;
    if (!low.converged && low.lowest >= -low.rounding)
        return refuse_unconverged(pool->ctx, &request, &low);
    set_norm(op, low.norm, s);
    s->count = 0;
    s->lowest = fmin(s->lowest, low.lowest);
    s->residual = fmax(s->residual, low.residual);
    s->iterations += low.iterations;
    s->converged = low.converged;
    return true;
}

/* Only the dense solver sees every eigenvalue, so `auto` takes it wherever it fits. */
bool spectrum_extremes(struct pool *pool, const struct eigen_operator *op,
                       const struct spectrum_settings *settings, struct spectrum *spectrum) {
    enum phase outer = phase_enter(pool->ctx, PHASE_SOLVE);
    bool dense = settings->solver == EIGEN_DENSE ||
                 (settings->solver == EIGEN_AUTO && dense_fits(op->gram, 0));
    bool ok = dense ? solve_dense(pool, op, settings->tolerance, 0, spectrum)
                    : krylov_extremes(pool, op, settings, spectrum);
    phase_leave(pool->ctx, outer);
    return ok;
}

void spectrum_report(context *ctx, const struct spectrum *spectrum) {
    report_text(ctx, "solver", spectrum->solver == EIGEN_DENSE ? "dense" : "krylov");
    report_number(ctx, "residual", spectrum->residual);
    if (spectrum->solver == EIGEN_KRYLOV)
        report_integer(ctx, "iterations", spectrum->iterations);
    if (spectrum->count > 0) {
        report_number(ctx, "orthogonality", spectrum->orthogonality);
        note(ctx, "orthogonality: %.2g", spectrum->orthogonality);
    }
}
