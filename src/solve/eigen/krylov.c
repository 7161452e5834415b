/* Block Lanczos. The basis V has orthonormal columns, and A V = V T + Q R E^T, where Q is the next
 * block and E picks the latest. An eigenpair (value, y) of T gives the Ritz pair (value, V y),
 * whose residual is |R E^T y|. A full basis restarts from its leading Ritz vectors. */
#include "solve/eigen/krylov.h"

#include "core/collective.h"
#include "core/memory/memory.h"
#include "core/progress.h"
#include "core/random.h"
#include "operator/cost.h"
#include "solve/eigen/krylov_resume.h"

#include <float.h>
#include <math.h>
#include <string.h>

enum { LARGEST_BASIS = 16384, ROTATED_ROWS = 512, MOST_PASSES = 8, USUAL_STEPS = 40 };

/* Of the memory that the basis leaves. */
static const double STORED_SHARE = 0.95;

struct lanczos {
    context *ctx;
    struct linear_operator *op;
    const struct krylov_request *request;
    struct krylov_result *result;
    int64_t n, rows; /* in all, and on this rank */
    int64_t block, capacity;
    int64_t size, latest, next; /* the columns of V, of its latest block, and of Q */
    int64_t draws;
    double *basis;                      /* V, then Q */
    double *remainder;                  /* Q R */
    double *projected;                  /* T's lower triangle, with stride `capacity` */
    double *coupling;                   /* R */
    double *ritz_values, *ritz_vectors; /* of T, descending */
    double *scratch;
    struct krylov_resume resume;
};

/* Narrow blocks need the fewest products, and wide ones suit the BLAS. */
static int64_t krylov_block(int64_t n, int64_t count) {
    if (count <= 64)
        return min64(n, 8);
    return min64(n, min64(8 * (1 + count / 32), 64));
}

/* The basis either leaves room for one more block, or may grow into the whole space. */
static int64_t fit_capacity(int64_t n, int64_t block, int64_t capacity) {
    return capacity + block > n ? n : capacity;
}

static int64_t least_capacity(int64_t n, int64_t count, int64_t block) {
    return fit_capacity(n, block, count + max64(count / 2, 4 * block));
}

static int64_t scratch_size(int64_t block, int64_t capacity) {
    return (capacity + block) * max64(block, ROTATED_ROWS);
}

static double basis_bytes(struct placement place, int64_t n, int64_t block, int64_t capacity) {
    double rows = (double)grid_share(place, n);
    double sides = grid_sides(place, n);
    return 8 * (rows * (double)(capacity + 3 * block) + 2 * sides * (double)block +
                4 * (double)capacity * (double)capacity + (double)scratch_size(block, capacity));
}

/* A long basis saves products. Short of memory, it gets a third, and K's tiles the rest. */
static int64_t choose_capacity(struct placement place, int64_t n, int64_t count, int64_t block,
                               double available) {
    int64_t least = least_capacity(n, count, block);
    int64_t capacity = min64(LARGEST_BASIS, 3 * count + max64(16 * block, 160));
    while (capacity > least &&
           basis_bytes(place, n, block, fit_capacity(n, block, capacity)) > available / 3)
        capacity -= block;
    return max64(least, fit_capacity(n, block, capacity));
}

struct estimate krylov_estimate(struct operator_traits traits, struct placement place,
                                int64_t count, double available) {
    int64_t n = traits.order;
    int64_t block = krylov_block(n, count);
    int64_t capacity = choose_capacity(place, n, count, block, available);
    double basis = basis_bytes(place, n, block, capacity);
    double room = STORED_SHARE * (available - basis);
    struct estimate estimate = product_estimate(&traits, place, DOUBLE, room, USUAL_STEPS, block);
    estimate.bytes += basis;
    estimate.saved = (double)n * (double)(capacity + block) * sizeof(double);
    estimate.short_of_memory = false;
    estimate.assumes = "40 iterations";
    return estimate;
}

double krylov_usual_steps(int64_t n, int64_t count) {
    return USUAL_STEPS + 4 * (double)count / (double)krylov_block(n, count);
}

double krylov_step_cost(const struct operator_traits *traits, int64_t count) {
    int64_t block = krylov_block(traits->order, count);
    double basis = 3 * (double)count + 20 * (double)block;
    double orthogonalising = (double)traits->order * basis * (12 * (double)block + 100);
    return 2 * product_usual_cost(traits, block) + orthogonalising;
}

/* The error of one product with a unit vector. */
static double product_rounding(const struct lanczos *l) {
    return DBL_EPSILON * fmax(16, sqrt((double)l->n)) *
           (l->result->norm + operator_cancelled(l->op));
}

static void draw_column(struct lanczos *l, double *column) {
    uint64_t stream = random_bits(random_stream(l->ctx->seed, "krylov"), l->draws++);
    for (int64_t i = 0; i < l->rows; i++)
        column[i] = random_uniform(stream, operator_layout(l->op)->first + i) - 0.5;
}

/* Takes from `w` its part along some columns, and leaves the coefficients in the scratch. */
static void project_out(const struct lanczos *l, const double *along, int64_t count, double *w,
                        int64_t width) {
    if (count == 0)
        return;
    inner_products(l->ctx, l->rows, count, along, width, w, l->scratch);
    dense_multiply("NN", l->rows, width, count, -1, along, l->rows, l->scratch, count, 1, w,
                   l->rows);
}

/* Makes Q's columns orthonormal among themselves, and returns the smallest norm that one had left.
 * One with no more than `negligible` is drawn afresh, so an invariant subspace is no dead end. */
static double normalise_block(struct lanczos *l, double negligible) {
    double *q = l->basis + l->size * l->rows;
    double smallest = INFINITY;
    for (int64_t j = 0; j < l->next; j++) {
        double *column = q + j * l->rows;
        double norm = 0;
        project_out(l, q, j, column, 1);
        column_norms(l->ctx, l->rows, 1, column, &norm);
        smallest = fmin(smallest, norm);
        if (norm <= negligible) {
            draw_column(l, column);
            column_norms(l->ctx, l->rows, 1, column, &norm);
        }
        for (int64_t i = 0; i < l->rows; i++)
            column[i] /= norm;
    }
    return smallest;
}

/* Gram-Schmidt is exact to rounding once a pass removes little, so it is repeated until then. */
static void orthonormalise(struct lanczos *l) {
    normalise_block(l, DBL_EPSILON * (l->result->norm + operator_cancelled(l->op)));
    for (int pass = 0; pass < MOST_PASSES; pass++) {
        project_out(l, l->basis, l->size, l->basis + l->size * l->rows, l->next);
        if (normalise_block(l, 1e-10) > 0.7)
            return;
    }
}

/* Takes Q into the basis, and makes the next Q from its product with A. */
static bool extend(struct lanczos *l) {
    int64_t first = l->size;
    if (!operator_apply(l->op, EXACT, l->next, l->basis + first * l->rows, l->remainder))
        return false;
    l->result->iterations++;
    l->latest = l->next;
    l->size += l->latest;
    l->next = min64(l->latest, l->n - l->size);
    project_out(l, l->basis, l->size, l->remainder, l->latest);
    for (int64_t j = 0; j < l->latest; j++)
        for (int64_t i = 0; i <= first + j; i++) {
            double entry = l->scratch[i + j * l->size];
            l->projected[first + j + i * l->capacity] = entry;
            l->result->norm = fmax(l->result->norm, fabs(entry));
        }
    double *q = l->basis + l->size * l->rows;
    memcpy(q, l->remainder, (size_t)(l->next * l->rows) * sizeof *q);
    orthonormalise(l);
    inner_products(l->ctx, l->rows, l->next, q, l->latest, l->remainder, l->coupling);
    return true;
}

/* The sign puts the wanted end first. */
static bool find_ritz_pairs(struct lanczos *l) {
    int64_t size = l->size;
    double sign = l->request->smallest ? 1 : -1;
    for (int64_t j = 0; j < size; j++)
        for (int64_t i = j; i < size; i++)
            l->ritz_vectors[i + j * size] = sign * l->projected[i + j * l->capacity];
    if (!shared_eigen(l->ctx, size, l->ritz_vectors, l->ritz_values))
        return false;
    for (int64_t j = 0; j < size; j++) {
        l->ritz_values[j] = sign * l->ritz_values[j] + 0.0; /* never -0 */
        l->result->norm = fmax(l->result->norm, fabs(l->ritz_values[j]));
    }
    double last = l->ritz_values[size - 1];
    l->result->innermost = sign * fmax(sign * last, sign * l->result->innermost);
    return true;
}

static double allowed_residual(const struct lanczos *l, double value) {
    return fmax(l->request->tolerance * fmax(fabs(value), l->request->least_scale),
                product_rounding(l));
}

/* The largest ratio of a wanted pair's residual to what is allowed. */
static double worst_excess(const struct lanczos *l) {
    if (l->next == 0) /* the basis is the whole space */
        return 0;
    double worst = 0;
    for (int64_t j = 0; j < l->request->count; j++) {
        const double *tail = l->ritz_vectors + (j + 1) * l->size - l->latest;
        dense_multiply("NN", l->next, 1, l->latest, 1, l->coupling, l->next, tail, l->latest, 0,
                       l->scratch, l->next);
        double residual = 0;
        for (int64_t i = 0; i < l->next; i++)
            residual = hypot(residual, l->scratch[i]);
        if (residual > 0)
            worst = fmax(worst, residual / allowed_residual(l, l->ritz_values[j]));
    }
    return largest_across(l->ctx, worst);
}

/* Shrinks V to its first `kept` Ritz vectors, in place. */
static void restart(struct lanczos *l, int64_t kept) {
    for (int64_t first = 0; first < l->rows; first += ROTATED_ROWS) {
        int64_t count = min64(ROTATED_ROWS, l->rows - first);
        dense_multiply("NN", count, kept, l->size, 1, l->basis + first, l->rows, l->ritz_vectors,
                       l->size, 0, l->scratch, count);
        for (int64_t j = 0; j < kept; j++)
            memcpy(l->basis + first + j * l->rows, l->scratch + j * count,
                   (size_t)count * sizeof(double));
    }
    memmove(l->basis + kept * l->rows, l->basis + l->size * l->rows,
            (size_t)(l->next * l->rows) * sizeof(double));
    for (int64_t j = 0; j < kept; j++)
        for (int64_t i = j; i < kept; i++)
            l->projected[i + j * l->capacity] = i == j ? l->ritz_values[j] : 0;
    l->size = kept;
}

static struct krylov_state state_of(const struct lanczos *l) {
    return (struct krylov_state){.size = l->size,
                                 .next = l->next,
                                 .draws = l->draws,
                                 .capacity = l->capacity,
                                 .basis = l->basis,
                                 .projected = l->projected};
}

static bool iterate(struct lanczos *l) {
    const struct krylov_request *request = l->request;
    struct operator_traits traits = operator_traits(l->op);
    double step_cost = product_usual_cost(&traits, l->block);
    /* T is decomposed once the products since the last time have cost `check_cost` size^3. */
    double unchecked = 0;
    double check_cost = 100;
    double done = 0;
    for (;;) {
        krylov_resume_offer(&l->resume, state_of(l));
        if (!progress_step(l->ctx, KRYLOV_PHASE, done) || !extend(l))
            return false;
        unchecked += step_cost;
        bool full = l->next == 0 || l->size + l->next > l->capacity;
        bool last = l->result->iterations >= request->max_iterations;
        bool due = full || last || unchecked >= check_cost * pow((double)l->size, 3);
        if (l->size < request->count || !due)
            continue;
        unchecked = 0;
        if (!find_ritz_pairs(l))
            return false;
        double excess = worst_excess(l);
        l->result->converged = excess <= 0.5;
        if (l->result->converged || last)
            return true;
        check_cost = excess > 1e4 ? 1000 : 100;
        done = fmax(done, 1 - log(2 * excess) / log(2 / fmin(request->tolerance, 0.1)));
        if (full)
            restart(l, request->count + (l->capacity - request->count - l->block) / 3);
    }
}

/* A block of b vectors can find b copies of an eigenvalue, and no more. So b close values ahead of
 * the last one wanted may hide others. */
static bool may_hide_copies(const struct lanczos *l) {
    const double *values = l->ritz_values;
    int64_t count = l->request->count;
    if (l->size == l->n)
        return false;
    for (int64_t j = 0; j + l->block < count; j++) {
        double allowed = allowed_residual(l, values[j]);
        bool fills_block = fabs(values[j] - values[j + l->block - 1]) <= 1000 * allowed;
        bool ahead_of_last = fabs(values[j] - values[count - 1]) > allowed;
        bool matters = fabs(values[j]) > 1000 * allowed || values[count - 1] < -1000 * allowed;
        if (fills_block && ahead_of_last && matters)
            return true;
    }
    return false;
}

static bool plan_memory(struct lanczos *l) {
    struct placement place = operator_placement(l->op);
    int64_t count = l->request->count;
    int64_t least = least_capacity(l->n, count, l->block);
    if (least > LARGEST_BASIS)
        return fail_for(l->ctx, MERCER_ERROR_RESOURCE,
                        BECAUSE(REASON_TOO_MANY_PAIRS, .count = count));
    if (!memory_require(l->ctx, basis_bytes(place, l->n, l->block, least), "the Krylov basis",
                        "ask for fewer components, or use more nodes"))
        return false;
    double available = memory_available(l->ctx);
    l->capacity = choose_capacity(place, l->n, count, l->block, available);
    double room = available - basis_bytes(place, l->n, l->block, l->capacity);
    return operator_store(l->op, DOUBLE, STORED_SHARE * room);
}

static bool allocate(struct pool *pool, struct lanczos *l) {
    l->basis = NEW(pool, (l->capacity + l->block) * l->rows, double);
    l->remainder = NEW(pool, l->block * l->rows, double);
    l->projected = NEW(pool, l->capacity * l->capacity, double);
    l->coupling = NEW(pool, l->block * l->block, double);
    l->ritz_values = NEW(pool, l->capacity, double);
    l->ritz_vectors = NEW(pool, l->capacity * l->capacity, double);
    l->scratch = NEW(pool, scratch_size(l->block, l->capacity), double);
    return agree(l->ctx);
}

/* From a saved basis, or else from a random block: orthonormalise() draws in place of the zeros. */
static bool start(struct lanczos *l) {
    struct krylov_state state = state_of(l);
    if (!krylov_resume_recall(&l->resume, &state))
        return false;
    l->size = state.size;
    l->next = state.next;
    l->draws = state.draws;
    if (l->size == 0)
        orthonormalise(l);
    return true;
}

static bool solve_with_block(struct lanczos *l, bool *needs_wider_block) {
    struct pool pool = {.ctx = l->ctx};
    int64_t count = l->request->count;
    l->size = 0;
    l->next = l->block;
    bool ok = plan_memory(l) && allocate(&pool, l) && start(l) && iterate(l);
    if (ok) {
        memcpy(l->result->values, l->ritz_values, (size_t)count * sizeof(double));
        dense_multiply("NN", l->rows, count, l->size, 1, l->basis, l->rows, l->ritz_vectors,
                       l->size, 0, l->result->vectors, l->rows);
        *needs_wider_block = any_across(l->ctx, l->result->converged && may_hide_copies(l));
    }
    pool_release(&pool);
    return ok;
}

bool krylov_solve(struct linear_operator *op, const struct krylov_request *request,
                  struct krylov_result *result) {
    const struct layout *layout = operator_layout(op);
    struct lanczos l = {.ctx = operator_context(op),
                        .op = op,
                        .request = request,
                        .result = result,
                        .n = layout->total,
                        .rows = layout->count,
                        .block = krylov_block(layout->total, request->count)};
    result->norm = 0;
    result->innermost = NAN;
    result->iterations = 0;
    enum phase outer = phase_enter(l.ctx, PHASE_SOLVE);
    bool ok = true;
    bool needs_wider_block = true;
    while (ok && needs_wider_block) {
        ok = krylov_resume_begin(op, request, l.block, result, &l.resume);
        needs_wider_block = l.resume.needs_wider_block;
        if (ok && !l.resume.finished)
            ok = solve_with_block(&l, &needs_wider_block);
        krylov_resume_end(&l.resume, ok, needs_wider_block);
        l.block = min64(4 * l.block, request->count);
    }
    phase_leave(l.ctx, outer);
    return ok;
}
