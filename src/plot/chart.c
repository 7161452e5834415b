/* What surrounds a chart's layers: frame, axes, title, colour bar and legend. */
#include "plot/chart.h"

#include "io/atomic_file.h"
#include "plot/layers.h"

#include <math.h>

/* In tenths of a pixel. A character's width is a generous average, as the font is the viewer's. */
enum {
    FRAME_WIDTH = 6000,
    FRAME_HEIGHT = 4200,
    TOP_MARGIN = 480,
    BOTTOM_MARGIN = 620,
    GAP = 200,
    TICK = 50,
    FONT = 130,
    CHARACTER = 85,
    BAR_WIDTH = 160,
    SAMPLE_WIDTH = 260,
    LEGEND_LINE = 200,
    LEGEND_ROWS = FRAME_HEIGHT / LEGEND_LINE
};

/* In characters, and entries. */
enum { LONGEST_TITLE = 70, LONGEST_LABEL = 56, LONGEST_ENTRY = 32, MOST_ENTRIES = 3 * LEGEND_ROWS };

static int tick_y(struct box box, const struct tick *tick) {
    return box.top + (int)lround((1 - tick->share) * box.height);
}

static void draw_upright_label(const struct canvas *canvas, int x, const char *label) {
    svg_text(canvas->out, -(canvas->frame.top + canvas->frame.height / 2), x,
             "text-anchor='middle' transform='rotate(-90)'", label, LONGEST_LABEL);
}

static void draw_outline(FILE *out, struct box box) {
    fprintf(out,
            "<rect x='%d' y='%d' width='%d' height='%d' fill='none' stroke='#555' "
            "stroke-width='10'/>\n",
            box.left, box.top, box.width, box.height);
}

/* A tick outside the frame at (x, y), and its grid line. `direction` is 'h' or 'v'. */
static void draw_rule(FILE *out, int x, int y, char direction, int outward, int inward) {
    fprintf(out, "<path d='M%d,%d%c%d' stroke='#555' stroke-width='10'/>", x, y, direction,
            outward);
    fprintf(out, "<path d='M%d,%d%c%d' stroke='#e6e6e6' stroke-width='10'/>\n", x, y, direction,
            inward);
}

static void draw_axes(const struct canvas *canvas) {
    FILE *out = canvas->out;
    struct box frame = canvas->frame;
    int bottom = frame.top + frame.height, middle = frame.left + frame.width / 2;
    for (int i = 0; i < canvas->x.tick_count; i++) {
        const struct tick *tick = &canvas->x.ticks[i];
        int x = frame.left + (int)lround(tick->share * frame.width);
        draw_rule(out, x, bottom, 'v', TICK, -frame.height);
        svg_text(out, x, bottom + GAP + 20, "class='x' text-anchor='middle'", tick->label.text,
                 LONGEST_LABEL);
    }
    for (int i = 0; i < canvas->y.tick_count; i++) {
        const struct tick *tick = &canvas->y.ticks[i];
        draw_rule(out, frame.left, tick_y(frame, tick), 'h', -TICK, frame.width);
        svg_text(out, frame.left - 2 * TICK, tick_y(frame, tick) + FONT / 3,
                 "class='y' text-anchor='end'", tick->label.text, LONGEST_LABEL);
    }
    svg_text(out, middle, bottom + BOTTOM_MARGIN - 150, "text-anchor='middle'",
             canvas->chart->x.label, LONGEST_LABEL);
    draw_upright_label(canvas, GAP + 30, canvas->chart->y.label);
    svg_text(out, middle, TOP_MARGIN - 180, "text-anchor='middle' font-size='160'",
             canvas->chart->title, LONGEST_TITLE);
}

/* With its ticks and label; 0 where there is no bar. */
static int colour_bar_width(const struct canvas *canvas) {
    const struct chart *chart = canvas->chart;
    for (int64_t i = 0; i < chart->layer_count && chart->category_count == 0; i++)
        if (chart->layers[i].values)
            return BAR_WIDTH + 2 * TICK + canvas->value.longest_label * CHARACTER + 2 * GAP;
    return 0;
}

static void draw_colour_bar(const struct canvas *canvas, int left) {
    FILE *out = canvas->out;
    struct box bar = {left, canvas->frame.top, BAR_WIDTH, canvas->frame.height};
    fputs("<linearGradient id='ramp' x1='0' y1='1' x2='0' y2='0'>", out);
    for (int percent = 0; percent <= 100; percent += 5)
        fprintf(out, "<stop offset='%d%%' stop-color='#%06x'/>", percent,
                (unsigned)ramp_colour(percent / 100.0));
    fprintf(out,
            "</linearGradient>\n<rect x='%d' y='%d' width='%d' height='%d' fill='url(#ramp)'/>\n",
            bar.left, bar.top, bar.width, bar.height);
    draw_outline(out, bar);
    for (int i = 0; i < canvas->value.tick_count; i++) {
        const struct tick *tick = &canvas->value.ticks[i];
        draw_rule(out, left + BAR_WIDTH, tick_y(bar, tick), 'h', TICK, 0);
        svg_text(out, left + BAR_WIDTH + 2 * TICK, tick_y(bar, tick) + FONT / 3, "class='value'",
                 tick->label.text, LONGEST_LABEL);
    }
    draw_upright_label(canvas, left + colour_bar_width(canvas) - GAP, canvas->chart->value.label);
}

struct legend {
    int count, column_width;
    struct layer entries[MOST_ENTRIES]; /* a label, and the style of its sample */
    struct short_text numbers[MOST_ENTRIES];
};

static void legend_add(struct legend *legend, struct layer entry) {
    static const struct layer overflow = {
        .kind = LAYER_POINTS, .colour = COLOUR_GREY, .label = "and more"};
    if (legend->count == MOST_ENTRIES)
        entry = overflow;
    else
        legend->count++;
    legend->entries[legend->count - 1] = entry;
    int width = SAMPLE_WIDTH + svg_text_length(entry.label, LONGEST_ENTRY) * CHARACTER + GAP;
    legend->column_width = (int)max64(legend->column_width, width);
}

static void legend_fill(struct legend *legend, const struct chart *chart) {
    for (int64_t i = 0; i < chart->layer_count; i++)
        if (chart->layers[i].label)
            legend_add(legend, chart->layers[i]);
    for (int64_t i = 0; i < min64(chart->category_count, MOST_ENTRIES + 1); i++) {
        struct short_text *number = &legend->numbers[min64(i, MOST_ENTRIES - 1)];
        *number = show_number((double)i);
        const char *name = chart->category_names ? chart->category_names[i] : number->text;
        legend_add(legend, (struct layer){.kind = LAYER_POINTS, .colour = i, .label = name});
    }
}

static void draw_legend(const struct canvas *canvas, const struct legend *legend, int left) {
    for (int i = 0; i < legend->count; i++) {
        int x = left + i / LEGEND_ROWS * legend->column_width;
        int y = canvas->frame.top + i % LEGEND_ROWS * LEGEND_LINE + LEGEND_LINE / 2;
        canvas_draw_sample(canvas, &legend->entries[i], x + SAMPLE_WIDTH / 3, y);
        svg_text(canvas->out, x + SAMPLE_WIDTH, y + FONT / 3, "class='legend'",
                 legend->entries[i].label, LONGEST_ENTRY);
    }
}

static void begin_document(FILE *out, const char *title, int width, int height) {
    fprintf(out,
            "<?xml version='1.0' encoding='UTF-8'?>\n"
            "<svg xmlns='http://www.w3.org/2000/svg' xmlns:xlink='http://www.w3.org/1999/xlink' "
            "width='%d' height='%d' viewBox='0 0 %d %d' font-family='sans-serif' font-size='%d' "
            "fill='#222'>\n<title>",
            width / 10, height / 10, width, height, FONT);
    svg_escape(out, title, LONGEST_TITLE);
    fprintf(out, "</title>\n<rect width='%d' height='%d' fill='#fff'/>\n", width, height);
}

static bool draw_chart(context *ctx, const struct chart *chart, FILE *out) {
    struct canvas canvas = {.ctx = ctx, .chart = chart, .out = out};
    struct legend legend = {0};
    canvas_fit_scales(&canvas);
    legend_fill(&legend, chart);

    int left = 2 * GAP + TICK + canvas.y.longest_label * CHARACTER;
    canvas.frame = (struct box){left, TOP_MARGIN, FRAME_WIDTH, FRAME_HEIGHT};
    int bar_left = left + FRAME_WIDTH + GAP, legend_left = bar_left + colour_bar_width(&canvas);
    int64_t right = max64(legend_left + ceil_div(legend.count, LEGEND_ROWS) * legend.column_width,
                          bar_left + canvas.x.longest_label * CHARACTER / 2);
    begin_document(out, chart->title, 10 * (int)ceil_div(right, 10),
                   TOP_MARGIN + FRAME_HEIGHT + BOTTOM_MARGIN);

    draw_axes(&canvas);
    for (int64_t i = 0; i < chart->layer_count; i++)
        if (!canvas_draw_layer(&canvas, &chart->layers[i]))
            return false;
    draw_outline(out, canvas.frame);
    if (legend_left > bar_left)
        draw_colour_bar(&canvas, bar_left);
    draw_legend(&canvas, &legend, legend_left);
    fputs("</svg>\n", out);
    return true;
}

bool chart_write(context *ctx, const struct chart *chart, const char *path) {
    struct atomic_file file = {0};
    bool ok = atomic_file_open(ctx, path, &file) && draw_chart(ctx, chart, file.stream) &&
              atomic_file_commit(&file);
    atomic_file_discard(&file);
    return ok;
}
