/* Charts: their scales, and the SVG that is written. */
#include "support/support.h"

#include "core/memory/pool.h"
#include "plot/scale.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LARGEST_FILE = 8 << 20 };

/* Leaves the file in the working folder, to be looked at. The text lasts until the next call. */
static const char *render(context *ctx, const struct chart *chart, const char *path) {
    static char text[LARGEST_FILE];
    assert_succeeds(ctx, chart_write(ctx, chart, path));
    FILE *file = fopen(path, "r");
    assert_non_null(file);
    text[fread(text, 1, sizeof text - 1, file)] = '\0';
    fclose(file);
    assert_non_null(strstr(text, "</svg>\n"));
    return text;
}

static int64_t occurrences(const char *text, const char *part) {
    int64_t count = 0;
    for (; (text = strstr(text, part)); text++)
        count++;
    return count;
}

static struct scale scale_over(struct axis axis, double low, double high) {
    struct scale scale = scale_start(axis);
    scale_include(&scale, low);
    scale_include(&scale, high);
    scale_finish(&scale, 0.04);
    return scale;
}

static void assert_ticks(struct axis axis, double low, double high, const char *expected) {
    struct scale scale = scale_over(axis, low, high);
    char labels[1024] = "";
    for (int i = 0, end = 0; i < scale.tick_count; i++)
        end += sprintf(labels + end, i ? " %s" : "%s", scale.ticks[i].label.text);
    assert_string_equal(labels, expected);
}

static void ticks_are_round(void **state) {
    (void)state;
    struct axis linear = {0}, logarithmic = {.log = true}, whole = {.whole = true};
    assert_ticks(linear, 0, 0.7, "0 0.1 0.2 0.3 0.4 0.5 0.6 0.7");
    assert_ticks(linear, -130, 260, "-100 -50 0 50 100 150 200 250");
    assert_ticks(linear, 1.7e9, 1.7e9 + 2,
                 "1700000000 1700000000.5 1700000001 1700000001.5 1700000002");
    assert_ticks(linear, 0, 0, "-1 -0.5 0 0.5 1");
    assert_ticks(whole, 1, 3, "1 2 3");
    assert_ticks(logarithmic, 1e-5, 10, "1e-5 1e-4 0.001 0.01 0.1 1 10");
    assert_ticks(logarithmic, 1, 30, "1 2 5 10 20");
}

static void every_range_gets_a_usable_scale(void **state) {
    (void)state;
    const double ends[] = {-DBL_MAX,  -1e17,     -1,  0,     5e-324,  1e-300, 1e-17,   1,
                           1 + 1e-15, 1 + 1e-11, 3.5, 1e300, DBL_MAX, NAN,    INFINITY};
    for (int64_t i = 0; i < 2 * COUNT_OF(ends) * COUNT_OF(ends); i++) {
        double low = ends[i / 2 % COUNT_OF(ends)], high = ends[i / 2 / COUNT_OF(ends)];
        struct scale scale = scale_over((struct axis){.log = i % 2}, low, high);
        if (scale.tick_count < 2)
            fail_msg("%d ticks from %g to %g, log %d", scale.tick_count, low, high, scale.axis.log);
        for (int tick = 1; tick < scale.tick_count; tick++)
            assert_true(scale.ticks[tick].share > scale.ticks[tick - 1].share);
        if (scale_accepts(&scale, low))
            assert_close(scale_share(&scale, low), 0.5, 0.5);
    }
}

static void text_stays_text(void **state) {
    struct chart chart = {.title = "<script>&'\"",
                          .x.label = "caf\xc3\xa9 \xe9\x01\xed\xa0\x80\xc0\xaf\xf8",
                          .y.label =
                              "a label that goes on for a good deal longer than its axis does"};
    const char *svg = render(*state, &chart, "chart_empty.svg");
    assert_null(strstr(svg, "<script"));
    assert_non_null(strstr(svg, ">&#60;script&#62;&#38;&#39;&#34;</text>"));
    assert_non_null(strstr(svg, ">caf\xc3\xa9 &#xfffd;"));
    assert_int_equal(occurrences(svg, "&#xfffd;"), 8);
    assert_non_null(strstr(svg, "than its ax&#x2026;</text>"));
}

static void gaps_break_lines_and_bands(void **state) {
    const double low[] = {0.5, 0.2, -1, 0.01, 1e-3, 2e-5, 1e-6};
    const double mean[] = {1, 0.4, 0.1, 0.03, NAN, 1e-4, 1e-5};
    const double high[] = {2, 1, 0.2, 0.1, 0.01, 1e-3, 1e-4};
    struct layer layers[] = {
        {.kind = LAYER_BAND, .label = "band", .count = 7, .y = low, .y_upper = high},
        {.kind = LAYER_LINE, .label = "line", .count = 7, .y = mean},
        {.kind = LAYER_POINTS, .label = "points", .colour = 1, .count = 7, .y = mean},
        {.kind = LAYER_MARKER, .label = "marker", .colour = COLOUR_GREY, .dashed = true, .x = high},
    };
    struct chart chart = {.title = "Gaps",
                          .x = {.label = "index", .whole = true},
                          .y = {.label = "size", .log = true},
                          .layers = layers,
                          .layer_count = COUNT_OF(layers)};
    const char *svg = render(*state, &chart, "chart_gaps.svg");
    assert_int_equal(occurrences(svg, "ZM"), 1);
    assert_int_equal(occurrences(svg, "h0M"), 1);
    assert_int_equal(occurrences(svg, "<circle"), 6 + 1);
    assert_int_equal(occurrences(svg, "class='legend'"), 4);
}

static void rasters_take_values_or_categories(void **state) {
    enum { SIDE = 60, CELLS = SIDE * SIDE, CATEGORIES = 26 };
    static double cells[CELLS];
    double spots[CATEGORIES][3];
    for (int64_t row = 0; row < SIDE; row++)
        for (int64_t column = 0; column < SIDE; column++)
            cells[row * SIDE + column] = (double)(2 * row + column) / 7;
    cells[0] = NAN;
    for (int i = 0; i < CATEGORIES; i++) {
        spots[i][0] = spots[i][1] = (i + 0.5) * 7 / 3;
        spots[i][2] = i;
    }
    struct layer layers[] = {
        {.kind = LAYER_RASTER,
         .values = cells,
         .rows = SIDE,
         .columns = SIDE,
         .x_range = {0, SIDE},
         .y_range = {0, SIDE}},
        {.kind = LAYER_POINTS,
         .count = CATEGORIES,
         .x = spots[0],
         .y = spots[0] + 1,
         .values = spots[0] + 2,
         .x_stride = 3,
         .y_stride = 3,
         .value_stride = 3},
    };
    struct chart chart = {.title = "(x + 2y) / 7",
                          .x.label = "x",
                          .y.label = "y",
                          .value.label = "value",
                          .layers = layers,
                          .layer_count = 2};
    const char *svg = render(*state, &chart, "chart_values.svg");
    assert_non_null(strstr(svg, "base64,iVBORw0KGgoAAAANSUhEUgAAADwAAAA8CAYAAAA6/Nly"));
    assert_int_equal(occurrences(svg, "class='value'"), 6);
    chart.category_count = CATEGORIES;
    svg = render(*state, &chart, "chart_categories.svg");
    assert_int_equal(occurrences(svg, "class='value'"), 0);
    assert_int_equal(occurrences(svg, "class='legend'"), CATEGORIES);
}

static void a_crowd_of_points_keeps_its_outlier(void **state) {
    enum { COUNT = 500000 };
    struct pool pool = {.ctx = *state};
    double *y = NEW(&pool, COUNT, double), *category = NEW(&pool, COUNT, double);
    for (int i = 0; i < COUNT; i++)
        y[i] = sin(i);
    y[COUNT - 1] = 9;
    category[COUNT - 1] = 1;
    struct layer layer = {.kind = LAYER_POINTS, .count = COUNT, .y = y, .values = category};
    struct chart chart = {.layers = &layer, .layer_count = 1, .category_count = 2};
    const char *svg = render(*state, &chart, "chart_crowd.svg");
    assert_true(strlen(svg) < 1000000);
    assert_int_equal(occurrences(svg, "#d55e00"), 1 + 1);
    pool_release(&pool);
}

static void an_unwritable_path_is_an_error(void **state) {
    context *ctx = *state;
    struct chart chart = {0};
    assert_fails(ctx, chart_write(ctx, &chart, "no/such.svg"), MERCER_ERROR_RESOURCE,
                 "no/such.svg");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ticks_are_round),
        cmocka_unit_test(every_range_gets_a_usable_scale),
        cmocka_unit_test(text_stays_text),
        cmocka_unit_test(gaps_break_lines_and_bands),
        cmocka_unit_test(rasters_take_values_or_categories),
        cmocka_unit_test(a_crowd_of_points_keeps_its_outlier),
        cmocka_unit_test(an_unwritable_path_is_an_error),
    };
    return RUN_WITH_CONTEXT(tests);
}
