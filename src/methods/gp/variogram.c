/* Matheron's estimate: half the mean squared difference of the pairs in each class of distance,
 * once the trend is taken out. The fitted variogram is what the model expects of the same pairs, so
 * the two compare for any kernel, isotropic or not. */
#include "methods/gp/variogram.h"

#include "methods/gp/kernels.h"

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
    double cutoff;                 /* where the last class ends */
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
    v->cutoff = distance_between(ends[0], ends[1]) / 2;
}

/* `variances` holds k(x, x). */
static void describe_rows(const struct variogram *v, const struct gp *gp) {
    const struct dataset *rows = &v->plot->sample;
    for (int64_t i = 0; i < v->plot->count; i++) {
        double weight = weight_at(rows->weights, i);
        double noise = gp->groups[gp->group_of[0]].noise + row_own_noise(rows, i);
        v->variances[i] += noise / weight;
        v->residuals[i] = weight > 0 ? rows->targets[i] : NAN;
        for (int64_t k = 0; k < rows->trend_count; k++)
            v->residuals[i] -= gp->slopes[k] * rows->trend[i + k * v->plot->count];
    }
}

/* `kernel` has a column for each of the rows from `first` on. */
static void add_pairs(struct variogram *v, int64_t first, int64_t columns, const double *kernel) {
    int64_t count = v->plot->count;
    for (int64_t j = first; j < first + columns; j++)
        for (int64_t i = j + 1; i < count; i++) {
            double distance = distance_between(v->places[i], v->places[j]);
            double place = FINEST * (distance / v->cutoff);
            double difference = v->residuals[i] - v->residuals[j];
            if (!(place < FINEST) || isnan(difference))
                continue;
            struct lag_class *sums = &v->classes[(int)place];
            sums->pairs++;
            sums->distance += distance;
            sums->empirical += difference * difference / 2;
            sums->fitted +=
                (v->variances[i] + v->variances[j]) / 2 - kernel[i + (j - first) * count];
        }
}

/* By the kernel of the first target. */
static bool measure(struct variogram *v, const model *m, bool on_sphere) {
    const struct gp *gp = m->cache;
    const struct points *points = &v->plot->sample.points;
    int64_t count = v->plot->count;
    const struct kernel *kernel = gp_kernel(&v->pool, m, gp->group_of[0]);
    double *values = NEW(&v->pool, count * STRIP, double);
    v->places = pool_allocate(&v->pool, count, sizeof *v->places);
    v->residuals = NEW(&v->pool, count, double);
    v->variances = NEW(&v->pool, count, double);
    if (!kernel || !values || !v->places || !v->residuals || !v->variances)
        return false;
    struct prepared_points *all = prepare_points(&v->pool, kernel, points);
    if (!cross_diagonal(all, NULL, v->variances))
        return false;
    place_rows(v, on_sphere);
    describe_rows(v, gp);
    for (int64_t first = 0; first < count; first += STRIP) {
        struct points strip = points_slice(points, first, min64(STRIP, count - first));
        struct cross *cross = cross_create(&v->pool, all, prepare_like(&v->pool, all, &strip));
        if (!cross_fill(cross, values, count))
            return false;
        add_pairs(v, first, strip.count, values);
    }
    return true;
}

static double fitted_mean(const struct lag_class *sums) {
    return sums->fitted / sums->pairs;
}

/* The first class where the fitted curve has risen nine tenths of its way, or FINEST. */
static int find_range(const struct variogram *v) {
    double lowest = INFINITY;
    double highest = -INFINITY;
    for (int k = 0; k < FINEST; k++) {
        lowest = fmin(lowest, fitted_mean(&v->classes[k]));
        highest = fmax(highest, fitted_mean(&v->classes[k]));
    }
    for (int k = 0; k < FINEST; k++)
        if (fitted_mean(&v->classes[k]) >= 0.1 * lowest + 0.9 * highest)
            return k;
    return FINEST;
}

/* How many of the finest classes to merge, so that the fitted curve levels off about halfway. */
static int choose_width(const struct variogram *v) {
    double pairs = 0;
    for (int k = 0; k < FINEST; k++)
        pairs += v->classes[k].pairs;
    if (pairs < 200 * FINEST)
        return FINEST / CLASSES;
    return (int)min64(1 + 2 * find_range(v) / CLASSES, FINEST / CLASSES);
}

/* Returns how many classes it writes. One with too few pairs joins the next. */
static int64_t merge_classes(const struct variogram *v, double *distances, double *empirical,
                             double *fitted) {
    int width = choose_width(v);
    int64_t count = 0;
    struct lag_class sums = {0};
    for (int k = 0; k < CLASSES * width; k++) {
        sums.pairs += v->classes[k].pairs;
        sums.distance += v->classes[k].distance;
        sums.empirical += v->classes[k].empirical;
        sums.fitted += v->classes[k].fitted;
        if ((k + 1) % width != 0 || sums.pairs < FEWEST_PAIRS)
            continue;
        distances[count] = sums.distance / sums.pairs;
        empirical[count] = sums.empirical / sums.pairs;
        fitted[count] = fitted_mean(&sums);
        count++;
        sums = (struct lag_class){0};
    }
    return count;
}

static void add_panel(struct plot *plot, const struct variogram *v, bool on_sphere) {
    double *distances = NEW(&plot->pool, CLASSES, double);
    double *empirical = NEW(&plot->pool, CLASSES, double);
    double *fitted = NEW(&plot->pool, CLASSES, double);
    if (!distances || !empirical || !fitted)
        return;
    int64_t count = merge_classes(v, distances, empirical, fitted);
    struct layer layers[] = {
        {.kind = LAYER_LINE, .label = "fitted", .count = count, .x = distances, .y = fitted},
        {.kind = LAYER_POINTS,
         .label = "empirical",
         .colour = 1,
         .count = count,
         .x = distances,
         .y = empirical}};
    struct chart chart = {.title = "the variogram",
                          .x = {.label = on_sphere ? "distance in km" : "distance", .zero = true},
                          .y = {.label = "semivariance", .zero = true}};
    if (plot->sample.trend_count > 0)
        chart.title = "the variogram, about the trend";
    plot_add(plot, chart, layers, COUNT_OF(layers));
}

bool variogram_add(struct plot *plot, bool on_sphere) {
    model *m = plot->fit->model;
    if (!plot_is_observed(plot) || plot->fit->rows->layout.total < FEWEST_ROWS)
        return true;
    struct variogram v = {.pool = {.ctx = m->ctx}, .plot = plot};

    if (plot->count > 0)
        measure(&v, m, on_sphere);

    add_panel(plot, &v, on_sphere);
    pool_release(&v.pool);
    return agree(m->ctx);
}
