/* The panels that show how well a model predicts. Their arrays exist on rank 0 alone. */
#include "methods/plot.h"

#include <math.h>
#include <string.h>

/* More bars than this would hide each other. */
enum { MOST_BARS = 250 };

struct scored {
    const struct score *score;
    const char *rows; /* such as "200 test rows" */
};

static const char *target_label(struct plot *plot, const char *adjective) {
    return pool_format(&plot->pool, "%s %s", adjective, plot->fit->model->schema.target_names[0]);
}

static struct layer diagonal(const double *ends) {
    return (struct layer){.kind = LAYER_LINE,
                          .colour = COLOUR_GREY,
                          .dashed = true,
                          .count = 2,
                          .x = ends,
                          .y = ends};
}

static struct layer error_bars(struct plot *plot, const struct score *score, int64_t count) {
    double *low = NEW(&plot->pool, count, double);
    double *high = NEW(&plot->pool, count, double);
    for (int64_t i = 0; low && high && i < count; i++) {
        low[i] = score->predicted[i] - NORMAL_95 * score->deviations[i];
        high[i] = score->predicted[i] + NORMAL_95 * score->deviations[i];
    }
    const char *label = pool_format(&plot->pool, "95%% bars: %.1f%% inside",
                                    100 * score->tallies->covered / score->tallies->rows);
    return (struct layer){LAYER_BARS,           label,    .count = count,
                          .x = score->observed, .y = low, .y_upper = high};
}

static const char *headline(struct plot *plot, const struct score *score) {
    const struct tally *tally = score->tallies;
    if (plot->fit->model->schema.class_count > 0)
        return pool_format(&plot->pool, "%.1f%% right", 100 * tally->correct / tally->rows);
    if (!isnan(score->tau))
        return pool_format(&plot->pool, "%.1f%% at or below", 100 * tally->covered / tally->rows);
    return pool_format(&plot->pool, "RMSE %.5g", sqrt(tally->squared / tally->rows));
}

static void add_agreement(struct plot *plot, struct scored s) {
    const struct score *score = s.score;
    bool barred = score->kept > 0 && !isnan(score->deviations[0]);
    int64_t count = barred ? min64(score->kept, MOST_BARS) : score->kept;
    double *ends = NEW(&plot->pool, 2, double);
    for (int64_t i = 0; ends && i < count; i++) {
        ends[0] = i == 0 ? score->observed[0] : fmin(ends[0], score->observed[i]);
        ends[1] = i == 0 ? score->observed[0] : fmax(ends[1], score->observed[i]);
    }
    struct layer layers[] = {error_bars(plot, score, barred ? count : 0),
                             {LAYER_POINTS, headline(plot, score), .count = count,
                              .x = score->observed, .y = score->predicted},
                             diagonal(ends)};
    struct chart chart = {.title =
                              pool_format(&plot->pool, "predicted against observed, on %s", s.rows),
                          .x.label = target_label(plot, "observed"),
                          .y.label = target_label(plot, "predicted")};
    plot_add(plot, chart, layers + !barred, COUNT_OF(layers) - !barred);
}

/* The first class is at the top, as in the summary's table. A cell without rows stays blank. */
static void add_confusion(struct plot *plot, struct scored s) {
    const struct schema *schema = &plot->fit->model->schema;
    int64_t classes = schema->class_count;
    double *shares = NEW(&plot->pool, classes * classes, double);
    double *tallies = NEW(&plot->pool, classes * classes, double);
    const char **upwards = NEW(&plot->pool, classes, const char *);
    for (int64_t row = 0; shares && tallies && upwards && row < classes; row++) {
        int64_t truth = classes - 1 - row;
        upwards[row] = schema->class_labels[truth];
        for (int64_t c = 0, at = row * classes; c < classes; c++, at++) {
            tallies[at] = s.score->confusion[truth * classes + c];
            shares[at] = tallies[at] > 0 ? tallies[at] / s.score->class_rows[truth] : NAN;
        }
    }
    double edge = (double)classes + 0.5;
    struct layer layer = {LAYER_RASTER,       .values = shares,       .rows = classes,
                          .columns = classes, .x_range = {0.5, edge}, .y_range = {0.5, edge},
                          .tallies = tallies};
    struct chart chart = {
        .title = pool_format(&plot->pool, "%s, on %s", headline(plot, s.score), s.rows),
        .x = {target_label(plot, "predicted"), .names = schema->class_labels,
              .name_count = classes},
        .y = {target_label(plot, "observed"), .names = upwards, .name_count = classes},
        .aspect = 1,
        .value = {"share of the observed class", .zero = true, .one = true}};
    plot_add(plot, chart, &layer, 1);
}

static void add_roc_curve(struct plot *plot, const struct score *score) {
    static const double ends[] = {0, 1};
    const struct ranking *ranking = &score->ranking;
    const char *const *labels = plot->fit->model->schema.class_labels;
    double *rates[2];
    for (int positive = 0; positive < 2; positive++) {
        double *rate = rates[positive] = NEW(&plot->pool, ranking->count + 1, double);
        for (int64_t i = 0; rate && i < ranking->count; i++)
            rate[i + 1] = rate[i] + ranking->entries[i].rows[positive];
        for (int64_t i = 1; rate && i <= ranking->count; i++)
            rate[i] /= rate[ranking->count];
    }
    struct layer layers[] = {
        diagonal(ends), {LAYER_LINE, .count = ranking->count + 1, .x = rates[0], .y = rates[1]}};
    struct chart chart = {
        .title = pool_format(&plot->pool, "ROC curve, with an area of %.4f", score->auc),
        .x.label =
            pool_format(&plot->pool, "false positive rate: %s taken for %s", labels[0], labels[1]),
        .y.label = pool_format(&plot->pool, "true positive rate of %s", labels[1]),
        .aspect = 1};
    plot_add(plot, chart, layers, COUNT_OF(layers));
}

/* An output of rows without targets, over their two features or else in their order. */
static void add_unobserved(struct plot *plot, int64_t output, const char *title, struct axis axis) {
    const struct schema *schema = &plot->fit->model->schema;
    const double *values = plot->outputs + output * plot->count;
    struct layer layer = plot_points(plot, plot->features[0], plot->features[1], values);
    struct chart chart = {title,
                          plot->axes[0],
                          plot->axes[1],
                          .aspect = plot->aspect,
                          .value = axis,
                          .category_count = schema->class_count,
                          .category_names = schema->class_labels};
    if (plot->axis_count < 2) {
        layer = plot_points(plot, plot->axis_count ? layer.x : plot->numbers, values,
                            axis.whole ? values : NULL);
        chart.x = plot->axis_count ? chart.x : (struct axis){.label = "row", .whole = true};
        chart.y = axis;
    }
    plot_add(plot, chart, &layer, 1);
}

static bool show_unobserved(struct plot *plot) {
    const model *m = plot->fit->model;
    int64_t deviation = model_find_output(m, "std");
    if (!plot_predict(plot))
        return false;
    add_unobserved(
        plot, 0, "predictions",
        (struct axis){target_label(plot, "predicted"), .whole = m->schema.class_count > 0});
    if (deviation >= 0)
        add_unobserved(plot, deviation, "their deviations",
                       (struct axis){.label = m->outputs[deviation].name});
    return true;
}

static bool score_sample(struct plot *plot, const char *title, const double *outputs) {
    score_release(&plot->own_score);
    if (!score_create(plot->fit->model, title, &plot->own_score))
        return false;
    score_add(&plot->own_score, &plot->sample, outputs);
    return score_finish(&plot->own_score);
}

static bool has_rows(const struct score *score) {
    return score->tallies && score->tallies->rows > 0;
}

/* The fit's score or the plot's own, which may have no rows. */
static bool find_score(struct plot *plot, const struct score **score) {
    const struct fit *fit = plot->fit;
    int64_t width = fit->model->output_count;
    double *outputs = NULL;
    *score = has_rows(&fit->score) ? &fit->score : &plot->own_score;
    if (!has_rows(*score) && fit->cross_validated &&
        !(plot_fetch(plot, fit->cross_validated,
                     fit->cv_outputs ? min64(fit->cv_outputs, width) : width, width, &outputs) &&
          score_sample(plot, "cross-validated", outputs)))
        return false;
    return has_rows(*score) || plot->panel_count > 0 ||
           (plot_predict(plot) && score_sample(plot, "training", plot->outputs));
}

bool plot_scores(struct plot *plot) {
    const struct score *score = NULL;
    if (!plot_is_observed(plot))
        return plot->panel_count > 0 || show_unobserved(plot);
    if (!find_score(plot, &score))
        return false;
    if (!has_rows(score) && plot->panel_count > 0)
        return true;
    const char *title = strcmp(score->title, "held out") == 0 ? "held-out" : score->title;
    struct scored scored = {score, pool_format(&plot->pool, "%.0f %s row%s", score->tallies->rows,
                                               title, score->tallies->rows == 1 ? "" : "s")};
    if (!agree(plot->fit->ctx))
        return false;
    (score->confusion ? add_confusion : add_agreement)(plot, scored);
    if (!isnan(score->auc))
        add_roc_curve(plot, score);
    return true;
}
