/* The pictures of --plot, and the parts that they are made of. Axes are in the input's units.
 * Where the data has the wrong shape for a picture, another is drawn. */
#ifndef MERCER_METHODS_PICTURES_PLOT_H
#define MERCER_METHODS_PICTURES_PLOT_H

#include "methods/method.h"
#include "plot/chart.h"

/* Collective, for `struct method`. Of several targets, the first is drawn. */

/* A curve (one feature) or decision regions (one or two), and the panels of plot_scores(). */
bool plot_predictions(struct fit *fit, const char *path);

/* The first output of `fit->fitted`, as categories over the first two features. */
bool plot_clusters(struct fit *fit, const char *path);

/* "component_1" against "component_2", by class and with scores if there are classes. */
bool plot_components(struct fit *fit, const char *path);

/* The first output, a log density, as a curve or a map, else row by row. */
bool plot_density(struct fit *fit, const char *path);

enum { PLOT_ROWS = 3000 };

/* Rank 0 holds all the rows: on the others `count` is 0. Arrays are column-major. */
struct plot {
    struct fit *fit;
    struct pool pool;
    struct dataset sample; /* of the fitted rows, in a seeded order, with their targets */
    int64_t count;
    int64_t *rows;   /* the sample's places among the fitted rows */
    double *numbers; /* its rows of the input, from 1 */
    double *outputs; /* after plot_predict() */

    int64_t axis_count; /* how many features can be drawn: 0, 1 or 2 */
    int64_t drawn[2];   /* which: the leading ones, unless plot_choose_plane() has been called */
    bool has_plane;
    double aspect; /* of a chart over them, where they are of one kind */
    double *features[2];
    struct axis axes[2];

    int panel_count;
    struct chart panels[MOST_PANELS];
    struct score own_score; /* of the sample, where the fit has scored no rows */
};

/* Outputs on a line of `columns` points, or at the centres of `rows` by `columns` cells. What is
 * not drawn, of the features and the trend, is held at the sample's mean. */
struct plot_mesh {
    int64_t rows, columns;
    double margin;      /* beyond the sample, as a share of its extent, where the kernel allows */
    bool functions;     /* the expansion and the trend in place of the outputs */
    bool filled;        /* the same on all ranks. If so, on rank 0: */
    double *x;          /* a value per column */
    double *outputs;    /* rows * columns values of each, in a raster's order */
    double range[2][2]; /* the outer edges */
};

/* Collective. Samples at most `most` rows. Close the plot even after a failure. */
bool plot_open(struct fit *fit, int64_t most, struct plot *plot);
void plot_close(struct plot *plot);

/* Collective. Draws over these two features, however many there are. */
bool plot_choose_plane(struct plot *plot, const int64_t features[2]);

/* Collective. The sample's values of an array over the fitted rows. Only its first `known` columns
 * exist, and the rest are NaN. */
bool plot_fetch(struct plot *plot, const double *values, int64_t known, int64_t columns,
                double **fetched);

/* Collective. The sample's outputs, from `fit->fitted` or else from the model. */
bool plot_predict(struct plot *plot);

/* How many features a mesh would span: 1 or 2, or 0 if there can be none. */
int64_t plot_dimensions(const struct plot *plot);

/* Collective. Give the mesh's size, with one row for a line. It is left unfilled, without an
 * error, where the model cannot be evaluated on it. */
bool plot_evaluate(struct plot *plot, struct plot_mesh *mesh);

/* The layer that shows `values` in a filled mesh's cells. */
struct layer plot_raster(const struct plot_mesh *mesh, const double *values);

/* The name of a column of the trend that a mesh holds still, or NULL. */
const char *plot_held_trend(const struct plot *plot);

/* The sample's first targets, moved along those columns to where they are held. */
const double *plot_adjusted_targets(struct plot *plot);

static inline bool plot_is_observed(const struct plot *plot) {
    return plot->fit->rows->target_count > 0;
}

static inline struct layer plot_points(const struct plot *plot, const double *x, const double *y,
                                       const double *values) {
    return (struct layer){
        .kind = LAYER_POINTS, .count = plot->count, .x = x, .y = y, .values = values};
}

/* The 95% intervals of normal variables at x. The caller says what kind of layer shows them. */
struct layer plot_intervals(struct plot *plot, int64_t count, const double *x, const double *means,
                            const double *deviations);

/* The axis for `numbers`. */
static inline struct axis plot_row_axis(void) {
    return (struct axis){.label = "row", .whole = true};
}

/* Adds a panel, with a copy of the layers but not of their arrays. */
void plot_add(struct plot *plot, struct chart chart, const struct layer *layers, int64_t count);

/* Collective. Adds a curve with any band from the output "std", if the model has one feature. */
bool plot_add_curve(struct plot *plot);

/* Collective. Adds how well the model does on the test or held-out rows, or else on those of
 * cross-validation: predicted against observed, or a confusion table and an ROC curve. With
 * neither, and no other panel, it shows the sample itself. */
bool plot_scores(struct plot *plot);

typedef bool plot_painter(struct plot *plot);

/* Collective. Opens a plot, has it painted, and writes its panels. */
bool plot_draw(struct fit *fit, plot_painter *paint, const char *path);

/* Collective. Rank 0 writes its chart. */
bool plot_write(context *ctx, const struct chart *chart, const char *path);

#endif
