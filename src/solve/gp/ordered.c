/* What the likelihood needs before any parameter is tried. */
#include "solve/gp/ordered.h"

#include "core/collective.h"
#include "core/random.h"
#include "kernel/packed.h"

#include <math.h>
#include <string.h>

/* A sample of the likelihood favours the rows that few others can stand in for: about so many for
 * each direction of the mean, and the first in the order, which alone tell of long distances. */
static const double ROWS_TO_A_DIRECTION = 64;
static const double FIRST_ROWS = 1024;

/* While the sets are found, the columns are held twice more; and once for each evaluation.
 * Pooling repeats holds them twice more too. */
double ordered_bytes(const struct kernel *kernel, int64_t width, int64_t rows, int64_t neighbors,
                     int64_t columns) {
    int64_t space = kernel_space(kernel, POINTS_DENSE).width;
    return conditioning_sets_bytes((struct pattern){1, neighbors}, space, rows) +
           neighbor_index_workspace(space, rows) +
           (double)rows *
               (kernel_packed_bytes(kernel) + (double)(width + 4 * columns + 16) * sizeof(double));
}

void ordered_release(struct ordered *o) {
    process_release(&o->process);
    pool_release(&o->pool);
    pool_release(&o->set_pool);
    *o = (struct ordered){0};
}

/* Fills the columns with Q, and with y less its part along Q. */
static bool take_out_mean(struct ordered *o, double *columns) {
    context *ctx = o->pool.ctx;
    int64_t rows = o->data->layout.count;
    int64_t q = o->process.system.basis_count;
    int64_t targets = o->group->count;
    double *rest = columns + rows * q;
    memcpy(columns, o->process.system.basis, (size_t)(rows * q) * sizeof *columns);
    memcpy(rest, o->group->values, (size_t)(rows * targets) * sizeof *columns);
    o->log_determinant = o->spread = 0;
    if (!process_orthonormalise(&o->process, rows, columns, o->whitener, &o->log_determinant))
        return false;
    if (q > 0) {
        inner_products(ctx, rows, q, columns, targets, rest, o->along);
        dense_multiply("NN", rows, targets, q, -1, columns, rows, o->along, q, 1, rest, rows);
    }
    for (int64_t t = 0; t < targets; t++)
        for (int64_t i = 0; i < rows; i++) {
            double own = o->data->noise ? o->data->noise[i] : 0;
            double importance = o->group->weights[i] * row_importance(own, o->usual_noise);
            o->spread += importance * rest[i + t * rows] * rest[i + t * rows];
        }
    o->spread = total_across(ctx, o->spread);
    return true;
}

/* Adds each row's leverage to that of the first row at its point. */
static bool find_leverages(const struct ordered *o, const double *basis, const int64_t *firsts,
                           double *leverages) {
    struct pool pool = {.ctx = o->pool.ctx};
    const struct layout *layout = &o->data->layout;
    double *own = NEW(&pool, layout->count, double);
    struct route route;
    bool ok = route_create(&pool, layout, layout->count, firsts, &route);
    for (int64_t k = 0; ok && k < o->process.system.basis_count; k++)
        for (int64_t i = 0; i < layout->count; i++)
            own[i] += basis[i + k * layout->count] * basis[i + k * layout->count];
    ok = ok && route_add_back(&route, 1, own, leverages);
    pool_release(&pool);
    return ok;
}

/* A row that is drawn counts once over its chance. Repeats cost little, and all count. */
static void draw_rows(struct ordered *o, const double *leverages, const int64_t *firsts,
                      double share, enum row_part *parts, double *emphases) {
    const struct layout *layout = &o->data->layout;
    uint64_t stream = random_stream(o->pool.ctx->seed, "likelihood sample");
    uint64_t order = conditioning_order(o->pool.ctx->seed);
    double points = o->process.rows - (double)o->repeated;
    double first_rows = FIRST_ROWS * (double)layout->total / points;
    o->terms = 0;
    for (int64_t i = 0; i < layout->count; i++) {
        int64_t row = layout->first + i;
        double chance = 1;
        if (share < 1 && firsts[i] == row) {
            double key = (double)shuffle_position(order, layout->total, row);
            chance = fmax(share, ROWS_TO_A_DIRECTION * leverages[i]);
            chance = fmin(1, fmax(chance, first_rows / (1 + key)));
        }
        if (!(o->group->weights[i] > 0))
            parts[i] = ROW_ABSENT;
        else if (firsts[i] != row)
            parts[i] = ROW_REPEAT;
        else
            parts[i] = random_uniform(stream, row) < chance ? ROW_CONDITIONED : ROW_GIVEN;
        emphases[i] = 1 / chance;
        o->terms += parts[i] == ROW_CONDITIONED;
    }
    o->terms = total_across(o->pool.ctx, o->terms);
}

static bool take_fingerprint(const struct kernel *kernel, const struct dataset *data,
                             const enum row_part *parts, uint64_t *fingerprint) {
    struct pool pool = {.ctx = kernel->pool.ctx};
    int64_t width = kernel_space(kernel, POINTS_DENSE).width;
    const double *coordinates = kernel_coordinates(&pool, kernel, &data->points);
    *fingerprint = random_bits(0, data->layout.total);
    for (int64_t i = 0; coordinates && i < data->layout.count * width; i++) {
        uint64_t bits = 0;
        memcpy(&bits, coordinates + i, sizeof bits);
        *fingerprint += random_bits(bits, 4 * i + parts[i / width]);
    }
    pool_release(&pool);
    return agree(pool.ctx);
}

static bool find_sets(struct ordered *o, const struct kernel *kernel, int64_t neighbors,
                      const enum row_part *parts) {
    uint64_t fingerprint = 0;
    if (!take_fingerprint(kernel, o->data, parts, &fingerprint))
        return false;
    if (!any_across(o->pool.ctx, fingerprint != o->fingerprint))
        return true;
    pool_release(&o->set_pool);
    bool ok = conditioning_sets_create(&o->set_pool, kernel, &o->data->layout, &o->data->points,
                                       (struct pattern){1, neighbors}, parts, &o->sets);
    o->fingerprint = ok ? fingerprint : 0;
    return ok;
}

static bool fetch_rows(struct ordered *o, struct pool *scratch, const double *columns,
                       const double *emphases) {
    const struct route *route = &o->sets.route;
    const double *weights = o->group->weights;
    int64_t rows = o->data->layout.count;
    int64_t width = o->process.system.basis_count + o->group->count;
    double *by_rows = NEW(scratch, rows * width, double);
    double *shares = NEW(scratch, rows, double);
    double *own_noise = NEW(scratch, rows, double);
    o->columns = NEW(&o->pool, o->sets.reach * width, double);
    o->shares = NEW(&o->pool, o->sets.reach, double);
    o->emphases = NEW(&o->pool, o->sets.reach, double);
    o->own_noise = NEW(&o->pool, o->sets.reach, double);
    if (!agree(scratch->ctx))
        return false;
    for (int64_t i = 0; i < rows; i++) {
        for (int64_t c = 0; c < width; c++)
            by_rows[i * width + c] = columns[i + c * rows];
        shares[i] = weights[i] > 0 ? 1 / weights[i] : 0;
        own_noise[i] = o->data->noise && weights[i] > 0 ? o->data->noise[i] / weights[i] : 0;
    }
    return points_fetch(&o->pool, route, &o->data->points, &o->points) &&
           route_fetch(route, (size_t)width * sizeof(double), by_rows, o->columns) &&
           route_fetch_columns(route, 1, emphases, o->emphases) &&
           route_fetch_columns(route, 1, shares, o->shares) &&
           route_fetch_columns(route, 1, own_noise, o->own_noise);
}

bool ordered_prepare(struct ordered *o, const struct kernel *kernel,
                     const struct observations *observations, int64_t group, int64_t neighbors,
                     double share) {
    context *ctx = kernel->pool.ctx;
    struct pool scratch = {.ctx = ctx};
    process_release(&o->process);
    pool_release(&o->pool);
    o->pool.ctx = o->set_pool.ctx = ctx;
    o->data = observations->rows;
    o->usual_noise = observations->usual_noise;
    o->group = &observations->groups[group];
    int64_t rows = o->data->layout.count;
    int64_t q = observations_basis_count(observations);
    double *noise = NEW(&scratch, rows, double);
    double *columns = NEW(&scratch, rows * (q + o->group->count), double);
    double *emphases = NEW(&scratch, rows, double);
    double *leverages = NEW(&scratch, rows, double);
    int64_t *firsts = NEW(&scratch, rows, int64_t);
    enum row_part *parts = NEW(&scratch, rows, enum row_part);
    o->whitener = NEW(&o->pool, q * q, double);
    o->along = NEW(&o->pool, q * o->group->count, double);
    if (noise)
        observations_noise(observations, group, 0, noise);
    bool ok =
        agree(ctx) && process_describe(ctx, rows, noise, q, o->data->trend, &o->process) &&
        take_out_mean(o, columns) &&
        repeats_find(kernel, &o->data->layout, &o->data->points, noise, firsts, &o->repeated) &&
        (share >= 1 || find_leverages(o, columns, firsts, leverages));
    if (ok)
        draw_rows(o, leverages, firsts, share, parts, emphases);
    ok = ok && find_sets(o, kernel, neighbors, parts) && fetch_rows(o, &scratch, columns, emphases);
    if (ok && o->repeated > 0)
        ok = repeats_list(&o->pool, &o->sets.index, &o->data->layout, firsts, &o->repeats);
    pool_release(&scratch);
    return ok;
}
