/* A chart's scales: from data to a position along an axis or to a colour, and round ticks. */
#ifndef MERCER_PLOT_SCALE_H
#define MERCER_PLOT_SCALE_H

#include "core/text/text.h"
#include "plot/chart.h"

enum { MOST_TICKS = 32, LONGEST_NAME = 14 };

struct tick {
    double share; /* of the axis's length */
    struct short_text label;
    const char *name; /* stands for the label, unless it is NULL */
};

static inline const char *tick_text(const struct tick *tick) {
    return tick->name ? tick->name : tick->label.text;
}

struct scale {
    struct axis axis;
    double low, high; /* base-10 logarithms on a log axis */
    int tick_count, longest_label;
    struct tick ticks[MOST_TICKS];
};

/* Start, include the data, then finish with a margin given as a share of the range. */
struct scale scale_start(struct axis axis);
bool scale_accepts(const struct scale *scale, double value);
void scale_include(struct scale *scale, double value);
void scale_finish(struct scale *scale, double margin);

/* Replaces the ticks by about so many at most, if there are more. */
void scale_thin(struct scale *scale, int most);

/* 0 at the low end and 1 at the high end. */
double scale_share(const struct scale *scale, double value);

/* Colours are 0xRRGGBB. */
uint32_t palette_colour(int64_t index);
uint32_t ramp_colour(double share);
uint32_t blend_colours(uint32_t from, uint32_t to, double share);
enum { PALETTE_SIZE = 7, BLACK = 0, WHITE = 0xffffff };

#endif
