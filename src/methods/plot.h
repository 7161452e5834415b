/* The pictures of --plot, and the parts that they are made of. Axes are in the input's units.
 * Where the data has the wrong shape for a picture, another is drawn. */
#ifndef MERCER_METHODS_PLOT_H
#define MERCER_METHODS_PLOT_H

#include "methods/method.h"
#include "plot/chart.h"

/* Collective, for `struct method`. Of several targets, the first is drawn. */

/* A curve (one feature) or decision regions (one or two), else predicted against observed. */
bool plot_predictions(struct fit *fit, const char *path);

/* A curve with a band from the output "std", a map of f, else predicted against observed. */
bool plot_posterior(struct fit *fit, const char *path);

/* The first output of `fit->fitted`, as categories over the first two features. */
bool plot_clusters(struct fit *fit, const char *path);

/* "component_1" against "component_2", by class if there are classes. */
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

    int64_t axis_count; /* how many leading features can be drawn: 0, 1 or 2 */
    double *features[2];
    struct axis axes[2];
};

/* Outputs on a line of `columns` points, or at the centres of `rows` by `columns` cells. */
struct plot_mesh {
    int64_t rows, columns;
    double margin;      /* beyond the sample, as a share of its extent, where the kernel allows */
    bool functions;     /* model_evaluate() in place of the outputs */
    bool filled;        /* the same on all ranks. If so, on rank 0: */
    double *x;          /* a value per column */
    double *outputs;    /* rows * columns values of each, in a raster's order */
    double range[2][2]; /* the outer edges */
};

/* Collective. Samples at most `most` rows. Close the plot even after a failure. */
bool plot_open(struct fit *fit, int64_t most, struct plot *plot);
void plot_close(struct plot *plot);

/* Collective. The sample's outputs, from `fit->fitted` or else from the model. */
bool plot_predict(struct plot *plot);

/* How many features the model is a function of, if a mesh can span them: 1 or 2, or else 0. */
int64_t plot_dimensions(const struct plot *plot);

/* Collective. Give the mesh's size, with one row for a line. It is left unfilled, without an
 * error, where the model cannot be evaluated on it. */
bool plot_evaluate(struct plot *plot, struct plot_mesh *mesh);

/* The layer that shows `values` in a filled mesh's cells. */
struct layer plot_raster(const struct plot_mesh *mesh, const double *values);

/* The first output whose name starts with `prefix`, or -1. */
int64_t plot_find_output(const model *m, const char *prefix);

/* Collective. Rank 0 writes its chart. */
bool plot_write(context *ctx, const struct chart *chart, const char *path);

#endif
