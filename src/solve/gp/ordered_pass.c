#include "solve/gp/ordered_pass.h"

#include "core/collective.h"
#include "core/memory/memory.h"
#include "core/progress.h"

#include <float.h>
#include <math.h>
#include <omp.h>
#include <string.h>

enum { RUN_ROWS = 64 };

/* A thread's work between two safe points, in cubes of a set's size. */
static const double ROUND_WORK = 2e9;

static void condition_row(const struct likelihood_pass *p, int64_t place, struct conditional *c) {
    int64_t size = group_members(&p->o->sets, place, c->members);
    conditional_assemble(c, &p->packed, size, p->pooled.noises);
    conditional_solve(c, (double)(size + 4) * DBL_EPSILON);
}

static double *thread_sum(const struct likelihood_pass *p, enum sum which) {
    return p->sums + omp_get_thread_num() * p->starts[SUM_END] + p->starts[which];
}

/* For each column, a row of `sides`: the changes of one row's Z, and after those Z itself. */
static double *thread_products(const struct likelihood_pass *p) {
    return p->products + omp_get_thread_num() * p->width * p->sides;
}

static void add_products(const struct likelihood_pass *p, int64_t place) {
    int64_t sides = p->sides;
    int64_t q = p->q;
    const double *products = thread_products(p);
    double *basis = thread_sum(p, SUM_BASIS);
    double *own = thread_sum(p, SUM_OWN);
    double *targets = thread_sum(p, SUM_TARGETS);
    double emphasis = p->o->emphases[place];
    for (int64_t k = 0; k < p->width; k++) {
        double z = emphasis * products[k * sides + p->order];
        p->whitened[place + k * p->rows] = sqrt(emphasis) * products[k * sides + p->order];
        if (k < q) {
            add_multiple(p->width * sides, z, products, basis + k * p->width * sides);
            continue;
        }
        add_multiple(sides, z, products + k * sides, own);
        add_multiple(q * sides, z, products, targets + (k - q) * q * sides);
    }
}

/* What the drift of one member adds, where the row of the factor has this entry for it. */
static void add_drift(const struct likelihood_pass *p, int64_t place, int64_t member,
                      double entry) {
    double *products = thread_products(p);
    int64_t noise = p->order - 1;
    for (int64_t k = 0; k < p->width; k++)
        products[k * p->sides + noise] += entry * p->pooled.drifts[member * p->width + k];
    thread_sum(p, SUM_INFORMATION)[noise * p->sides + noise] +=
        p->o->emphases[place] * entry * entry * p->pooled.drift_variances[member];
}

static void add_changes(const struct likelihood_pass *p, int64_t place, struct conditional *c) {
    int64_t size = c->block.size;
    double emphasis = p->o->emphases[place];
    conditional_differentiate(c, p->noise, p->pooled.shares);
    p->packed.kernel->simd->gathered_product(size, c->members, p->pooled.columns, p->width,
                                             p->width, c->changes, p->sides, thread_products(p));
    add_multiple(p->sides, emphasis, c->growth, thread_sum(p, SUM_GROWTH));
    add_multiple(p->order * p->sides, emphasis, c->information, thread_sum(p, SUM_INFORMATION));
    if (p->pooled.drifts)
        for (int64_t i = 0; i < size; i++)
            add_drift(p, place, c->members[i], c->row[i] * c->scales[size - 1]);
    add_products(p, place);
}

static void whiten_row(const struct likelihood_pass *p, int64_t place,
                       const struct conditional *c) {
    for (int64_t k = 0; k < p->width; k++) {
        double sum = 0;
        for (int64_t i = 0; i < c->block.size; i++)
            sum += c->row[i] * p->pooled.columns[c->members[i] * p->width + k];
        p->whitened[place + k * p->rows] =
            sqrt(p->o->emphases[place]) * sum * c->scales[c->block.size - 1];
    }
}

/* A repeat's contrast is noise alone, so its row of the factor has one entry. */
static void whiten_contrast(const struct likelihood_pass *p, int64_t place) {
    const struct pooled_rows *pooled = &p->pooled;
    double scale = 1 / sqrt(pooled->noises[place]);
    for (int64_t k = 0; k < p->width; k++)
        p->whitened[place + k * p->rows] = scale * pooled->columns[place * p->width + k];
    p->variances[place] = pooled->noises[place];
    if (!p->sloped)
        return;
    double *products = thread_products(p);
    int64_t noise = p->order - 1;
    double growth = p->noise * pooled->shares[place] / pooled->noises[place];
    memset(products, 0, (size_t)(p->width * p->sides) * sizeof *products);
    for (int64_t k = 0; k < p->width; k++) {
        products[k * p->sides + p->order] = p->whitened[place + k * p->rows];
        products[k * p->sides + noise] = -0.5 * growth * p->whitened[place + k * p->rows];
    }
    thread_sum(p, SUM_GROWTH)[noise] += growth;
    thread_sum(p, SUM_INFORMATION)[noise * p->sides + noise] += 0.5 * growth * growth;
    if (pooled->drifts)
        add_drift(p, place, place, scale);
    add_products(p, place);
}

/* Each thread has the same rows every time, so the sums are reproducible. */
static void sweep_rows(struct likelihood_pass *p, int64_t first, int64_t end) {
    const struct conditioning_sets *sets = &p->o->sets;
    double amplification = p->amplification;
    int64_t failed = p->failed;
#pragma omp parallel for schedule(static, RUN_ROWS) reduction(max                                  \
                                                              : amplification) reduction(min       \
                                                                                         : failed)
    for (int64_t place = first; place < end; place++) {
        struct conditional *c = &p->conditionals[omp_get_thread_num()];
        if (sets->parts[place] == ROW_REPEAT) {
            if (isnormal(p->pooled.noises[place]))
                whiten_contrast(p, place);
            else
                failed = min64(failed, sets->rows[place]);
        }
        if (sets->parts[place] != ROW_CONDITIONED)
            continue;
        condition_row(p, place, c);
        if (c->dropped >= 0) {
            failed = min64(failed, sets->rows[place]);
            continue;
        }
        p->variances[place] = c->variance;
        amplification = fmax(amplification, c->prior / c->variance);
        if (p->sloped)
            add_changes(p, place, c);
        else
            whiten_row(p, place, c);
    }
    p->amplification = amplification;
    p->failed = failed;
}

static int64_t line_of_row(context *ctx, const struct dataset *data, int64_t row) {
    bool own = layout_owns(&data->layout, row);
    return count_across(ctx, !own          ? 0
                             : data->lines ? data->lines[row - data->layout.first]
                                           : row + 1);
}

/* Why a set failed, as the rank that has it finds. */
struct set_failure {
    int64_t row, twin; /* the second is -1 if there is none */
    double largest, least_noise;
    bool overflows;
};

static struct set_failure examine(const struct likelihood_pass *p, int64_t place) {
    struct conditional *c = p->conditionals;
    condition_row(p, place, c);
    int64_t at = c->dropped;
    int64_t stride = c->block.stride;
    const double *k = block_values(&c->block);
    conditional_assemble(c, &p->packed, c->block.size, NULL);
    struct set_failure fault = {p->o->sets.rows[c->members[at]], -1,
                                .least_noise = p->pooled.noises[c->members[at]]};
    for (int64_t i = 0; i <= at; i++) {
        double own = k[i * (stride + 1)];
        fault.largest = fmax(fault.largest, own);
        fault.overflows |= !isfinite(own + k[at + i * stride] + p->pooled.noises[c->members[i]]);
        if (i < at && own == k[at + i * stride] && own == k[at * (stride + 1)])
            fault.twin = p->o->sets.rows[c->members[i]];
    }
    return fault;
}

static struct set_failure examine_repeat(const struct likelihood_pass *p, int64_t place) {
    struct conditional *c = p->conditionals;
    c->members[0] = place;
    conditional_assemble(c, &p->packed, 1, NULL);
    return (struct set_failure){.row = p->o->sets.rows[place],
                                .twin = p->o->sets.rows[repeats_first_place(&p->o->repeats, place)],
                                .largest = block_values(&c->block)[0],
                                .overflows = !isfinite(p->pooled.noises[place])};
}

static enum reason_code cause_of(const struct likelihood_pass *p, const struct set_failure *fault) {
    if (fault->overflows)
        return REASON_KERNEL_OVERFLOWS;
    if (fault->twin >= 0)
        return REASON_REPEATED_ROWS;
    return kernel_may_be_indefinite(p->packed.kernel) ? REASON_NO_MERCER_KERNEL
                                                      : REASON_DEPENDENT_ROW;
}

static bool refuse(const struct likelihood_pass *p) {
    context *ctx = p->ctx;
    struct set_failure fault = {0};
    for (int64_t place = 0; place < p->rows; place++) {
        if (p->o->sets.rows[place] != p->failed)
            continue;
        bool repeat = p->o->sets.parts[place] == ROW_REPEAT;
        fault = repeat ? examine_repeat(p, place) : examine(p, place);
    }
    overlay_across(ctx, &fault, sizeof fault);
    double enough = fmax(1e-8 * fault.largest, 10 * fault.least_noise);
    struct reason reason = {.code = cause_of(p, &fault),
                            .value = pow(10, ceil(log10(enough > 0 ? enough : 1e-8) - 1e-9))};
    reason.lines[0] = line_of_row(ctx, p->o->data, max64(fault.row, fault.twin));
    reason.lines[1] = line_of_row(ctx, p->o->data, min64(fault.row, fault.twin));
    return fail_for(ctx, MERCER_ERROR_NUMERICAL, reason);
}

static bool sweep(struct likelihood_pass *p) {
    context *ctx = p->ctx;
    double work = p->o->terms / ctx->ranks * pow((double)padded(p->o->sets.largest), 3);
    int64_t rounds = (int64_t)largest_across(ctx, 1 + work / ROUND_WORK / omp_get_max_threads());
    bool ok = true;
    for (int64_t round = 0; ok && round < rounds; round++) {
        sweep_rows(p, p->rows * round / rounds, p->rows * (round + 1) / rounds);
        ok = progress_step(ctx, "conditioning on neighbours", (double)(round + 1) / (double)rounds);
    }
    p->failed = first_across(ctx, p->failed);
    p->amplification = largest_across(ctx, p->amplification);
    return ok && (p->failed == INT64_MAX || refuse(p));
}

static bool pass_open(struct likelihood_pass *p, const struct ordered *o,
                      const struct kernel *kernel, double noise, int64_t count,
                      double *const *parameters) {
    struct pool *pool = &p->pool;
    int64_t q = o->process.system.basis_count;
    int64_t threads = omp_get_max_threads();
    p->ctx = pool->ctx = o->pool.ctx;
    p->o = o;
    p->rows = o->sets.count;
    p->q = q;
    p->width = q + o->group->count;
    p->order = count + 1;
    p->noise = noise;
    p->failed = INT64_MAX;
    if (!memory_require_for(p->ctx,
                            conditionals_bytes(kernel, o->points.width, o->sets.largest, count),
                            BECAUSE(REASON_MEMORY_NEIGHBORS)))
        return false;
    p->conditionals =
        conditionals_create(pool, kernel, &o->points, max64(o->sets.largest, 1), count, parameters);
    p->sides = p->conditionals ? p->conditionals->sides : 0;
    int64_t entries[SUM_END] = {1, 1, p->order, q * p->width, o->group->count * q};
    for (enum sum s = 0; s < SUM_END; s++)
        p->starts[s + 1] = p->starts[s] + (p->sloped ? entries[s] * p->sides : 0);
    p->sums = NEW(pool, threads * p->starts[SUM_END], double);
    p->products = NEW(pool, threads * p->width * p->sides, double);
    p->whitened = NEW(pool, p->rows * p->width, double);
    p->variances = NEW(pool, p->rows, double);
    kernel_pack(pool, kernel, &o->points, POINTS_DENSE, &p->packed);
    return ordered_pool_rows(pool, o, noise, p->sloped, &p->pooled);
}

bool ordered_pass(const struct ordered *o, const struct kernel *kernel, double noise, bool sloped,
                  int64_t count, double *const *parameters, struct likelihood_pass *p) {
    *p = (struct likelihood_pass){.sloped = sloped};
    return pass_open(p, o, kernel, noise, sloped ? count : 0, parameters) && sweep(p);
}
