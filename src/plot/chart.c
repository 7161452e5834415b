/* What surrounds a chart's layers: frame, axes, title, colour bar and legend. */
#include "plot/chart.h"

#include "core/memory/pool.h"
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
    SHORTEST_BAR = 2400,
    SAMPLE_WIDTH = 260,
    LEGEND_LINE = 200,
    LEGEND_ROWS = FRAME_HEIGHT / LEGEND_LINE
};

/* In characters, and entries. */
enum { LONGEST_TITLE = 70, LONGEST_LABEL = 56, LONGEST_ENTRY = 32, MOST_ENTRIES = 3 * LEGEND_ROWS };

static void draw_upright_label(FILE *out, struct box box, int x, const char *label) {
    svg_text(out, -(box.top + box.height / 2), x, "text-anchor='middle' transform='rotate(-90)'",
             label, LONGEST_LABEL);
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

static int longest_tick(const struct scale *scale) {
    return scale->axis.names ? LONGEST_NAME : LONGEST_LABEL;
}

/* The room that names take under the x axis if they must stand upright; else 0. */
static int upright_room(const struct canvas *canvas) {
    int length = canvas->x.longest_label * CHARACTER;
    if (canvas->x.axis.names && length * canvas->x.tick_count > canvas->frame.width)
        return length;
    return 0;
}

static void draw_axes(const struct canvas *canvas) {
    FILE *out = canvas->out;
    struct box frame = canvas->frame;
    int bottom = frame.top + frame.height, upright = upright_room(canvas);
    for (int i = 0; i < canvas->x.tick_count; i++) {
        const struct tick *tick = &canvas->x.ticks[i];
        int x = box_x(frame, tick->share);
        draw_rule(out, x, bottom, 'v', TICK, canvas->has_table ? 0 : -frame.height);
        if (upright)
            svg_text(out, -(bottom + 2 * TICK), x + FONT / 3,
                     "class='x' text-anchor='end' transform='rotate(-90)'", tick_text(tick),
                     LONGEST_NAME);
        else
            svg_text(out, x, bottom + GAP + 20, "class='x' text-anchor='middle'", tick_text(tick),
                     longest_tick(&canvas->x));
    }
    for (int i = 0; i < canvas->y.tick_count; i++) {
        const struct tick *tick = &canvas->y.ticks[i];
        int y = box_y(frame, tick->share);
        draw_rule(out, frame.left, y, 'h', -TICK, canvas->has_table ? 0 : frame.width);
        svg_text(out, frame.left - 2 * TICK, y + FONT / 3, "class='y' text-anchor='end'",
                 tick_text(tick), longest_tick(&canvas->y));
    }
    svg_text(out, frame.left + frame.width / 2, bottom + upright + BOTTOM_MARGIN - 150,
             "text-anchor='middle'", canvas->chart->x.label, LONGEST_LABEL);
    draw_upright_label(out, frame, GAP + 30, canvas->chart->y.label);
}

/* With its ticks and label; 0 where there is no bar. */
static int colour_bar_width(const struct canvas *canvas) {
    const struct chart *chart = canvas->chart;
    if (chart->category_count > 0)
        return 0;
    for (int64_t i = 0; i < chart->layer_count; i++)
        if (chart->layers[i].values)
            return BAR_WIDTH + 2 * TICK + canvas->value.longest_label * CHARACTER + 2 * GAP;
    return 0;
}

static int bar_height(const struct canvas *canvas) {
    return (int)max64(canvas->frame.height, SHORTEST_BAR);
}

static void draw_colour_bar(const struct canvas *canvas, int left, int number) {
    FILE *out = canvas->out;
    struct box bar = {
        .left = left, .top = canvas->frame.top, .width = BAR_WIDTH, .height = bar_height(canvas)};
    fprintf(out, "<linearGradient id='ramp%d' x1='0' y1='1' x2='0' y2='0'>", number);
    for (int percent = 0; percent <= 100; percent += 5)
        fprintf(out, "<stop offset='%d%%' stop-color='#%06x'/>", percent,
                (unsigned)canvas_colour(canvas, percent / 100.0));
    fprintf(out,
            "</linearGradient>\n<rect x='%d' y='%d' width='%d' height='%d' fill='url(#ramp%d)'/>\n",
            bar.left, bar.top, bar.width, bar.height, number);
    draw_outline(out, bar);
    for (int i = 0; i < canvas->value.tick_count; i++) {
        const struct tick *tick = &canvas->value.ticks[i];
        int y = box_y(bar, tick->share);
        draw_rule(out, left + BAR_WIDTH, y, 'h', TICK, 0);
        svg_text(out, left + BAR_WIDTH + 2 * TICK, y + FONT / 3, "class='value'", tick->label.text,
                 LONGEST_LABEL);
    }
    draw_upright_label(out, bar, left + colour_bar_width(canvas) - GAP, canvas->chart->value.label);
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

struct panel {
    struct canvas canvas;
    struct legend legend;
    int bar_left, legend_left, title_middle;
    int width, height;
};

/* The usual frame shrinks along one side to give the aspect. */
static void shape_frame(struct canvas *canvas) {
    struct box *frame = &canvas->frame;
    *frame = (struct box){.top = TOP_MARGIN, .width = FRAME_WIDTH, .height = FRAME_HEIGHT};
    double shape =
        canvas->chart->aspect * (canvas->y.high - canvas->y.low) / (canvas->x.high - canvas->x.low);
    if (shape > 0.05 && shape < 20) {
        frame->width = (int)lround(fmin(FRAME_WIDTH, FRAME_HEIGHT / shape));
        frame->height = (int)lround(fmin(FRAME_HEIGHT, FRAME_WIDTH * shape));
        scale_thin(&canvas->x,
                   (int)max64(2, frame->width / (GAP + canvas->x.longest_label * CHARACTER)));
        scale_thin(&canvas->y, (int)max64(2, frame->height / (2 * FONT)));
    }
    frame->left = 2 * GAP + TICK + canvas->y.longest_label * CHARACTER;
}

static void lay_out(struct panel *panel) {
    struct canvas *canvas = &panel->canvas;
    const struct legend *legend = &panel->legend;
    canvas_fit_scales(canvas);
    legend_fill(&panel->legend, canvas->chart);
    shape_frame(canvas);
    struct box frame = canvas->frame;
    int half_title = svg_text_length(canvas->chart->title, LONGEST_TITLE) * CHARACTER / 2 + GAP;
    panel->title_middle = (int)max64(frame.left + frame.width / 2, half_title);
    panel->bar_left = frame.left + frame.width + GAP;
    panel->legend_left = panel->bar_left + colour_bar_width(canvas);
    int64_t right =
        max64(panel->legend_left + ceil_div(legend->count, LEGEND_ROWS) * legend->column_width,
              panel->bar_left + canvas->x.longest_label * CHARACTER / 2);
    panel->width = 10 * (int)ceil_div(max64(right, panel->title_middle + half_title), 10);
    int64_t beside = min64(legend->count, LEGEND_ROWS) * LEGEND_LINE;
    if (colour_bar_width(canvas) > 0)
        beside = max64(beside, bar_height(canvas));
    int64_t below = max64(frame.height + upright_room(canvas), beside);
    panel->height = 10 * (int)ceil_div(TOP_MARGIN + below + BOTTOM_MARGIN, 10);
}

static bool draw_panel(const struct panel *panel, int number, int left, int top) {
    const struct canvas *canvas = &panel->canvas;
    const struct chart *chart = canvas->chart;
    fprintf(canvas->out, "<g class='panel' transform='translate(%d,%d)'>\n", left, top);
    draw_axes(canvas);
    svg_text(canvas->out, panel->title_middle, TOP_MARGIN - 180,
             "class='title' text-anchor='middle' font-size='160'", chart->title, LONGEST_TITLE);
    for (int64_t i = 0; i < chart->layer_count; i++)
        if (!canvas_draw_layer(canvas, &chart->layers[i]))
            return false;
    draw_outline(canvas->out, canvas->frame);
    if (panel->legend_left > panel->bar_left)
        draw_colour_bar(canvas, panel->bar_left, number);
    draw_legend(canvas, &panel->legend, panel->legend_left);
    fputs("</g>\n", canvas->out);
    return true;
}

static bool draw_figure(struct panel *panels, int count, FILE *out) {
    int widths[2] = {0}, heights[MOST_PANELS / 2] = {0};
    for (int k = 0; k < count; k++) {
        panels[k].canvas.out = out;
        lay_out(&panels[k]);
        widths[k % 2] = (int)max64(widths[k % 2], panels[k].width);
        heights[k / 2] = (int)max64(heights[k / 2], panels[k].height);
    }
    begin_document(out, panels->canvas.chart->title, widths[0] + widths[1],
                   heights[0] + heights[1]);
    for (int k = 0; k < count; k++)
        if (!draw_panel(&panels[k], k, k % 2 * widths[0], k / 2 * heights[0]))
            return false;
    fputs("</svg>\n", out);
    return true;
}

bool chart_write_panels(context *ctx, const struct chart *charts, int count, const char *path) {
    struct pool pool = {.ctx = ctx};
    struct atomic_file file = {0};
    struct panel *panels = NEW(&pool, count, struct panel);
    if (!panels)
        return false;
    for (int k = 0; k < count; k++)
        panels[k].canvas = (struct canvas){.ctx = ctx, .chart = &charts[k]};
    bool ok = atomic_file_open(ctx, path, &file) && draw_figure(panels, count, file.stream) &&
              atomic_file_commit(&file);
    atomic_file_discard(&file);
    pool_release(&pool);
    return ok;
}

bool chart_write(context *ctx, const struct chart *chart, const char *path) {
    return chart_write_panels(ctx, chart, 1, path);
}
