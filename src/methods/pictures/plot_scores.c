/* The panels that show how well a model predicts. Their arrays exist on rank 0 alone. */
#include "methods/pictures/plot.h"

#include <math.h>
#include <string.h>

/* More bars than this would hide each other. */
enum { MOST_BARS = 250 };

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
    struct layer bars =
        plot_intervals(plot, count, score->observed, score->predicted, score->deviations);
    bars.kind = LAYER_BARS;
    bars.label = pool_format(&plot->pool, "95%% bars: %.1f%% inside",
                             100 * score->tallies->covered / score->tallies->rows);
    return bars;
}

static const char *headline(struct plot *plot, const struct score *score) {
    const struct tally *tally = score->tallies;
    if (plot->fit->model->schema.class_count > 0)
        return pool_format(&plot->pool, "%.1f%% right", 100 * tally->correct / tally->rows);
    if (!isnan(score->tau))
        return pool_format(&plot->pool, "%.1f%% at or below", 100 * tally->covered / tally->rows);
    return pool_format(&plot->pool, "RMSE %.5g", sqrt(tally->squared / tally->rows));
}

/* Such as "200 test rows". */
static const char *scored_rows(struct plot *plot, const struct score *score) {
    const char *title = strcmp(score->title, "held out") == 0 ? "held-out" : score->title;
    double rows = score->tallies->rows;
    return pool_format(&plot->pool, "%.0f %s row%s", rows, title, rows == 1 ? "" : "s");
}

static void add_agreement(struct plot *plot, const struct score *score, const char *rows) {
    double *ends = NEW(&plot->pool, 2, double);
    if (!ends)
        return;
    struct layer layers[3];
    int64_t layer_count = 0;
    int64_t count = score->kept;
    if (count > 0 && !isnan(score->deviations[0])) {
        count = min64(count, MOST_BARS);
        layers[layer_count++] = error_bars(plot, score, count);
    }
    if (count > 0) {
        ends[0] = score->observed[0];
        ends[1] = score->observed[0];
    }
    for (int64_t i = 1; i < count; i++) {
        ends[0] = fmin(ends[0], score->observed[i]);
        ends[1] = fmax(ends[1], score->observed[i]);
    }
    layers[layer_count++] = (struct layer){.kind = LAYER_POINTS,
                                           .label = headline(plot, score),
                                           .count = count,
                                           .x = score->observed,
                                           .y = score->predicted};
    layers[layer_count++] = diagonal(ends);
    struct chart chart = {.title =
                              pool_format(&plot->pool, "predicted against observed, on %s", rows),
                          .x.label = target_label(plot, "observed"),
                          .y.label = target_label(plot, "predicted")};
    plot_add(plot, chart, layers, layer_count);
}

/* The first class is at the top, as in the summary's table. A cell without rows stays blank. */
static void add_confusion(struct plot *plot, const struct score *score, const char *rows) {
    const struct schema *schema = &plot->fit->model->schema;
    int64_t classes = schema->class_count;
    double *shares = NEW(&plot->pool, classes * classes, double);
    double *tallies = NEW(&plot->pool, classes * classes, double);
    const char **upwards = NEW(&plot->pool, classes, const char *);
    if (!shares || !tallies || !upwards)
        return;
    for (int64_t row = 0; row < classes; row++) {
        int64_t truth = classes - 1 - row;
        upwards[row] = schema->class_labels[truth];
        for (int64_t c = 0; c < classes; c++) {
            double tally = score->confusion[truth * classes + c];
            tallies[row * classes + c] = tally;
            shares[row * classes + c] = tally > 0 ? tally / score->class_rows[truth] : NAN;
        }
    }
    double edge = (double)classes + 0.5;
    struct layer layer = {.kind = LAYER_RASTER,
                          .values = shares,
                          .rows = classes,
                          .columns = classes,
                          .x_range = {0.5, edge},
                          .y_range = {0.5, edge},
                          .tallies = tallies};
    struct chart chart = {
        .title = pool_format(&plot->pool, "%s, on %s", headline(plot, score), rows),
        .x = {.label = target_label(plot, "predicted"),
              .names = schema->class_labels,
              .name_count = classes},
        .y = {.label = target_label(plot, "observed"), .names = upwards, .name_count = classes},
        .aspect = 1,
        .value = {.label = "share of the observed class", .zero = true, .one = true}};
    plot_add(plot, chart, &layer, 1);
}

/* The share of a class's rows that lie above each threshold in turn. */
static const double *positive_rates(struct plot *plot, const struct ranking *ranking, int truth) {
    double *rates = NEW(&plot->pool, ranking->count + 1, double);
    if (!rates)
        return NULL;
    for (int64_t i = 0; i < ranking->count; i++)
        rates[i + 1] = rates[i] + ranking->entries[i].rows[truth];
    for (int64_t i = 1; i <= ranking->count; i++)
        rates[i] /= rates[ranking->count];
    return rates;
}

static void add_roc_curve(struct plot *plot, const struct score *score) {
    static const double ends[] = {0, 1};
    const char *const *labels = plot->fit->model->schema.class_labels;
    struct layer curve = {.kind = LAYER_LINE,
                          .count = score->ranking.count + 1,
                          .x = positive_rates(plot, &score->ranking, 0),
                          .y = positive_rates(plot, &score->ranking, 1)};
    struct layer layers[] = {diagonal(ends), curve};
    struct chart chart = {
        .title = pool_format(&plot->pool, "ROC curve, with an area of %.4f", score->auc),
        .x.label =
            pool_format(&plot->pool, "false positive rate: %s taken for %s", labels[0], labels[1]),
        .y.label = pool_format(&plot->pool, "true positive rate of %s", labels[1]),
        .aspect = 1};
    plot_add(plot, chart, layers, COUNT_OF(layers));
}

/* An output of rows without targets: over their two features, against their one, or else in their
 * order. */
static void add_unobserved(struct plot *plot, int64_t output, const char *title, struct axis axis) {
    const struct schema *schema = &plot->fit->model->schema;
    const double *values = plot->outputs + output * plot->count;
    struct layer layer = plot_points(plot, plot->features[0], plot->features[1], values);
    struct chart chart = {.title = title,
                          .x = plot->axes[0],
                          .y = plot->axes[1],
                          .aspect = plot->aspect,
                          .value = axis,
                          .category_count = schema->class_count,
                          .category_names = schema->class_labels};
    if (plot->axis_count < 2) {
        layer.y = values;
        layer.values = axis.whole ? values : NULL;
        chart.y = axis;
    }
    if (plot->axis_count < 1) {
        layer.x = plot->numbers;
        chart.x = plot_row_axis();
    }
    plot_add(plot, chart, &layer, 1);
}

static bool show_unobserved(struct plot *plot) {
    const model *m = plot->fit->model;
    int64_t deviation = model_find_output(m, "std");
    if (!plot_predict(plot))
        return false;
    struct axis predicted = {.label = target_label(plot, "predicted"),
                             .whole = m->schema.class_count > 0};
    add_unobserved(plot, 0, "predictions", predicted);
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

static bool score_cross_validated(struct plot *plot) {
    const struct fit *fit = plot->fit;
    int64_t width = model_plain_output_count(fit->model);
    int64_t known = fit->cv_outputs ? min64(fit->cv_outputs, width) : width;
    double *outputs = NULL;
    return plot_fetch(plot, fit->cross_validated, known, width, &outputs) &&
           score_sample(plot, "cross-validated", outputs);
}

/* Scores the sample by its held-out outputs; or by the model's own, if nothing else can be shown.
 */
static bool make_own_score(struct plot *plot) {
    if (plot->fit->cross_validated && !score_cross_validated(plot))
        return false;
    if (has_rows(&plot->own_score) || plot->panel_count > 0)
        return true;
    return plot_predict(plot) && score_sample(plot, "training", plot->outputs);
}

bool plot_scores(struct plot *plot) {
    if (!plot_is_observed(plot))
        return plot->panel_count > 0 || show_unobserved(plot);
    const struct score *score = &plot->fit->score;
    if (!has_rows(score)) {
        score = &plot->own_score;
        if (!make_own_score(plot))
            return false;
    }
    if (!has_rows(score) && plot->panel_count > 0)
        return true;
    const char *rows = scored_rows(plot, score);
    if (!agree(plot->fit->ctx))
        return false;
    if (score->confusion)
        add_confusion(plot, score, rows);
    else
        add_agreement(plot, score, rows);
    if (!isnan(score->auc))
        add_roc_curve(plot, score);
    return true;
}
