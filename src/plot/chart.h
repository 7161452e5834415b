/* Self-contained SVG charts from plain arrays. Not collective: call on one rank.
 *
 *     struct layer layers[] = {
 *         {.kind = LAYER_BAND, .label = "95%", .count = n, .x = x, .y = low, .y_upper = high},
 *         {.kind = LAYER_LINE, .label = "mean", .count = n, .x = x, .y = mean},
 *     };
 *     struct chart chart = {.title = "Fit", .x.label = "year", .y.label = "co2",
 *                           .layers = layers, .layer_count = COUNT_OF(layers)};
 *     return chart_write(ctx, &chart, path);
 *
 * Any text may be NULL, or a user's. The axes span the data. A point that is not finite, or not
 * positive on a log axis, is left out, and breaks its line or band. */
#ifndef MERCER_PLOT_CHART_H
#define MERCER_PLOT_CHART_H

#include "core/context.h"

enum layer_kind {
    LAYER_LINE,   /* through (x, y) in the order given */
    LAYER_POINTS, /* at (x, y), coloured by `values` if there are any; any number of them */
    LAYER_BAND,   /* between y and y_upper, along x in the order given */
    LAYER_BARS,   /* upright, from y to y_upper at each x */
    LAYER_MARKER, /* a vertical line at x[0] */
    LAYER_RASTER  /* `values` in equal cells that fill x_range by y_range */
};

/* Colours count from 0 through a palette that colour-blind readers can tell apart. */
enum { COLOUR_GREY = -1 };

struct layer {
    enum layer_kind kind;
    const char *label; /* for the legend; NULL leaves the layer out of it */
    int64_t colour;
    bool dashed, fine; /* fine points leave what is under them seen */

    int64_t count;
    const double *x; /* NULL stands for 1, 2, 3, ... */
    const double *y, *y_upper;
    const double *values;
    int64_t x_stride, y_stride, value_stride; /* 0 stands for 1 */

    /* A raster's cell (row, column) is value number row * columns + column; row 0 is at the bottom.
     * The ranges are its outer edges, low then high. A cell that is not finite stays blank. */
    int64_t rows, columns;
    double x_range[2], y_range[2];
    const double *tallies; /* makes it a table, with these numbers in its cells if they fit */
};

struct axis {
    const char *label;
    bool log;
    bool whole;     /* ticks at whole numbers only */
    bool zero, one; /* it takes in these numbers */

    /* Optional: the ticks at 1, 2, 3, ... have these names in place of numbers. */
    const char *const *names;
    int64_t name_count;
};

struct chart {
    const char *title;
    struct axis x, y;
    const struct layer *layers; /* drawn in order, so rasters and bands go first */
    int64_t layer_count;
    double aspect; /* the length of a unit of y over that of x; 0 fills the usual frame */

    /* All layers' `values` share one meaning. With a category count they are 0-based categories,
     * listed in the legend by name or else by number; without, they get a colour bar. */
    struct axis value;
    int64_t category_count;
    const char *const *category_names;
};

bool chart_write(context *ctx, const struct chart *chart, const char *path);

/* Several as the panels of one figure, two abreast. */
enum { MOST_PANELS = 4 };
bool chart_write_panels(context *ctx, const struct chart *charts, int count, const char *path);

#endif
