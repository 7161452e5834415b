#include "solve/vecchia/prepared.h"

#include "core/collective.h"
#include "core/memory/memory.h"
#include "core/random.h"
#include "solve/vecchia/estimate.h"

#include <math.h>
#include <string.h>

/* A sample of the likelihood favours the rows that few others can stand in for: about so many for
 * each direction of the mean, and the first in the order, which alone tell of long distances. */
static const double ROWS_TO_A_DIRECTION = 64;
static const double FIRST_ROWS = 1024;

/* Arrays over the data's layout, on their way to the places. */
struct row_arrays {
    struct pool pool;
    double *noise;   /* each row's own, or NOISE_ABSENT */
    double *columns; /* column-major */
    int64_t *firsts; /* of repeats_find() */
    double *leverages, *sampling_weights;
    enum row_role *roles;
};

void vecchia_group_release(struct vecchia_group *v) {
    process_release(&v->process);
    pool_release(&v->pool);
    pool_release(&v->set_pool);
    *v = (struct vecchia_group){0};
}

/* Fills the columns with Q, and with y less its part along Q. */
static bool take_out_mean(struct vecchia_group *v, double *columns) {
    context *ctx = v->pool.ctx;
    int64_t rows = v->data->layout.count;
    int64_t q = v->q;
    int64_t targets = v->targets->count;
    double *rest = columns + rows * q;
    memcpy(columns, v->process.system.basis, (size_t)(rows * q) * sizeof *columns);
    memcpy(rest, v->targets->values, (size_t)(rows * targets) * sizeof *columns);
    v->log_determinant = 0;
    if (!process_orthonormalise(&v->process, rows, columns, v->inverse_r, &v->log_determinant))
        return false;
    if (q > 0) {
        inner_products(ctx, rows, q, columns, targets, rest, v->projections);
        dense_multiply("NN", rows, targets, q, -1, columns, rows, v->projections, q, 1, rest, rows);
    }
    double squares = 0;
    for (int64_t t = 0; t < targets; t++)
        for (int64_t i = 0; i < rows; i++) {
            double own = row_own_noise(v->data, i);
            double importance = v->targets->weights[i] * row_importance(own, v->usual_noise);
            squares += importance * rest[i + t * rows] * rest[i + t * rows];
        }
    v->residual_squares = total_across(ctx, squares);
    return true;
}

/* Adds each row's leverage to that of the first row at its point. */
static bool find_leverages(const struct vecchia_group *v, const struct row_arrays *arrays) {
    struct pool pool = {.ctx = v->pool.ctx};
    const struct layout *layout = &v->data->layout;
    double *own = NEW(&pool, layout->count, double);
    struct route route;
    bool ok = route_create(&pool, layout, layout->count, arrays->firsts, &route);
    for (int64_t k = 0; ok && k < v->q; k++) {
        const double *column = arrays->columns + k * layout->count;
        for (int64_t i = 0; i < layout->count; i++)
            own[i] += column[i] * column[i];
    }
    ok = ok && route_add_back(&route, 1, own, arrays->leverages);
    pool_release(&pool);
    return ok;
}

/* A row that is drawn counts once over its chance. Repeats cost little, and all count. */
static void draw_rows(struct vecchia_group *v, double share, const struct row_arrays *arrays) {
    context *ctx = v->pool.ctx;
    const struct layout *layout = &v->data->layout;
    uint64_t stream = random_stream(ctx->seed, "likelihood sample");
    uint64_t order = conditioning_order(ctx->seed);
    double points = v->process.rows - (double)v->repeated;
    double first_rows = FIRST_ROWS * (double)layout->total / points;
    double conditioned = 0;
    for (int64_t i = 0; i < layout->count; i++) {
        int64_t row = layout->first + i;
        bool repeat = arrays->firsts[i] != row;
        double chance = 1;
        if (share < 1 && !repeat) {
            double key = (double)shuffle_position(order, layout->total, row);
            chance = fmax(share, ROWS_TO_A_DIRECTION * arrays->leverages[i]);
            chance = fmin(1, fmax(chance, first_rows / (1 + key)));
        }
        arrays->sampling_weights[i] = 1 / chance;
        if (!(v->targets->weights[i] > 0)) {
            arrays->roles[i] = ROW_ABSENT;
        } else if (repeat) {
            arrays->roles[i] = ROW_REPEAT;
        } else if (random_uniform(stream, row) < chance) {
            arrays->roles[i] = ROW_CONDITIONED;
            conditioned++;
        } else {
            arrays->roles[i] = ROW_NEIGHBOR_ONLY;
        }
    }
    v->conditioned = total_across(ctx, conditioned);
}

static bool take_fingerprint(const struct kernel *kernel, const struct dataset *data,
                             const enum row_role *roles, uint64_t *fingerprint) {
    struct pool pool = {.ctx = kernel->pool.ctx};
    int64_t width = kernel_space(kernel, data->points.kind).width;
    const double *coordinates = kernel_coordinates(&pool, kernel, &data->points);
    bool ok = agree(pool.ctx);
    *fingerprint = random_bits(0, data->layout.total);
    for (int64_t i = 0; ok && i < data->layout.count * width; i++) {
        uint64_t bits = 0;
        memcpy(&bits, coordinates + i, sizeof bits);
        *fingerprint += random_bits(bits, 4 * i + roles[i / width]);
    }
    pool_release(&pool);
    return ok;
}

static bool find_sets(struct vecchia_group *v, const struct kernel *kernel, int64_t neighbors,
                      const enum row_role *roles) {
    uint64_t fingerprint = 0;
    if (!take_fingerprint(kernel, v->data, roles, &fingerprint))
        return false;
    if (!any_across(v->pool.ctx, fingerprint != v->fingerprint))
        return true;
    pool_release(&v->set_pool);
    v->fingerprint = 0;
    struct sparsity_pattern pattern = {.block = 1, .neighbors = neighbors};
    if (!conditioning_sets_create(&v->set_pool, kernel, &v->data->layout, &v->data->points, pattern,
                                  roles, &v->sets))
        return false;
    v->fingerprint = fingerprint;
    return true;
}

static bool fetch_rows(struct vecchia_group *v, struct row_arrays *arrays) {
    const struct route *route = &v->sets.route;
    const double *weights = v->targets->weights;
    int64_t rows = v->data->layout.count;
    double *by_rows = NEW(&arrays->pool, rows * v->width, double);
    double *shares = NEW(&arrays->pool, rows, double);
    double *own_noise = NEW(&arrays->pool, rows, double);
    if (!agree(v->pool.ctx))
        return false;
    for (int64_t i = 0; i < rows; i++) {
        for (int64_t c = 0; c < v->width; c++)
            by_rows[i * v->width + c] = arrays->columns[i + c * rows];
        if (!(weights[i] > 0))
            continue;
        shares[i] = 1 / weights[i];
        if (v->data->noise)
            own_noise[i] = v->data->noise[i] / weights[i];
    }
    pool_free(&arrays->pool, arrays->columns);
    v->columns = NEW(&v->pool, v->sets.places * v->width, double);
    v->noise_shares = NEW(&v->pool, v->sets.places, double);
    v->sampling_weights = NEW(&v->pool, v->sets.places, double);
    v->own_noise = NEW(&v->pool, v->sets.places, double);
    return points_fetch(&v->pool, route, &v->data->points, &v->points) &&
           route_fetch(route, (size_t)v->width * sizeof(double), by_rows, v->columns) &&
           route_fetch_columns(route, 1, arrays->sampling_weights, v->sampling_weights) &&
           route_fetch_columns(route, 1, shares, v->noise_shares) &&
           route_fetch_columns(route, 1, own_noise, v->own_noise);
}

static bool prepare(struct vecchia_group *v, const struct kernel *kernel, int64_t neighbors,
                    double share, struct row_arrays *arrays) {
    const struct dataset *data = v->data;
    struct mean_columns mean = {.count = v->q, .points = &data->points, .trend = data->trend};
    if (!process_describe(v->pool.ctx, arrays->noise, mean, &v->process) ||
        !take_out_mean(v, arrays->columns) ||
        !repeats_find(kernel, &data->layout, &data->points, arrays->noise, arrays->firsts,
                      &v->repeated))
        return false;
    if (share < 1 && !find_leverages(v, arrays))
        return false;
    draw_rows(v, share, arrays);
    if (!find_sets(v, kernel, neighbors, arrays->roles) || !fetch_rows(v, arrays))
        return false;
    if (v->repeated == 0)
        return true;
    return repeats_list(&v->pool, &v->sets.index, &data->layout, arrays->firsts, &v->repeats);
}

static bool require_memory(const struct kernel *kernel, const struct observations *observations,
                           int64_t group, int64_t neighbors) {
    const struct dataset *data = observations->rows;
    struct vecchia_size size = {.kernel = kernel,
                                .point_width = data->points.width,
                                .total = data->layout.total,
                                .rows = data->layout.count,
                                .neighbors = neighbors,
                                .q = observations_basis_count(observations),
                                .targets = observations->groups[group].count};
    return memory_require_for(kernel->pool.ctx, vecchia_likelihood_bytes(&size),
                              BECAUSE(REASON_MEMORY_NEIGHBORS));
}

bool vecchia_group_prepare(struct vecchia_group *v, const struct kernel *kernel,
                           const struct observations *observations, int64_t group,
                           int64_t neighbors, double share) {
    context *ctx = kernel->pool.ctx;
    bool has_its_memory = v->data != NULL;
    if (!has_its_memory && !require_memory(kernel, observations, group, neighbors))
        return false;
    process_release(&v->process);
    pool_release(&v->pool);
    v->pool.ctx = ctx;
    v->set_pool.ctx = ctx;
    v->data = observations->rows;
    v->usual_noise = observations->usual_noise;
    v->targets = &observations->groups[group];
    v->q = observations_basis_count(observations);
    v->width = v->q + v->targets->count;
    v->inverse_r = NEW(&v->pool, v->q * v->q, double);
    v->projections = NEW(&v->pool, v->q * v->targets->count, double);

    int64_t rows = v->data->layout.count;
    struct row_arrays arrays = {.pool = {.ctx = ctx}};
    arrays.noise = NEW(&arrays.pool, rows, double);
    arrays.columns = NEW(&arrays.pool, rows * v->width, double);
    arrays.firsts = NEW(&arrays.pool, rows, int64_t);
    arrays.leverages = NEW(&arrays.pool, rows, double);
    arrays.sampling_weights = NEW(&arrays.pool, rows, double);
    arrays.roles = NEW(&arrays.pool, rows, enum row_role);
    bool ok = agree(ctx);
    if (ok) {
        observations_noise(observations, group, 0, arrays.noise);
        ok = prepare(v, kernel, neighbors, share, &arrays);
    }
    pool_release(&arrays.pool);
    return ok;
}
