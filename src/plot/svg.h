/* Pieces of SVG. Lengths are whole tenths of a pixel, which print alike in every locale. */
#ifndef MERCER_PLOT_SVG_H
#define MERCER_PLOT_SVG_H

#include "core/context.h"

#include <stdio.h>

struct box {
    int left, top, width, height;
};

/* The place at a share of the box's width from its left, or of its height from its bottom. */
int box_x(struct box box, double share);
int box_y(struct box box, double share);

/* Any bytes as XML text, cut to `most` characters with an ellipsis. */
void svg_escape(FILE *out, const char *text, int most);

/* How many characters svg_escape() shows. */
int svg_text_length(const char *text, int most);

/* A text element with further `attributes`; nothing for a NULL text. */
void svg_text(FILE *out, int x, int y, const char *attributes, const char *text, int most);

/* An embedded PNG that fills the box. Pixels are 0xAARRGGBB, by rows from the top. */
bool svg_image(context *ctx, FILE *out, struct box box, const uint32_t *pixels, int64_t rows,
               int64_t columns);

#endif
