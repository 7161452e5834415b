#include "plot/scale.h"

#include "plot/svg.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

struct scale scale_start(struct axis axis) {
    struct scale scale = {.axis = axis, .low = INFINITY, .high = -INFINITY};
    if (axis.zero)
        scale_include(&scale, 0);
    if (axis.one)
        scale_include(&scale, 1);
    return scale;
}

bool scale_accepts(const struct scale *scale, double value) {
    return isfinite(value) && (!scale->axis.log || value > 0);
}

/* Leaves room for margins and differences. */
static const double largest = DBL_MAX / 8;

static double coordinate(const struct scale *scale, double value) {
    if (scale->axis.log)
        return log10(value);
    return fmax(fmin(value, largest), -largest);
}

void scale_include(struct scale *scale, double value) {
    if (!scale_accepts(scale, value))
        return;
    scale->low = fmin(scale->low, coordinate(scale, value));
    scale->high = fmax(scale->high, coordinate(scale, value));
}

double scale_share(const struct scale *scale, double value) {
    return (coordinate(scale, value) - scale->low) / (scale->high - scale->low);
}

/* A tick at digits * 10^exponent, if that is on the axis. Reading the number from text gives the
 * double that prints as it. */
static void add_tick(struct scale *scale, int64_t digits, int exponent) {
    struct short_text text;
    snprintf(text.text, sizeof text.text, "%" PRId64 "e%d", digits, exponent);
    double value = read_number(text.text, NULL);
    bool clamped = !scale->axis.log && fabs(value) > largest;
    if (!scale_accepts(scale, value) || clamped || scale->tick_count == MOST_TICKS)
        return;
    double share = scale_share(scale, value);
    if (share < -1e-9 || share > 1 + 1e-9)
        return;
    bool long_power = scale->axis.log && digits < 10 && (exponent > 4 || exponent < -3);
    struct tick tick = {.share = share, .label = text};
    if (!long_power)
        tick.label = show_number(value);
    scale->ticks[scale->tick_count++] = tick;
    scale->longest_label = (int)max64(scale->longest_label, (int64_t)strlen(tick.label.text));
}

/* The least of 1, 2, 5 and 10 that reaches `size`. */
static int64_t round_step(double size) {
    if (size <= 1)
        return 1;
    if (size <= 2)
        return 2;
    if (size <= 5)
        return 5;
    return 10;
}

/* At most about `most` multiples of 1, 2 or 5 times a power of ten. */
static void add_even_ticks(struct scale *scale, double low, double high, int most) {
    double least_step = fmax((high - low) / most, scale->axis.whole ? 1 : 1e-300);
    int exponent = (int)floor(log10(least_step));
    double unit = pow(10, exponent);
    int64_t step = round_step(least_step / unit);
    int64_t first = (int64_t)floor(low / unit / (double)step);
    for (int64_t i = first; i <= first + most + 1; i++)
        add_tick(scale, i * step, exponent);
}

static void add_log_ticks(struct scale *scale) {
    double decades = scale->high - scale->low;
    int step = (int)ceil(decades / 10);
    int first = step * (int)floor(scale->low / step);
    for (int exponent = first; exponent <= (int)ceil(scale->high); exponent += step) {
        add_tick(scale, 1, exponent);
        if (decades < 2.5) {
            add_tick(scale, 2, exponent);
            add_tick(scale, 5, exponent);
        }
    }
}

static void add_named_ticks(struct scale *scale) {
    int64_t step = ceil_div(scale->axis.name_count, MOST_TICKS);
    for (int64_t i = 0; i < scale->axis.name_count; i += step) {
        const char *name = scale->axis.names[i];
        scale->ticks[scale->tick_count++] =
            (struct tick){.share = scale_share(scale, (double)i + 1), .name = name};
        scale->longest_label =
            (int)max64(scale->longest_label, svg_text_length(name, LONGEST_NAME));
    }
}

static void add_ticks(struct scale *scale, int most) {
    scale->tick_count = scale->longest_label = 0;
    if (scale->axis.names)
        add_named_ticks(scale);
    else if (!scale->axis.log)
        add_even_ticks(scale, scale->low, scale->high, most);
    else if (scale->high - scale->low >= 1 || fabs(scale->high) > 290)
        add_log_ticks(scale);
    else
        add_even_ticks(scale, pow(10, scale->low), pow(10, scale->high), most);
}

/* What to add at each end. An axis whose values are all alike needs some length too. */
static double padding(const struct scale *scale, double margin) {
    double span = scale->high - scale->low;
    double size = fmax(fabs(scale->low), fabs(scale->high));
    double least_size = scale->axis.log ? 1 : 1e-280;
    if (span > 1e-12 * fmax(size, least_size))
        return margin * span;
    if (scale->axis.log || size < least_size)
        return 1;
    if (scale->axis.whole)
        return fmax(0.1 * size, 1);
    return 0.1 * size;
}

void scale_finish(struct scale *scale, double margin) {
    if (scale->low > scale->high) {
        scale->low = 0;
        scale->high = 1;
    }
    double extra = padding(scale, margin);
    scale->low -= extra;
    scale->high += extra;
    add_ticks(scale, 9);
    if (scale->longest_label > 8)
        add_ticks(scale, 5);
}

void scale_thin(struct scale *scale, int most) {
    if (scale->tick_count > most)
        add_ticks(scale, most);
}

uint32_t blend_colours(uint32_t from, uint32_t to, double share) {
    uint32_t blend = 0;
    for (unsigned shift = 0; shift < 24; shift += 8) {
        double a = (from >> shift) & 0xffU, b = (to >> shift) & 0xffU;
        blend |= (uint32_t)lround(a + share * (b - a)) << shift;
    }
    return blend;
}

/* Okabe and Ito's colours, then darker and lighter rounds of them. */
uint32_t palette_colour(int64_t index) {
    static const uint32_t colours[PALETTE_SIZE] = {0x0072b2, 0xd55e00, 0x009e73, 0xcc79a7,
                                                   0xe69f00, 0x56b4e9, 0xf0e442};
    if (index < 0)
        return 0x555555;
    int64_t round = index / PALETTE_SIZE % 3;
    uint32_t colour = colours[index % PALETTE_SIZE];
    if (round == 0)
        return colour;
    return blend_colours(colour, round == 1 ? BLACK : WHITE, 0.4);
}

/* Viridis, by van der Walt and Smith. */
uint32_t ramp_colour(double share) {
    static const uint32_t stops[] = {0x440154, 0x472d7b, 0x3b528b, 0x2c728e, 0x21918c,
                                     0x28ae80, 0x5ec962, 0xaddc30, 0xfde725};
    double place = fmin(fmax(share, 0), 1) * (double)(COUNT_OF(stops) - 1);
    int64_t below = min64((int64_t)place, COUNT_OF(stops) - 2);
    return blend_colours(stops[below], stops[below + 1], place - (double)below);
}
