/* Newton steps for the softmax. A row with probabilities p has W = w (diag p - p p^T), which
 * couples the classes, and R = sqrt(w) (I - p 1^T) diag sqrt(p). The whole system is solved by
 * conjugate gradients, preconditioned by its exact inverse for a low-rank K = L L^T:
 *
 *     I - R^T M (E + M^T W M)^-1 M^T R,    M = [1, L] for each class,
 *
 * where E is the ridge on L's columns and 0 on the constant, which the constraint stands for. */
#include "solve/newton/softmax.h"

#include "core/memory/memory.h"
#include "solve/linear/linear.h"
#include "solve/linear/preconditioner/pivoted_cholesky.h"
#include "solve/newton/softmax_core.h"

#include <math.h>
#include <string.h>

enum { CHEAP_CORE = 1024, LARGEST_CORE = 3072, MOST_ITERATIONS = 2000, USUAL_ITERATIONS = 20 };

/* Rows whose sums over the classes are taken side by side. */
enum { STRIP_ROWS = 256 };

static const double least_probability = 1e-30; /* in W only */

struct softmax_state {
    struct softmax_basis basis; /* M */
    double mean_remaining;      /* the mean diagonal of what L L^T leaves of K */
    double *core;               /* the Cholesky factor of E + M^T W M, class by class */
    double *constant_core;      /* the same for the constant alone */
    struct layout layout;       /* of all the classes' rows as one vector */
    struct linear_operator *system, *preconditioner;
    double *core_solution; /* a vector of the core's order */

    /* With a column for each class. */
    double *roots; /* sqrt(w p) */
    double *work, *images;
    double *x, *y, *r; /* of conjugate gradients */
};

double softmax(int64_t count, int64_t stride, double *values, int64_t chosen) {
    int64_t top = index_of_largest(count, values, stride);
    double peak = values[top * stride];
    double gap = peak - values[chosen * stride];
    double others = 0;
    for (int64_t c = 0; c < count; c++) {
        values[c * stride] = exp(values[c * stride] - peak);
        if (c != top)
            others += values[c * stride];
    }
    for (int64_t c = 0; c < count; c++)
        values[c * stride] /= 1 + others;
    return gap + log1p(others);
}

/* The curvatures hold p. */
static double evaluate(struct newton *s, int64_t row) {
    int64_t own = (int64_t)s->targets[row];
    double *p = s->curvatures + row;
    for (int64_t c = 0; c < s->width; c++)
        p[c * s->rows] = s->values[row + c * s->rows];
    double loss = softmax(s->width, s->rows, p, own);
    double others = 0;
    for (int64_t c = 0; c < s->width; c++) {
        s->slopes[row + c * s->rows] = s->weights[row] * p[c * s->rows];
        if (c != own)
            others += s->slopes[row + c * s->rows];
    }
    s->slopes[row + own * s->rows] = -others;
    return s->weights[row] * loss;
}

/* The rank at which forming the core costs at most five products with K. */
static int64_t softmax_rank(int64_t total, int64_t rows, int64_t width, double available) {
    double n = (double)total;
    double classes = (double)width;
    double room = fmax(available, 0) / 4;
    double rank = fmax(sqrt(20 * n * fmax(classes, 8)) / classes, fmin(128, CHEAP_CORE / classes));
    rank =
        fmin(rank, fmin(LARGEST_CORE, sqrt(room / sizeof(double)) - CORE_CHUNK_ROWS) / classes - 1);
    rank = fmin(rank, room / (2 * sizeof(double) * (double)tall_stride(rows + 1)) - 128);
    return (int64_t)fmax(fmin(rank, n), 0);
}

struct estimate softmax_estimate(const struct operator_traits *traits, struct placement place,
                                 int64_t classes, double room, double steps) {
    int64_t n = traits->order;
    int64_t rows = grid_share(place, n);
    double rank = (double)softmax_rank(n, rows, classes, room);
    double order = (1 + rank) * (double)classes;
    double core = (order * (order + CORE_CHUNK_ROWS) + (double)rows * rank) * sizeof(double);
    struct estimate estimate =
        product_estimate(traits, place, DOUBLE, room - core, steps * USUAL_ITERATIONS, classes);
    estimate.bytes += core;
    return estimate;
}

/* Grows L to its capacity, or until only rounding is left. */
static bool grow_fully(struct pivoted_cholesky *factor) {
    while (tall_columns(factor->l) < factor->capacity) {
        int64_t before = tall_columns(factor->l);
        if (!pivoted_cholesky_grow(factor))
            return false;
        if (tall_columns(factor->l) == before)
            break;
    }
    return true;
}

static bool build_basis(struct newton *s) {
    struct pool pool = {.ctx = s->ctx};
    struct linear_system system = {.kernel = s->problem->kernel};
    struct system_diagonal diagonal;
    struct pivoted_cholesky factor;
    int64_t n = operator_traits(system.kernel).order;
    double available = memory_available(s->ctx) - newton_bytes(s->rows, s->width);
    int64_t capacity = first_across(s->ctx, softmax_rank(n, s->rows, s->width, available));
    bool ok = system_diagonal_create(&pool, &system, &diagonal) &&
              pivoted_cholesky_create(&pool, &system, &diagonal, DOUBLE, capacity, &factor) &&
              grow_fully(&factor) &&
              softmax_basis_create(s, factor.l, sqrt(diagonal.largest_total), &s->softmax->basis);
    if (ok)
        s->softmax->mean_remaining = factor.trace / (double)n;
    pool_release(&pool);
    return ok;
}

/* For the rows [first, first + count): the sum over the classes of a times b. */
static void sum_classes(const struct newton *s, int64_t first, int64_t count, const double *a,
                        const double *b, double *sums) {
    memset(sums, 0, (size_t)count * sizeof *sums);
    for (int64_t at = first; at < s->rows * s->width; at += s->rows)
#pragma omp simd
        for (int64_t i = 0; i < count; i++)
            sums[i] += a[at + i] * b[at + i];
}

/* out = R in. */
static void multiply_root(const struct newton *s, const double *in, double *out) {
    const double *roots = s->softmax->roots;
#pragma omp parallel for
    for (int64_t first = 0; first < s->rows; first += STRIP_ROWS) {
        int64_t count = min64(STRIP_ROWS, s->rows - first);
        double sums[STRIP_ROWS];
        sum_classes(s, first, count, roots, in, sums);
        for (int64_t at = first; at < s->rows * s->width; at += s->rows)
#pragma omp simd
            for (int64_t i = 0; i < count; i++)
                out[at + i] = roots[at + i] * in[at + i] - s->curvatures[at + i] * sums[i];
    }
}

/* out = factor * base + sign * R^T in, where `out` may be `base`. */
static void add_root_transposed(const struct newton *s, double factor, const double *base,
                                double sign, const double *in, double *out) {
    const double *roots = s->softmax->roots;
#pragma omp parallel for
    for (int64_t first = 0; first < s->rows; first += STRIP_ROWS) {
        int64_t count = min64(STRIP_ROWS, s->rows - first);
        double means[STRIP_ROWS];
        sum_classes(s, first, count, s->curvatures, in, means);
        for (int64_t at = first; at < s->rows * s->width; at += s->rows)
#pragma omp simd
            for (int64_t i = 0; i < count; i++)
                out[at + i] =
                    factor * base[at + i] + sign * roots[at + i] * (in[at + i] - means[i]);
    }
}

/* work = M core^-1 M^T work, which leaves core^-1 M^T work in `core_solution`. */
static void solve_with_core(const struct newton *s, int64_t rank, const double *core) {
    const struct softmax_state *state = s->softmax;
    int64_t order = rank * s->width;
    const struct softmax_basis *basis = &state->basis;
    memset(state->core_solution, 0, (size_t)order * sizeof *state->core_solution);
    if (s->rows > 0)
        dense_multiply("NN", rank, s->width, s->rows, 1, basis->rows, basis->rank, state->work,
                       s->rows, 0, state->core_solution, rank);
    sum_across(s->ctx, state->core_solution, order);
    dense_cholesky_solve(order, 1, core, order, state->core_solution, order);
    dense_multiply("TN", s->rows, s->width, rank, 1, basis->rows, basis->rank, state->core_solution,
                   rank, 0, state->work, s->rows);
}

static void deflate(const struct newton *s, int64_t rank, const double *core, const double *in,
                    double *out) {
    multiply_root(s, in, s->softmax->work);
    solve_with_core(s, rank, core);
    add_root_transposed(s, 1, in, -1, s->softmax->work, out);
}

/* Removes the part along R^T 1, which the offsets take up. */
static void project(const struct newton *s, double *x) {
    deflate(s, 1, s->softmax->constant_core, x, x);
}

static bool precondition(void *newton, enum accuracy accuracy, int64_t columns, const double *in,
                         double *out) {
    const struct newton *s = newton;
    (void)accuracy;
    (void)columns;
    deflate(s, s->softmax->basis.rank, s->softmax->core, in, out);
    project(s, out);
    return true;
}

static bool apply(void *newton, enum accuracy accuracy, int64_t columns, const double *in,
                  double *out) {
    const struct newton *s = newton;
    (void)accuracy;
    (void)columns;
    multiply_root(s, in, s->softmax->work);
    if (!newton_apply(s, s->softmax->work, s->softmax->images))
        return false;
    add_root_transposed(s, s->ridge, in, 1, s->softmax->images, out);
    project(s, out);
    return true;
}

/* The best constants are the logarithms of the classes' weights, less their mean. */
static void start_offsets(struct newton *s) {
    memset(s->offsets, 0, (size_t)s->width * sizeof *s->offsets);
    for (int64_t i = 0; i < s->rows; i++)
        s->offsets[(int64_t)s->targets[i]] += s->weights[i];
    sum_across(s->ctx, s->offsets, s->width);
    double mean = 0;
    for (int64_t c = 0; c < s->width; c++) {
        s->offsets[c] = log(s->offsets[c]);
        mean += s->offsets[c] / (double)s->width;
    }
    for (int64_t c = 0; c < s->width; c++)
        s->offsets[c] -= mean;
}

static bool begin(struct newton *s) {
    struct linear_operator *kernel = s->problem->kernel;
    struct softmax_state *state = NEW(&s->pool, 1, struct softmax_state);
    s->softmax = state;
    s->solver = &cg_solver;
    start_offsets(s);
    if (!agree(s->ctx) || !build_basis(s))
        return false;
    int64_t order = state->basis.rank * s->width;
    double **arrays[] = {&state->roots, &state->work, &state->images, &state->x, &state->y,
                         &state->r,     NULL};
    pool_allocate_each(&s->pool, s->rows * s->width, arrays);
    state->core = NEW(&s->pool, order * order, double);
    state->constant_core = NEW(&s->pool, s->width * s->width, double);
    state->core_solution = NEW(&s->pool, order, double);
    double untouched =
        newton_bytes(s->rows, s->width) +
        saddle_point_bytes(operator_placement(kernel), operator_traits(kernel).order, s->width) +
        (double)order * (double)(order + CORE_CHUNK_ROWS) * sizeof(double);
    state->system = operator_from_product(&s->pool, &state->layout, apply, s);
    state->preconditioner = operator_from_product(&s->pool, &state->layout, precondition, s);
    return layout_from_count(&s->pool, s->rows * s->width, &state->layout) &&
           operator_store(kernel, DOUBLE, memory_available(s->ctx) - untouched);
}

/* Sets the roots, and returns the trace of W K and this rank's largest curvature. */
static void set_roots(struct newton *s, double *trace, double *largest) {
    for (int64_t c = 0; c < s->width; c++)
        for (int64_t i = 0, at = c * s->rows; i < s->rows; i++, at++) {
            double p = fmax(s->curvatures[at], least_probability);
            s->curvatures[at] = p;
            s->softmax->roots[at] = sqrt(s->weights[i] * p);
            double curvature = s->weights[i] * p * fmax(1 - p, least_probability);
            *trace += curvature * fabs(s->diagonal[i]);
            *largest = fmax(*largest, curvature);
        }
    *trace = total_across(s->ctx, *trace);
}

/* Each row of G and of u sums to 0 over the classes: the likeliest class takes the balance. */
static void split_row(struct newton *s, int64_t row, double trace) {
    const struct softmax_state *state = s->softmax;
    int64_t top = row + s->rows * index_of_largest(s->width, s->curvatures + row, s->rows);
    double direct = 0;
    double divided = 0;
    for (int64_t at = row; at < s->rows * s->width; at += s->rows) {
        if (at == top)
            continue;
        if (newton_is_flat(s, row, s->weights[row] * s->curvatures[at], trace)) {
            s->step[at] = -s->gradient[at] / s->ridge;
            state->y[at] = 0;
            direct += s->step[at];
        } else {
            s->step[at] = 0;
            state->y[at] = -s->gradient[at] / state->roots[at];
            divided += s->gradient[at];
        }
    }
    s->step[top] = -direct;
    state->y[top] = divided == 0 ? 0 : divided / state->roots[top];
}

/* out = base + sign * W in. */
static void add_hessian_product(const struct newton *s, const double *base, double sign,
                                const double *in, double *out) {
    add_root_transposed(s, 0, in, sign, in, s->softmax->r);
    multiply_root(s, s->softmax->r, s->softmax->images);
    for (int64_t i = 0; i < s->rows * s->width; i++)
        out[i] = base[i] + s->softmax->images[i];
}

/* Leaves u in the step, with a part along W 1 that makes the constraint on x homogeneous. */
static bool form_right_hand_side(struct newton *s, double trace) {
    const struct softmax_state *state = s->softmax;
    for (int64_t i = 0; i < s->rows; i++)
        split_row(s, i, trace);
    for (int64_t i = 0; i < s->rows * s->width; i++)
        state->work[i] = s->coefficients[i] + s->step[i];
    solve_with_core(s, 1, state->constant_core);
    add_hessian_product(s, s->step, -1, state->work, s->step);
    if (!newton_apply(s, s->step, s->step_images))
        return false;
    add_root_transposed(s, 1, state->y, -1, s->step_images, state->y);
    project(s, state->y);
    project(s, state->y); /* again, for what rounding left */
    return true;
}

/* A step that falls short of its tolerance is still tried: the outer iteration judges it. */
static bool solve(struct newton *s, double forcing, double largest) {
    const struct softmax_state *state = s->softmax;
    int64_t size = s->rows * s->width;
    double norm = 0;
    column_norms(s->ctx, size, 1, state->y, &norm);
    if (norm == 0)
        return true;
    for (int64_t i = 0; i < size; i++)
        state->y[i] /= norm;
    struct cg_stopping stopping = {.tolerance = newton_inner_tolerance(s, forcing, largest, norm),
                                   .check_factor = 1e-12,
                                   .max_iterations = MOST_ITERATIONS};
    struct cg_problem problem = {.a = state->system,
                                 .preconditioner = state->preconditioner,
                                 .b = state->y,
                                 .stopping = stopping};
    struct cg_outcome outcome;
    if (!cg_solve(&problem, 1, state->x, state->r, &outcome))
        return false;
    if (outcome.end == CG_INDEFINITE)
        return fail_for(s->ctx, MERCER_ERROR_NUMERICAL, BECAUSE(REASON_SOFTMAX_INDEFINITE));
    multiply_root(s, state->x, state->work);
    for (int64_t i = 0; i < size; i++) { /* the last residual left K R x in `images` */
        s->step[i] += norm * state->work[i];
        s->step_images[i] += norm * state->images[i];
    }
    return true;
}

static bool step(struct newton *s, double forcing) {
    const struct softmax_state *state = s->softmax;
    double trace = 0;
    double largest = 0;
    set_roots(s, &trace, &largest);
    double total = 0;
    for (int64_t i = 0; i < s->rows; i++)
        total += fabs(s->diagonal[i]) * (double)s->width;
    total = total_across(s->ctx, total);
    /* The ridge also stands for what L leaves of K, and must outweigh the core's rounding. */
    double remaining = total > 0 ? state->mean_remaining * trace / total : 0;
    double ridge = s->ridge + remaining + 1e-13 * trace;
    if (!softmax_core_factor(s, &state->basis, 1, 0, state->constant_core) ||
        !softmax_core_factor(s, &state->basis, state->basis.rank, ridge, state->core) ||
        !form_right_hand_side(s, trace) || !solve(s, forcing, largest))
        return false;
    add_hessian_product(s, s->slopes, 1, s->step_images, state->work);
    solve_with_core(s, 1, state->constant_core);
    double mean = 0;
    for (int64_t c = 0; c < s->width; c++)
        mean += state->core_solution[c] / (double)s->width;
    for (int64_t c = 0; c < s->width; c++)
        s->step_offsets[c] = mean - state->core_solution[c];
    return true;
}

const struct newton_loss softmax_loss = {.begin = begin, .evaluate = evaluate, .step = step};
