/* Matheron's estimate: half the mean squared difference of the pairs in each class of distance,
 * once the trend is taken out. The fitted variogram is what the model expects of the same pairs, so
 * the two compare for any kernel, isotropic or not. */
#include "methods/gp/variogram.h"

#include "kernel/cross.h"
#include "methods/gp/separate.h"

#include <math.h>

enum { EARTH_RADIUS_KM = 6371 };
enum { CLASSES = 20, FINEST = 8 * CLASSES, STRIP = 256, FEWEST_ROWS = 30, FEWEST_PAIRS = 10 };

struct lag_class {
    double pairs, distance, empirical, fitted; /* sums */
};

struct variogram {
    struct pool pool;
    const struct plot *plot;
    double (*places)[3];
    double *residuals, *variances; /* NaN without a target; the prior's and the noise's */
    double reach;                  /* of the last class */
    struct lag_class classes[FINEST];
};

static double distance_between(const double a[3], const double b[3]) {
    return sqrt(pow(a[0] - b[0], 2) + pow(a[1] - b[1], 2) + pow(a[2] - b[2], 2));
}

/* The classes reach half the diagonal of the places' box: beyond that, pairs are few and lopsided.
 */
static void place_rows(struct variogram *v, bool on_sphere) {
    double ends[2][3] = {{INFINITY, INFINITY, INFINITY}, {-INFINITY, -INFINITY, -INFINITY}};
    for (int64_t i = 0; i < v->plot->count; i++) {
        double *place = v->places[i];
        place[0] = v->plot->features[0][i];
        place[1] = v->plot->features[1][i];
        if (on_sphere) {
            double longitude = place[0] * M_PI / 180;
            double latitude = place[1] * M_PI / 180;
            place[0] = EARTH_RADIUS_KM * cos(latitude) * cos(longitude);
            place[1] = EARTH_RADIUS_KM * cos(latitude) * sin(longitude);
            place[2] = EARTH_RADIUS_KM * sin(latitude);
        }
        for (int k = 0; k < 3; k++) {
            ends[0][k] = fmin(ends[0][k], place[k]);
            ends[1][k] = fmax(ends[1][k], place[k]);
        }
    }
    v->reach = distance_between(ends[0], ends[1]) / 2;
}

/* `variances` holds k(x, x). */
static void describe_rows(const struct variogram *v, const struct gp *gp) {
    const struct dataset *rows = &v->plot->sample;
    for (int64_t i = 0; i < v->plot->count; i++) {
        double weight = rows->weights ? rows->weights[i] : 1;
        double noise = gp->groups[gp->group_of[0]].noise + (rows->noise ? rows->noise[i] : 0);
        v->variances[i] += noise / weight;
        v->residuals[i] = weight > 0 ? rows->targets[i] : NAN;
        for (int64_t k = 0; k < rows->trend_count; k++)
            v->residuals[i] -= gp->slopes[k] * rows->trend[i + k * v->plot->count];
    }
}

/* `kernel` has a column for each of the rows from `first` on. */
static void add_pairs(struct variogram *v, int64_t first, int64_t columns, const double *kernel) {
    int64_t count = v->plot->count;
    for (int64_t j = first; j < first + columns; j++, kernel += count)
        for (int64_t i = j + 1; i < count; i++) {
            double distance = distance_between(v->places[i], v->places[j]);
            double place = FINEST * (distance / v->reach);
            double difference = v->residuals[i] - v->residuals[j];
            if (!(place < FINEST) || isnan(difference))
                continue;
            struct lag_class *sums = &v->classes[(int)place];
            sums->pairs++;
            sums->distance += distance;
            sums->empirical += difference * difference / 2;
            sums->fitted += (v->variances[i] + v->variances[j]) / 2 - kernel[i];
        }
}

static bool measure(struct variogram *v, const model *m, bool on_sphere) {
    const struct points *points = &v->plot->sample.points;
    int64_t count = v->plot->count;
    struct packed all;
    double *kernel = NEW(&v->pool, count * STRIP, double);
    v->places = pool_allocate(&v->pool, count, sizeof *v->places);
    v->residuals = NEW(&v->pool, count, double);
    v->variances = NEW(&v->pool, count, double);
    bool ok = kernel && v->places && v->residuals && v->variances &&
              kernel_pack(&v->pool, &m->kernel, points, points->kind, &all) &&
              cross_diagonal(m->ctx, &all, v->variances);
    if (!ok)
        return false;
    place_rows(v, on_sphere);
    describe_rows(v, m->cache);
    for (int64_t first = 0; ok && first < count; first += STRIP) {
        struct points strip = points_slice(points, first, min64(STRIP, count - first));
        struct packed packed;
        ok = kernel_pack(&v->pool, &m->kernel, &strip, strip.kind, &packed) &&
             cross_fill(m->ctx, &all, &packed, kernel, count);
        if (ok)
            add_pairs(v, first, strip.count, kernel);
    }
    return ok;
}

/* How many of the finest classes to merge, so that the fitted curve levels off about halfway. */
static int choose_width(const struct variogram *v) {
    double ends[2] = {INFINITY, -INFINITY};
    for (int k = 0; k < FINEST; k++) {
        ends[0] = fmin(ends[0], v->classes[k].fitted / v->classes[k].pairs);
        ends[1] = fmax(ends[1], v->classes[k].fitted / v->classes[k].pairs);
    }
    int level = 0;
    while (level < FINEST &&
           !(v->classes[level].fitted / v->classes[level].pairs >= 0.1 * ends[0] + 0.9 * ends[1]))
        level++;
    int width = (int)min64(1 + 2 * level / CLASSES, FINEST / CLASSES);
    double pairs = 0;
    for (int k = 0; k < FINEST; k++)
        pairs += v->classes[k].pairs;
    return pairs < 200 * FINEST ? FINEST / CLASSES : width;
}

static void add_panel(struct plot *plot, const struct variogram *v, bool on_sphere) {
    double *distances = NULL;
    double *empirical = NULL;
    double *fitted = NULL;
    pool_allocate_each(&plot->pool, CLASSES, (double **[]){&distances, &empirical, &fitted, NULL});
    int width = choose_width(v);
    int64_t count = 0;
    struct lag_class sums = {0};
    for (int k = 0; distances && empirical && fitted && k < CLASSES * width; k++) {
        const struct lag_class *next = &v->classes[k];
        sums = (struct lag_class){sums.pairs + next->pairs, sums.distance + next->distance,
                                  sums.empirical + next->empirical, sums.fitted + next->fitted};
        if ((k + 1) % width != 0 || sums.pairs < FEWEST_PAIRS)
            continue;
        distances[count] = sums.distance / sums.pairs;
        empirical[count] = sums.empirical / sums.pairs;
        fitted[count++] = sums.fitted / sums.pairs;
        sums = (struct lag_class){0};
    }
    struct layer layers[] = {
        {LAYER_LINE, "fitted", .count = count, .x = distances, .y = fitted},
        {LAYER_POINTS, "empirical", 1, .count = count, .x = distances, .y = empirical}};
    struct chart chart = {.title = plot->sample.trend_count ? "the variogram, about the trend"
                                                            : "the variogram",
                          .x = {on_sphere ? "distance in km" : "distance", .zero = true},
                          .y = {"semivariance", .zero = true}};
    plot_add(plot, chart, layers, COUNT_OF(layers));
}

bool variogram_add(struct plot *plot, bool on_sphere) {
    model *m = plot->fit->model;
    const struct gp *gp = m->cache;
    if (!plot_is_observed(plot) || plot->fit->rows->layout.total < FEWEST_ROWS)
        return true;
    struct variogram v = {.pool = {.ctx = m->ctx}, .plot = plot};
    gp_select(m, gp->group_of[0]);
    if (plot->count > 0)
        measure(&v, m, on_sphere);
    gp_select(m, GP_BASE);
    add_panel(plot, &v, on_sphere);
    pool_release(&v.pool);
    return agree(m->ctx);
}
