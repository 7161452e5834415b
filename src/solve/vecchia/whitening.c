#include "solve/vecchia/whitening.h"

#include "core/collective.h"
#include "core/memory/memory.h"
#include "core/progress.h"
#include "solve/residual.h"

#include <float.h>
#include <math.h>
#include <omp.h>
#include <string.h>

enum { RUN_ROWS = 64 };

/* A thread's work between two safe points, in cubes of a set's size. */
static const double ROUND_WORK = 2e9;

static void condition_row(const struct whitening *w, int64_t place, struct vecchia_row *row) {
    int64_t size = set_members(&w->group->sets, place, row->members);
    vecchia_row_assemble(row, w->source, size, w->pooled.noises);
    vecchia_row_solve(row, (double)(size + 4) * DBL_EPSILON);
}

static double *thread_sum(const struct whitening *w, enum whitening_sum which) {
    return w->sums + omp_get_thread_num() * w->starts[SUM_END] + w->starts[which];
}

/* For each column, a row of `sides`: the derivatives of one row's Z, and after those Z itself. */
static double *thread_products(const struct whitening *w) {
    return w->products + omp_get_thread_num() * w->width * w->sides;
}

static void add_products(const struct whitening *w, int64_t place) {
    int64_t sides = w->sides;
    int64_t q = w->q;
    const double *products = thread_products(w);
    double *basis = thread_sum(w, SUM_BASIS);
    double *own = thread_sum(w, SUM_OWN);
    double *targets = thread_sum(w, SUM_TARGETS);
    double weight = w->group->sampling_weights[place];
    for (int64_t k = 0; k < w->width; k++) {
        double z = products[k * sides + w->derivatives];
        w->whitened[place + k * w->rows] = sqrt(weight) * z;
        if (k < q) {
            add_multiple(w->width * sides, weight * z, products, basis + k * w->width * sides);
        } else {
            add_multiple(sides, weight * z, products + k * sides, own);
            add_multiple(q * sides, weight * z, products, targets + (k - q) * q * sides);
        }
    }
}

/* What the slopes of one member's columns add, where the row of G has this entry for it. */
static void add_column_slopes(const struct whitening *w, int64_t place, int64_t member,
                              double entry) {
    double *products = thread_products(w);
    int64_t noise = w->derivatives - 1;
    for (int64_t k = 0; k < w->width; k++)
        products[k * w->sides + noise] += entry * w->pooled.column_slopes[member * w->width + k];
    thread_sum(w, SUM_INFORMATION)[noise * w->sides + noise] +=
        w->group->sampling_weights[place] * entry * entry * w->pooled.slope_variances[member];
}

static void whiten_row_with_derivatives(const struct whitening *w, int64_t place,
                                        struct vecchia_row *row) {
    double weight = w->group->sampling_weights[place];
    vecchia_row_differentiate(row, w->request.noise, w->pooled.noise_shares);
    row->simd->gathered_product(row->size, row->members, w->pooled.columns, w->width, w->width,
                                row->derivatives, w->sides, thread_products(w));
    add_multiple(w->sides, weight, row->log_variance_slopes, thread_sum(w, SUM_LOG_VARIANCE));
    add_multiple(w->derivatives * w->sides, weight, row->information,
                 thread_sum(w, SUM_INFORMATION));
    if (w->pooled.column_slopes)
        for (int64_t i = 0; i < row->size; i++)
            add_column_slopes(w, place, row->members[i],
                              row->weights[i] * row->inverse_pivots[row->size - 1]);
    add_products(w, place);
}

static void whiten_row(const struct whitening *w, int64_t place, const struct vecchia_row *row) {
    for (int64_t k = 0; k < w->width; k++) {
        double sum = 0;
        for (int64_t i = 0; i < row->size; i++)
            sum += row->weights[i] * w->pooled.columns[row->members[i] * w->width + k];
        w->whitened[place + k * w->rows] =
            sqrt(w->group->sampling_weights[place]) * sum * row->inverse_pivots[row->size - 1];
    }
}

/* A repeat's contrast is noise alone, so its row of G has one entry. */
static void whiten_contrast(const struct whitening *w, int64_t place) {
    const struct pooled_rows *pooled = &w->pooled;
    double scale = 1 / sqrt(pooled->noises[place]);
    for (int64_t k = 0; k < w->width; k++)
        w->whitened[place + k * w->rows] = scale * pooled->columns[place * w->width + k];
    w->variances[place] = pooled->noises[place];
    if (!w->request.with_derivatives)
        return;
    double *products = thread_products(w);
    int64_t noise = w->derivatives - 1;
    double slope = w->request.noise * pooled->noise_shares[place] / pooled->noises[place];
    memset(products, 0, (size_t)(w->width * w->sides) * sizeof *products);
    for (int64_t k = 0; k < w->width; k++) {
        products[k * w->sides + w->derivatives] = w->whitened[place + k * w->rows];
        products[k * w->sides + noise] = -0.5 * slope * w->whitened[place + k * w->rows];
    }
    thread_sum(w, SUM_LOG_VARIANCE)[noise] += slope;
    thread_sum(w, SUM_INFORMATION)[noise * w->sides + noise] += 0.5 * slope * slope;
    if (pooled->column_slopes)
        add_column_slopes(w, place, place, scale);
    add_products(w, place);
}

/* Returns false where the row has no variance of its own left. */
static bool whiten_place(const struct whitening *w, int64_t place, double *amplification) {
    enum row_role role = w->group->sets.roles[place];
    if (role == ROW_REPEAT) {
        if (!isnormal(w->pooled.noises[place]))
            return false;
        whiten_contrast(w, place);
    } else if (role == ROW_CONDITIONED) {
        struct vecchia_row *row = &w->thread_rows[omp_get_thread_num()];
        condition_row(w, place, row);
        if (row->dropped >= 0)
            return false;
        w->variances[place] = row->variance;
        *amplification = fmax(*amplification, row->prior / row->variance);
        if (w->request.with_derivatives)
            whiten_row_with_derivatives(w, place, row);
        else
            whiten_row(w, place, row);
    }
    return true;
}

/* Each thread has the same rows every time, so the sums are reproducible. */
static void whiten_places(struct whitening *w, int64_t first, int64_t end) {
    double largest = w->amplification;
    int64_t failed = w->failed;
#pragma omp parallel for schedule(static, RUN_ROWS) reduction(max : largest) reduction(min : failed)
    for (int64_t place = first; place < end; place++)
        if (!whiten_place(w, place, &largest))
            failed = min64(failed, w->group->sets.rows[place]);
    w->amplification = largest;
    w->failed = failed;
}

/* Collective. 0 for a row of -1. */
static int64_t line_of_row(context *ctx, const struct dataset *data, int64_t row) {
    int64_t line = 0;
    if (layout_owns(&data->layout, row))
        line = data->lines ? data->lines[row - data->layout.first] : row + 1;
    return count_across(ctx, line);
}

/* Why a set failed, as the rank that has it finds. */
struct set_failure {
    int64_t row, twin; /* the second is -1 if there is none */
    double largest, least_noise;
    bool overflows;
};

static struct set_failure examine_set(const struct whitening *w, int64_t place) {
    const int64_t *rows = w->group->sets.rows;
    const double *noises = w->pooled.noises;
    struct vecchia_row *row = w->thread_rows;
    condition_row(w, place, row);
    int64_t at = row->dropped;
    vecchia_row_assemble(row, w->source, row->size, NULL);
    struct set_failure failure = {
        .row = rows[row->members[at]], .twin = -1, .least_noise = noises[row->members[at]]};
    for (int64_t i = 0; i <= at; i++) {
        double own = vecchia_row_covariance(row, i, i);
        double shared = vecchia_row_covariance(row, at, i);
        failure.largest = fmax(failure.largest, own);
        failure.overflows |= !isfinite(own + shared + noises[row->members[i]]);
        if (i < at && own == shared && own == vecchia_row_covariance(row, at, at))
            failure.twin = rows[row->members[i]];
    }
    return failure;
}

static struct set_failure examine_repeat(const struct whitening *w, int64_t place) {
    const int64_t *rows = w->group->sets.rows;
    struct vecchia_row *row = w->thread_rows;
    row->members[0] = place;
    vecchia_row_assemble(row, w->source, 1, NULL);
    return (struct set_failure){.row = rows[place],
                                .twin = rows[repeats_first_place(&w->group->repeats, place)],
                                .largest = vecchia_row_covariance(row, 0, 0),
                                .overflows = !isfinite(w->pooled.noises[place])};
}

static bool refuse(const struct whitening *w) {
    context *ctx = w->pool.ctx;
    const struct conditioning_sets *sets = &w->group->sets;
    struct set_failure failure = {0};
    for (int64_t place = 0; place < w->rows; place++) {
        if (sets->rows[place] != w->failed)
            continue;
        if (sets->roles[place] == ROW_REPEAT)
            failure = examine_repeat(w, place);
        else
            failure = examine_set(w, place);
    }
    overlay_across(ctx, &failure, sizeof failure);
    if (failure.overflows)
        return fail_for(ctx, MERCER_ERROR_NUMERICAL, BECAUSE(REASON_KERNEL_OVERFLOWS));
    struct breakdown breakdown = {.repeated = failure.twin >= 0,
                                  .may_be_indefinite = kernel_may_be_indefinite(w->request.kernel),
                                  .smallest_shift = failure.least_noise,
                                  .largest = failure.largest};
    breakdown.line = line_of_row(ctx, w->group->data, max64(failure.row, failure.twin));
    breakdown.earlier_line = line_of_row(ctx, w->group->data, min64(failure.row, failure.twin));
    return refuse_breakdown(ctx, breakdown);
}

static bool whiten_in_rounds(struct whitening *w) {
    context *ctx = w->pool.ctx;
    const struct vecchia_group *group = w->group;
    double work = group->conditioned / ctx->ranks * pow((double)padded(group->sets.largest), 3);
    int64_t rounds = (int64_t)largest_across(ctx, 1 + work / ROUND_WORK / omp_get_max_threads());
    for (int64_t round = 0; round < rounds; round++) {
        whiten_places(w, w->rows * round / rounds, w->rows * (round + 1) / rounds);
        if (!progress_step(ctx, "conditioning on neighbours", (double)(round + 1) / (double)rounds))
            return false;
    }
    w->failed = first_across(ctx, w->failed);
    w->amplification = largest_across(ctx, w->amplification);
    if (w->failed != INT64_MAX)
        return refuse(w);
    return true;
}

static void lay_out_sums(struct whitening *w) {
    int64_t entries[SUM_END] = {[SUM_LOG_VARIANCE] = 1,
                                [SUM_OWN] = 1,
                                [SUM_INFORMATION] = w->derivatives,
                                [SUM_BASIS] = w->q * w->width,
                                [SUM_TARGETS] = (w->width - w->q) * w->q};
    for (enum whitening_sum s = 0; s < SUM_END; s++)
        w->starts[s + 1] = w->starts[s] + entries[s] * w->sides;
}

bool vecchia_whiten(const struct vecchia_group *group, struct whitening_request request,
                    struct whitening *w) {
    *w = (struct whitening){.pool = {.ctx = group->pool.ctx},
                            .group = group,
                            .request = request,
                            .rows = group->sets.count,
                            .q = group->q,
                            .width = group->width,
                            .failed = INT64_MAX,
                            .derivatives = request.count + 1,
                            .sides = vecchia_row_sides(request.count)};
    struct pool *pool = &w->pool;
    int64_t threads = omp_get_max_threads();
    int64_t largest = group->sets.largest;
    double bytes = vecchia_rows_bytes(request.kernel, group->points.width, largest, request.count);
    if (!memory_require_for(pool->ctx, bytes, BECAUSE(REASON_MEMORY_NEIGHBORS)))
        return false;
    if (request.with_derivatives)
        lay_out_sums(w);
    w->thread_rows = vecchia_rows_create(pool, request.kernel, &group->points, max64(largest, 1),
                                         request.count, request.parameters);
    w->sums = NEW(pool, threads * w->starts[SUM_END], double);
    w->products = NEW(pool, threads * w->width * w->sides, double);
    w->whitened = NEW(pool, w->rows * w->width, double);
    w->variances = NEW(pool, w->rows, double);
    w->source = block_source_create(pool, request.kernel, &group->points);
    return vecchia_pool_rows(pool, group, request.noise, request.with_derivatives, &w->pooled) &&
           whiten_in_rounds(w);
}
