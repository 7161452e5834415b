/* Each figure follows the arrays of the file that it names. A count of *words* is of 8 bytes. */
#include "solve/vecchia/estimate.h"

#include "operator/cross.h"
#include "solve/vecchia/conditioning_sets.h"
#include "solve/vecchia/kriging_query.h"
#include "solve/vecchia/row.h"

#include <math.h>
#include <omp.h>

/* For each row: what repeats_find() needs while it runs, and what repeats_list() keeps. */
static const double REPEATS_FIND_WORDS = 17;
static const double REPEATS_LIST_WORDS = 2.5;

struct vecchia_size vecchia_size_of_rows(const struct kriging_rows *rows) {
    return (struct vecchia_size){.kernel = rows->kernel,
                                 .point_width = rows->points->width,
                                 .total = rows->layout->total,
                                 .rows = rows->layout->count,
                                 .neighbors = rows->neighbors,
                                 .q = rows->q,
                                 .targets = rows->targets};
}

static double words(double rows, double each) {
    return rows * each * sizeof(double);
}

static double columns(const struct vecchia_size *size) {
    return (double)(size->q + size->targets);
}

static int64_t space_width(const struct vecchia_size *size) {
    return kernel_space(size->kernel, &dense_points).width;
}

static double distinct_share(const struct vecchia_size *size) {
    return 1 - (double)size->repeated / (double)max64(size->total, 1);
}

static double ranks(const struct vecchia_size *size) {
    return fmax(1, (double)size->total / (double)max64(size->rows, 1));
}

/* An array of under a MiB comes from the heap, and may stay resident once it is freed. Runs show
 * that this adds about twenty words a row. */
static double heap_bytes(const struct vecchia_size *size) {
    if (words((double)size->rows, 1) >= 1 << 20)
        return 0;
    return words((double)size->rows, 20);
}

/* Both buffers of a route_fetch(). */
static double fetch_bytes(const struct vecchia_size *size, double rows, double each) {
    return 2 * route_buffer_bytes((int)ceil(ranks(size)), words(rows, each));
}

/* A row's neighbours lie within about (m / n)^(1 / d) of the whole's width, so the halo is a layer
 * that thick on each face at which the rank's region was cut from another. */
static double halo_rows(const struct vecchia_size *size) {
    double points = distinct_share(size) * (double)size->total;
    if (ranks(size) <= 1 || points < 1)
        return 0;
    double dimensions = (double)max64(space_width(size), 1);
    double thickness = 0.7 * pow((double)size->neighbors / points, 1 / dimensions);
    double cut_axes = fmin(dimensions, log2(ranks(size)));
    double side = pow(ranks(size), -1 / cut_axes);
    double faces = fmin(2, 1 / side - 1);
    return points * (pow(fmin(1, side + faces * thickness), cut_axes) - 1 / ranks(size));
}

/* conditioning_sets.c. A repeat has no list of neighbours. */
static double sets_bytes(const struct vecchia_size *size) {
    double neighbors = distinct_share(size) * (double)min64(size->neighbors, size->total);
    struct sparsity_pattern pattern = {.block = 1, .neighbors = (int64_t)ceil(neighbors)};
    return conditioning_sets_bytes(pattern, space_width(size), size->rows) +
           words(halo_rows(size), 5);
}

/* prepared.c: what a group keeps. */
static double group_bytes(const struct vecchia_size *size) {
    double rows = (double)size->rows;
    double bytes = sets_bytes(size) + words(rows, (double)size->q + 2) +
                   words(rows + halo_rows(size), (double)size->point_width + columns(size) + 3);
    if (size->repeated > 0)
        bytes += words(rows, REPEATS_LIST_WORDS);
    return bytes;
}

/* prepared.c: the most that it holds, while it finds the sets or while it fetches the rows. */
static double preparing_bytes(const struct vecchia_size *size) {
    double rows = (double)size->rows;
    double arrays = words(rows, columns(size) + 4.5);
    double finding = sets_bytes(size) + words(rows, (double)size->q + 2) +
                     neighbor_search_bytes(space_width(size), size->rows, size->neighbors);
    double indexing = neighbor_index_bytes(space_width(size), size->rows) +
                      words(rows, (double)size->q + 2) +
                      neighbor_index_create_bytes(space_width(size), size->rows);
    double widest = fmax(columns(size), (double)size->point_width);
    double fetching =
        group_bytes(size) + words(rows, 2) + fetch_bytes(size, rows + halo_rows(size), widest);
    return arrays + fmax(fetching, fmax(finding, indexing));
}

/* whitening.c and contrasts.c. */
static double whitening_bytes(const struct vecchia_size *size, bool with_derivatives,
                              int64_t parameters) {
    double rows = (double)size->rows;
    double places = rows + halo_rows(size);
    int64_t members = min64(size->neighbors, size->total) + 1;
    double bytes = words(rows, columns(size) + 1) + words(places, 1) +
                   places * prepared_bytes_each(size->kernel) +
                   vecchia_rows_bytes(size->kernel, size->point_width, members, parameters);
    if (size->repeated > 0)
        bytes += words(places, columns(size) + 1);
    if (!with_derivatives)
        return bytes;
    if (size->repeated > 0 && size->own_noise)
        bytes += words(places, columns(size) + 1);
    double sums = (double)size->q * (columns(size) + (double)size->targets);
    return bytes + words(omp_get_max_threads() * sums, (double)vecchia_row_sides(parameters));
}

double vecchia_likelihood_bytes(const struct vecchia_size *size) {
    double evaluating = group_bytes(size) + whitening_bytes(size, false, 0);
    return fmax(preparing_bytes(size), evaluating) + heap_bytes(size);
}

/* A later round looks for repeats while it still holds the sets of the one before. */
double vecchia_search_bytes(const struct vecchia_size *size, int64_t parameters, int64_t groups) {
    double per_row = (double)size->q + columns(size) + 6.5 + REPEATS_FIND_WORDS;
    double matching = sets_bytes(size) + words((double)size->rows, per_row);
    double evaluating = group_bytes(size) + whitening_bytes(size, true, parameters);
    return (double)(groups - 1) * group_bytes(size) +
           fmax(evaluating, fmax(matching, preparing_bytes(size))) + heap_bytes(size);
}

struct work vecchia_likelihood_work(const struct vecchia_size *size, int64_t parameters,
                                    double passes) {
    int64_t neighbors = min64(size->neighbors, size->total);
    struct work search = {.flops = neighbor_flops(neighbors)};
    struct work each = work_plus(search, passes, vecchia_row_work(neighbors + 1, parameters));
    return work_times(distinct_share(size) * (double)size->total, each);
}

static double record_words(const struct vecchia_size *size) {
    return (double)size->point_width + 1 + columns(size);
}

/* kriging.c: what it keeps. */
static double kept_kriging_bytes(const struct vecchia_size *size) {
    double per_row = record_words(size) + 1;
    if (size->repeated > 0)
        per_row += REPEATS_LIST_WORDS;
    return neighbor_index_bytes(space_width(size), size->rows) + words((double)size->rows, per_row);
}

/* kriging.c: what it needs besides, to make the index, to place the records or to find repeats. */
static double making_kriging_bytes(const struct vecchia_size *size) {
    double rows = (double)size->rows;
    double indexing = neighbor_index_create_bytes(space_width(size), size->rows) -
                      words(rows, record_words(size));
    double placing =
        words(rows, record_words(size) + 2) + fetch_bytes(size, rows, record_words(size));
    return fmax(fmax(indexing, placing), words(rows, REPEATS_FIND_WORDS + 1));
}

/* kriging_query.c, for so many points of this rank. A round searches first, and then fetches. */
static double query_bytes(const struct vecchia_size *size, double points) {
    int64_t most = kriging_size(size->neighbors, size->total);
    double ordering = 2 * (double)space_width(size) + 6;
    double searching =
        neighbor_search_bytes(space_width(size), (int64_t)points, 2 * size->neighbors);
    double fetched = fmin(points * (double)most, (double)size->total);
    double fetching = fmin(words(fetched, 3 * record_words(size)), KRIGING_ROUND_BYTES);
    return words(points, columns(size) + 2 + ordering) + fmax(searching, fetching) +
           vecchia_rows_bytes(size->kernel, size->point_width, most + 1, 0);
}

static double kriging_bytes(const struct vecchia_size *size, double points) {
    return kept_kriging_bytes(size) + fmax(making_kriging_bytes(size), query_bytes(size, points));
}

double vecchia_kriging_bytes(const struct vecchia_size *size) {
    return kriging_bytes(size, 1);
}

static struct work point_work(const struct vecchia_size *size) {
    int64_t most = kriging_size(size->neighbors, size->total);
    return work_plus(vecchia_row_work(most, 0), 1, (struct work){.flops = neighbor_flops(most)});
}

struct estimate vecchia_prediction_estimate(const struct vecchia_size *size, int64_t groups,
                                            int64_t points, int64_t points_at_once) {
    double own = (double)min64(points, points_at_once) / ranks(size);
    return (struct estimate){.bytes = (double)(groups - 1) * kept_kriging_bytes(size) +
                                      kriging_bytes(size, own),
                             .work = work_times((double)points, point_work(size))};
}

/* downdate.c, for so many rows of this rank, each kriged once or twice. */
static double downdating_bytes(const struct vecchia_size *size, double held, int queries) {
    double rows = (double)size->rows;
    double bytes = words(rows, (double)size->q + 4) + words(held, (double)size->point_width) +
                   kept_kriging_bytes(size);
    double in_repeats = fmin(rows, 2 * (1 - distinct_share(size)) * rows);
    double averages = words(in_repeats, 3 + 2 * (1 + columns(size)));
    double asking = query_bytes(size, held) + words(held, 4 + (queries - 1) * (columns(size) + 3));
    return bytes + fmax(making_kriging_bytes(size), averages + asking) + heap_bytes(size);
}

/* refit.c, for a fold with so many rows on this rank. */
static double refitting_bytes(const struct vecchia_size *size, double held) {
    double kriging = words(held, (double)size->point_width) + kriging_bytes(size, held);
    return words((double)size->rows, 3 + 2 * (double)size->targets) +
           fmax(vecchia_likelihood_bytes(size), kriging);
}

struct estimate vecchia_held_out_estimate(const struct vecchia_size *size, int64_t held,
                                          bool has_folds, int64_t refitted_folds) {
    double own = (double)held / ranks(size);
    struct estimate estimate = {.work = work_times((double)held, point_work(size))};
    if (refitted_folds > 0) {
        estimate.bytes =
            fmax(downdating_bytes(size, 0, 2), refitting_bytes(size, own / (double)refitted_folds));
        estimate.work =
            work_plus(estimate.work, (double)refitted_folds, vecchia_likelihood_work(size, 0, 1));
    } else {
        int queries = has_folds && size->q > 0 ? 2 : 1;
        estimate.bytes = downdating_bytes(size, own, queries);
        estimate.work = work_times(queries, estimate.work);
    }
    estimate.bytes += words((double)size->rows, (double)size->targets);
    return estimate;
}
