/* The inside of a chart's frame: the extent of its layers, and their drawing. */
#ifndef MERCER_PLOT_LAYERS_H
#define MERCER_PLOT_LAYERS_H

#include "plot/scale.h"
#include "plot/svg.h"

struct canvas {
    context *ctx;
    const struct chart *chart;
    FILE *out;
    struct box frame;
    struct scale x, y, value;
    bool has_raster, has_table;
};

/* Sets the three scales to span the layers. */
void canvas_fit_scales(struct canvas *canvas);

/* The colour for a share of the value's scale. A table's is palest where it is least. */
uint32_t canvas_colour(const struct canvas *canvas, double share);

bool canvas_draw_layer(const struct canvas *canvas, const struct layer *layer);

/* The legend's sample of a layer, centred on (x, y). */
void canvas_draw_sample(const struct canvas *canvas, const struct layer *layer, int x, int y);

#endif
