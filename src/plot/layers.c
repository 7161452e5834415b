#include "plot/layers.h"

#include "core/memory/pool.h"

#include <math.h>
#include <string.h>

enum { POINT_RADIUS = 32, FINE_RADIUS = 11, POINT_CELL = 20 };
enum { SMALLEST_FONT = 60, LARGEST_FONT = 160 };
static const uint32_t opaque = 0xff000000;

static double x_at(const struct layer *layer, int64_t i) {
    if (!layer->x)
        return (double)(i + 1);
    return layer->x[i * max64(layer->x_stride, 1)];
}

static double y_at(const struct layer *layer, const double *y, int64_t i) {
    return y[i * max64(layer->y_stride, 1)];
}

static double value_at(const struct layer *layer, int64_t i) {
    return layer->values[i * max64(layer->value_stride, 1)];
}

static bool has_place(const struct canvas *canvas, double x, double y) {
    return scale_accepts(&canvas->x, x) && scale_accepts(&canvas->y, y);
}

static bool has_upper(const struct layer *layer) {
    return layer->kind == LAYER_BAND || layer->kind == LAYER_BARS;
}

static bool is_visible(const struct canvas *canvas, const struct layer *layer, int64_t i) {
    return has_place(canvas, x_at(layer, i), y_at(layer, layer->y, i)) &&
           (!has_upper(layer) || scale_accepts(&canvas->y, y_at(layer, layer->y_upper, i)));
}

static void include_series(struct canvas *canvas, const struct layer *layer) {
    for (int64_t i = 0; i < layer->count; i++) {
        if (!is_visible(canvas, layer, i))
            continue;
        scale_include(&canvas->x, x_at(layer, i));
        scale_include(&canvas->y, y_at(layer, layer->y, i));
        if (has_upper(layer))
            scale_include(&canvas->y, y_at(layer, layer->y_upper, i));
        if (layer->values)
            scale_include(&canvas->value, value_at(layer, i));
    }
}

static void include_raster(struct canvas *canvas, const struct layer *layer) {
    for (int edge = 0; edge < 2; edge++) {
        scale_include(&canvas->x, layer->x_range[edge]);
        scale_include(&canvas->y, layer->y_range[edge]);
    }
    for (int64_t i = 0; i < layer->rows * layer->columns; i++)
        scale_include(&canvas->value, value_at(layer, i));
}

void canvas_fit_scales(struct canvas *canvas) {
    const struct chart *chart = canvas->chart;
    canvas->x = scale_start(chart->x);
    canvas->y = scale_start(chart->y);
    canvas->value = scale_start(chart->value);
    for (int64_t i = 0; i < chart->layer_count; i++) {
        const struct layer *layer = &chart->layers[i];
        if (layer->kind == LAYER_RASTER) {
            include_raster(canvas, layer);
            canvas->has_raster = true;
            canvas->has_table = layer->tallies != NULL;
        } else if (layer->kind == LAYER_MARKER) {
            scale_include(&canvas->x, x_at(layer, 0));
        } else {
            include_series(canvas, layer);
        }
    }
    double margin = canvas->has_raster ? 0 : 0.04;
    scale_finish(&canvas->x, margin);
    scale_finish(&canvas->y, margin);
    scale_finish(&canvas->value, 0);
}

uint32_t canvas_colour(const struct canvas *canvas, double share) {
    if (canvas->has_table)
        return blend_colours(0xdeebf7, 0x08306b, share);
    return ramp_colour(share);
}

static int place_x(const struct canvas *canvas, double x) {
    return box_x(canvas->frame, scale_share(&canvas->x, x));
}

static int place_y(const struct canvas *canvas, double y) {
    return box_y(canvas->frame, scale_share(&canvas->y, y));
}

/* Opens a path's data, in the style of a line, a band or bars. */
static void begin_path(FILE *out, const struct layer *layer) {
    unsigned colour = palette_colour(layer->colour);
    if (layer->kind == LAYER_BAND)
        fprintf(out, "<path fill='#%06x' fill-opacity='0.25' d='", colour);
    else if (layer->kind == LAYER_BARS)
        fprintf(out,
                "<path class='bars' stroke='#%06x' stroke-width='10' stroke-opacity='0.35' d='",
                colour);
    else
        fprintf(out,
                "<path fill='none' stroke='#%06x' stroke-width='18' stroke-linejoin='round' "
                "stroke-linecap='round'%s d='",
                colour, layer->dashed ? " stroke-dasharray='60 55'" : "");
}

/* Adds the points from `first` to `last`, in either direction, but for those that stay in place. */
static void trace(const struct canvas *canvas, const struct layer *layer, const double *ys,
                  int64_t first, int64_t last) {
    int64_t step = last < first ? -1 : 1;
    int previous_x = -1, previous_y = -1;
    for (int64_t i = first; i != last + step; i += step) {
        int x = place_x(canvas, x_at(layer, i)), y = place_y(canvas, y_at(layer, ys, i));
        if (x != previous_x || y != previous_y)
            fprintf(canvas->out, " %d,%d", x, y);
        previous_x = x;
        previous_y = y;
    }
}

static void draw_path(const struct canvas *canvas, const struct layer *layer) {
    begin_path(canvas->out, layer);
    for (int64_t start = 0, end = 0; start < layer->count; start = end + 1) {
        end = start;
        while (end < layer->count && is_visible(canvas, layer, end))
            end++;
        if (end == start)
            continue;
        fputc('M', canvas->out);
        trace(canvas, layer, layer->y, start, end - 1);
        if (layer->kind == LAYER_BAND) {
            trace(canvas, layer, layer->y_upper, end - 1, start);
            fputs("Z", canvas->out);
        } else {
            fputs("h0", canvas->out); /* shows a lone point */
        }
    }
    fputs("'/>\n", canvas->out);
}

static void draw_bars(const struct canvas *canvas, const struct layer *layer) {
    begin_path(canvas->out, layer);
    for (int64_t i = 0; i < layer->count; i++)
        if (is_visible(canvas, layer, i))
            fprintf(canvas->out, "M%d,%dV%d", place_x(canvas, x_at(layer, i)),
                    place_y(canvas, y_at(layer, layer->y, i)),
                    place_y(canvas, y_at(layer, layer->y_upper, i)));
    fputs("'/>\n", canvas->out);
}

static void draw_marker(const struct canvas *canvas, const struct layer *layer) {
    if (!scale_accepts(&canvas->x, x_at(layer, 0)))
        return;
    begin_path(canvas->out, layer);
    fprintf(canvas->out, "M%d,%dv%d'/>\n", place_x(canvas, x_at(layer, 0)), canvas->frame.top,
            canvas->frame.height);
}

/* The category that a value stands for, or COLOUR_GREY. */
static int64_t category_of(const struct chart *chart, double value) {
    if (value >= 0 && value < (double)chart->category_count)
        return (int64_t)value;
    return COLOUR_GREY;
}

/* Each round of the palette has its own shape. */
static void draw_point(FILE *out, int x, int y, int64_t index, uint32_t colour) {
    static const char *const shapes[] = {"m-28-28h56v56h-56z", "m0-40 38 66h-76z",
                                         "m0-40 40 40-40 40-40-40z"};
    int64_t shape = max64(index, 0) / PALETTE_SIZE % (COUNT_OF(shapes) + 1);
    if (shape == 0)
        fprintf(out, "<circle cx='%d' cy='%d' r='%d'", x, y, POINT_RADIUS);
    else
        fprintf(out, "<path d='M%d,%d%s'", x, y, shapes[shape - 1]);
    fprintf(out, " fill='#%06x'/>\n", (unsigned)colour);
}

static bool is_on_ramp(const struct canvas *canvas, double value) {
    return canvas->chart->category_count == 0 && scale_accepts(&canvas->value, value);
}

static void draw_valued_point(const struct canvas *canvas, int x, int y, double value) {
    int64_t category = category_of(canvas->chart, value);
    uint32_t colour = palette_colour(category);
    if (is_on_ramp(canvas, value))
        colour = ramp_colour(scale_share(&canvas->value, value));
    draw_point(canvas->out, x, y, category, colour);
}

/* A point that would hide another is left out, which bounds the file's size. */
static bool draw_points(const struct canvas *canvas, const struct layer *layer) {
    struct pool pool = {.ctx = canvas->ctx};
    struct box frame = canvas->frame;
    int64_t across = frame.width / POINT_CELL + 1, cells = across * (frame.height / POINT_CELL + 1);
    bool *taken = NEW(&pool, cells, bool);
    if (!taken)
        return false;
    bool crowded = layer->count > 2000;
    const char *outline = canvas->has_raster ? "#222" : "#fff";
    int outline_width = crowded && !layer->fine ? 0 : 5;
    fprintf(canvas->out, "<g stroke='%s' stroke-width='%d' fill-opacity='%s'>\n", outline,
            outline_width, crowded ? "0.6" : "0.9");
    for (int64_t i = 0; i < layer->count; i++) {
        if (!is_visible(canvas, layer, i))
            continue;
        int x = place_x(canvas, x_at(layer, i)), y = place_y(canvas, y_at(layer, layer->y, i));
        bool *cell = &taken[(y - frame.top) / POINT_CELL * across + (x - frame.left) / POINT_CELL];
        if (*cell)
            continue;
        *cell = true;
        if (layer->fine)
            fprintf(canvas->out, "<circle cx='%d' cy='%d' r='%d' fill='#fff'/>\n", x, y,
                    FINE_RADIUS);
        else if (layer->values)
            draw_valued_point(canvas, x, y, value_at(layer, i));
        else
            draw_point(canvas->out, x, y, layer->colour, palette_colour(layer->colour));
    }
    fputs("</g>\n", canvas->out);
    pool_release(&pool);
    return true;
}

/* Regions are paler than their category's points, which lie on top. */
static uint32_t cell_pixel(const struct canvas *canvas, double value) {
    int64_t category = category_of(canvas->chart, value);
    if (category != COLOUR_GREY)
        return opaque | blend_colours(palette_colour(category), WHITE, 0.7);
    if (is_on_ramp(canvas, value))
        return opaque | ramp_colour(scale_share(&canvas->value, value));
    return 0;
}

/* Viewers blur an image's pixels, so a table's cells are shapes. */
static void draw_table(const struct canvas *canvas, const struct layer *layer, struct box box) {
    int64_t rows = layer->rows, columns = layer->columns, digits = 1;
    for (int64_t i = 0; i < rows * columns; i++)
        digits = max64(digits, (int64_t)strlen(show_number(layer->tallies[i]).text));
    int font = (int)min64(min64(LARGEST_FONT, 7 * (int64_t)box.height / (10 * rows)),
                          14 * (int64_t)box.width / (10 * digits * columns));
    for (int64_t i = 0; i < rows * columns; i++) {
        if (!scale_accepts(&canvas->value, value_at(layer, i)))
            continue;
        double share = scale_share(&canvas->value, value_at(layer, i));
        int64_t column = i % columns, row = rows - 1 - i / columns;
        int left = (int)(column * box.width / columns), top = (int)(row * box.height / rows);
        int width = (int)((column + 1) * box.width / columns) - left;
        int height = (int)((row + 1) * box.height / rows) - top;
        fprintf(canvas->out, "<rect x='%d' y='%d' width='%d' height='%d' fill='#%06x'/>\n",
                box.left + left, box.top + top, width, height,
                (unsigned)canvas_colour(canvas, share));
        char style[96];
        snprintf(style, sizeof style, "class='tally' text-anchor='middle' font-size='%d' fill='%s'",
                 font, share > 0.5 ? "#fff" : "#222");
        if (font >= SMALLEST_FONT)
            svg_text(canvas->out, box.left + left + width / 2,
                     box.top + top + height / 2 + font / 3, style,
                     show_number(layer->tallies[i]).text, (int)digits);
    }
}

static bool draw_raster(const struct canvas *canvas, const struct layer *layer) {
    int64_t rows = layer->rows, columns = layer->columns;
    if (rows < 1 || columns < 1 || !has_place(canvas, layer->x_range[0], layer->y_range[0]) ||
        !has_place(canvas, layer->x_range[1], layer->y_range[1]))
        return true;
    int left = place_x(canvas, layer->x_range[0]), top = place_y(canvas, layer->y_range[1]);
    int right = place_x(canvas, layer->x_range[1]), bottom = place_y(canvas, layer->y_range[0]);
    struct box box = {.left = left,
                      .top = top,
                      .width = (int)max64(right - left, 10),
                      .height = (int)max64(bottom - top, 10)};
    if (layer->tallies) {
        draw_table(canvas, layer, box);
        return true;
    }
    struct pool pool = {.ctx = canvas->ctx};
    uint32_t *pixels = NEW(&pool, rows * columns, uint32_t);
    if (!pixels)
        return false;
    for (int64_t row = 0; row < rows; row++)
        for (int64_t column = 0; column < columns; column++)
            pixels[(rows - 1 - row) * columns + column] =
                cell_pixel(canvas, value_at(layer, row * columns + column));
    bool ok = svg_image(canvas->ctx, canvas->out, box, pixels, rows, columns);
    pool_release(&pool);
    return ok;
}

bool canvas_draw_layer(const struct canvas *canvas, const struct layer *layer) {
    if (layer->kind == LAYER_RASTER)
        return draw_raster(canvas, layer);
    if (layer->kind == LAYER_POINTS)
        return draw_points(canvas, layer);
    if (layer->kind == LAYER_MARKER)
        draw_marker(canvas, layer);
    else if (layer->kind == LAYER_BARS)
        draw_bars(canvas, layer);
    else
        draw_path(canvas, layer);
    return true;
}

void canvas_draw_sample(const struct canvas *canvas, const struct layer *layer, int x, int y) {
    if (layer->kind == LAYER_POINTS || layer->kind == LAYER_RASTER) {
        int64_t colour = layer->values ? COLOUR_GREY : layer->colour;
        draw_point(canvas->out, x, y, colour, palette_colour(colour));
        return;
    }
    begin_path(canvas->out, layer);
    const char *shape = "h180";
    if (layer->kind == LAYER_BAND)
        shape = "v-55h180v110h-180z";
    else if (layer->kind == LAYER_BARS)
        shape = "m90-70v140";
    fprintf(canvas->out, "M%d,%d%s'/>\n", x - 90, y, shape);
}
