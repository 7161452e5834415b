/* Text that is long, encoded, compressed, piped or beyond the limits; and the public files. */
#include "core/report.h"
#include "io/reader.h"
#include "io/text/text_input.h"
#include "support/io_files.h"
#include "support/support.h"

#include <jansson.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

enum { LONG_ROWS = 40000, BLOCK = 1000 };

static const char *read_path(context *ctx, const char *path, const char *uses) {
    return render_source(source_open(ctx, path, NULL), uses);
}

static void reads_utf16(void **state) {
    static const uint16_t units[] = {0xFEFF, 'x',  '\t',   0xE9,   '\r', '\n',
                                     '1',    '\t', 0xD83D, 0xDE00, '\r', '\n'};
    for (int form = 0; form < 4; form++) {
        unsigned char bytes[sizeof units];
        for (int i = 0; i < COUNT_OF(units); i++) {
            bytes[2 * i + form % 2] = (unsigned char)units[i];
            bytes[2 * i + 1 - form % 2] = (unsigned char)(units[i] >> 8);
        }
        size_t skipped = form < 2 ? 0 : 2;
        const char *path = scratch_bytes("wide.txt", bytes + skipped, sizeof bytes - skipped);
        /* A mark outranks the option. */
        struct source_settings settings = {.encoding = "latin1"};
        if (skipped) {
            assert_fails(*state, read_path(*state, path, "nt"), MERCER_ERROR_INPUT, "--encoding");
            settings.encoding = form % 2 ? "UTF-16BE" : "UTF-16LE";
        }
        assert_string_equal(render_source(source_open(*state, path, &settings), "nt"),
                            "x|\xC3\xA9: 1|<\xF0\x9F\x98\x80>;");
        path = scratch_bytes("wide.txt", bytes, sizeof bytes - 1);
        assert_fails(*state, read_path(*state, path, "nt"), MERCER_ERROR_INPUT, "not valid UTF-16");
    }
}

static void refuses_a_lone_surrogate(void **state) {
    static const char bytes[] = "\xFF\xFEx\0\n\0\x3D\xD8z\0\n\0";
    const char *path = scratch_bytes("lone.txt", bytes, sizeof bytes - 1);
    assert_fails(*state, read_path(*state, path, "t"), MERCER_ERROR_INPUT, "line 2");
}

/* After three units, every pair straddles a multiple of four bytes. */
static void surrogate_pairs_cross_the_window(void **state) {
    enum { PAIRS = 100000 };
    context *ctx = *state;
    static uint16_t units[3 + 2 * PAIRS] = {0xFEFF, 'x', '\n'};
    for (int i = 0; i < 2 * PAIRS; i++)
        units[3 + i] = i % 2 ? 0xDE00 : 0xD83D;
    struct source *source = source_open(ctx, scratch_bytes("pairs.txt", units, sizeof units), NULL);
    const enum cell_use use = CELL_TEXT;
    struct row_block block;
    assert_succeeds(ctx, source);
    assert_succeeds(ctx, source_read(source, &use, 1, &block));
    assert_int_equal(strlen(block.texts[0]), 4 * PAIRS);
    source_close(source);
}

static void reads_other_encodings_only_when_told(void **state) {
    context *ctx = *state;
    const char *path = scratch_text("west.csv", "x\na\n\x80\xE9\n");
    assert_fails(ctx, read_path(ctx, path, "t"), MERCER_ERROR_INPUT, "line 3: the text is not");
    struct source_settings settings = {.encoding = "windows-1252"};
    assert_string_equal(render_source(source_open(ctx, path, &settings), "t"),
                        "x: <a>; <\u20AC\u00E9>;");
    settings.encoding = "no such";
    assert_fails(ctx, source_open(ctx, path, &settings), MERCER_ERROR_USAGE, "iconv -l");
}

static void json_takes_other_bytes_as_latin_1(void **state) {
    (void)state;
    json_t *text = json_from_text("\x80\xE9");
    assert_string_equal(json_string_value(text), "\xC2\x80\xC3\xA9");
    json_decref(text);
}

/* Rows of two lines each, whose first decimal comma comes long after the sample. */
static const char *write_long(const char *mode, const char *newline, int padding) {
    const char *path = scratch_file("long.csv");
    gzFile file = gzopen(path, mode);
    gzprintf(file, "id;x%*s%s", padding, "", newline);
    for (int i = 0; i < LONG_ROWS; i++)
        gzprintf(file, "\"a%sb\";%05d%s%s", newline, i, i < LONG_ROWS / 2 ? "" : ",5", newline);
    gzclose(file);
    return path;
}

static void check_long(context *ctx, const char *path) {
    struct source *source = source_open(ctx, path, NULL);
    assert_succeeds(ctx, source);
    const enum cell_use uses[] = {CELL_TEXT, CELL_NUMBER};
    struct row_block block;
    for (int first = 0; first < LONG_ROWS; first += BLOCK) {
        assert_succeeds(ctx, source_read(source, uses, BLOCK, &block));
        assert_int_equal(block.rows, BLOCK);
        for (int i = 0; i < BLOCK; i++) {
            assert_close(block.numbers[i], first + i + (first < LONG_ROWS / 2 ? 0 : 0.5), 0);
            assert_int_equal(block.lines[i], 2 + 2 * (first + i));
        }
    }
    assert_true(source_read(source, uses, BLOCK, &block) && block.rows == 0);
    assert_close(source_fraction(source), 1, 0);
    source_close(source);
}

static void rows_cross_the_window_at_any_byte(void **state) {
    for (int padding = 0; padding < 16; padding++)
        check_long(*state, write_long("wT", padding % 8 == 7 ? "\r" : "\r\n", padding));
}

static void reads_gzip_unless_it_is_damaged(void **state) {
    context *ctx = *state;
    const char *path = write_long("w1", "\n", 0);
    check_long(ctx, path);
    size_t size = 0;
    const char *bytes = file_contents(path, &size);
    assert_fails(ctx, read_path(ctx, scratch_bytes("cut.gz", bytes, size - 5), "t"),
                 MERCER_ERROR_INPUT, "truncated gzip");
    FILE *file = fopen(scratch_bytes("bad.gz", bytes, size), "r+");
    fseek(file, -6, SEEK_END);
    fputc(bytes[size - 6] ^ 1, file);
    fclose(file);
    assert_fails(ctx, read_path(ctx, scratch_file("bad.gz"), "t"), MERCER_ERROR_INPUT, "damaged");
}

static void reads_a_pipe(void **state) {
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    assert_int_equal(write(ends[1], "x,y\n1,2\n", 8), 8);
    close(ends[1]);
    char path[32];
    snprintf(path, sizeof path, "/dev/fd/%d", ends[0]);
    assert_string_equal(read_path(*state, path, NULL), "x|y: 1|2;");
    close(ends[0]);
}

/* Copies of one gzip member make a huge line from a small file. */
static const char *write_line(const char *pattern, int mebibytes) {
    const char *path = scratch_file("line.gz");
    gzFile member = gzopen(path, "w1");
    for (size_t done = 0; done < 1 << 20; done += strlen(pattern))
        gzputs(member, pattern);
    gzclose(member);
    size_t size = 0;
    const char *bytes = file_contents(path, &size);
    FILE *file = fopen(path, "a");
    for (int i = 1; i < mebibytes; i++)
        fwrite(bytes, 1, size, file);
    fclose(file);
    return path;
}

static void refuses_what_is_beyond_the_limits(void **state) {
    context *ctx = *state;
    assert_fails(ctx, source_open(ctx, write_line("1111", (LONGEST_LINE >> 20) + 1), NULL),
                 MERCER_ERROR_INPUT, "longer than the limit of 128 MiB");
    assert_fails(ctx, source_open(ctx, write_line("1,", 2 * MOST_COLUMNS / 1000000), NULL),
                 MERCER_ERROR_INPUT, "more columns than the limit");
    assert_fails(ctx, source_open(ctx, scratch_bytes("zeros", "x,y\n1,2\n\0\0", 10), NULL),
                 MERCER_ERROR_INPUT, "line 3: a NUL byte");
}

static void reads_the_public_tables(void **state) {
    static const struct {
        const char *name;
        int64_t rows, columns, text_column;
        bool named;
        int64_t missing;
    } tables[] = {{"kin40k.csv", 40000, 9, -1, false, 0},
                  {"california_housing.csv", 20640, 10, 9, true, 207},
                  {"qm7_coulomb.csv.gz", 7101, 277, -1, true, 0},
                  {"concrete.txt", 1030, 9, -1, false, 0},
                  {"winequality-red.csv", 1599, 12, -1, true, 0},
                  {"diabetes.csv", 442, 11, -1, true, 0},
                  {"co2_monthly.csv", 468, 2, -1, true, 0},
                  {"north_american_rainfall.csv", 1720, 7, -1, true, 0},
                  {"wheat_X.csv", 599, 1279, -1, true, 0},
                  {"wheat_A.csv", 599, 599, -1, true, 0},
                  {"wheat_Y.csv", 599, 6, -1, true, 0},
                  {"letter.csv", 20000, 17, 0, true, 0},
                  {"iris.csv", 150, 5, 4, true, 0},
                  {"digits.csv", 1797, 65, -1, false, 0},
                  {"heart_scale", 270, 1, -1, false, 0},
                  {"a9a", 32561, 1, -1, false, 0},
                  {"a9a.t", 16281, 1, -1, false, 0}};
    context *ctx = *state;
    for (int64_t t = 0; t < COUNT_OF(tables); t++) {
        struct source *source = source_open(ctx, public_file(tables[t].name), NULL);
        assert_succeeds(ctx, source);
        assert_int_equal(source->columns, tables[t].columns);
        assert_int_equal(source->names != NULL, tables[t].named);
        assert_int_equal(source->sparse, tables[t].columns == 1);
        enum cell_use uses[1279];
        for (int64_t j = 0; j < source->columns; j++)
            uses[j] = j == tables[t].text_column ? CELL_TEXT : CELL_NUMBER;
        struct row_block block;
        assert_succeeds(ctx, source_read(source, uses, INT64_MAX, &block));
        assert_int_equal(block.rows, tables[t].rows);
        int64_t missing = 0;
        for (int64_t k = 0; k < block.rows * (source->columns - (tables[t].text_column >= 0)); k++)
            missing += isnan(block.numbers[k]) != 0;
        assert_int_equal(missing, tables[t].missing);
        source_close(source);
    }
}

static void agrees_with_csv_spectrum(void **state) {
    context *ctx = *state;
    char cases[] = "comma_in_quotes empty empty_crlf escaped_quotes json newlines newlines_crlf "
                   "quotes_and_newlines simple simple_crlf utf8";
    const enum cell_use uses[] = {CELL_TEXT, CELL_TEXT, CELL_TEXT, CELL_TEXT, CELL_TEXT};
    for (char *name = strtok(cases, " "); name; name = strtok(NULL, " ")) {
        char path[128];
        snprintf(path, sizeof path, "formats/csv-spectrum/json/%s.json", name);
        json_t *expected = json_load_file(public_file(path), 0, NULL);
        snprintf(path, sizeof path, "formats/csv-spectrum/csvs/%s.csv", name);
        struct source *source = source_open(ctx, public_file(path), NULL);
        struct row_block block;
        assert_succeeds(ctx, source && source->names && source_read(source, uses, 100, &block));
        assert_int_equal(block.rows, json_array_size(expected));
        assert_int_equal(source->columns, json_object_size(json_array_get(expected, 0)));
        for (int64_t k = 0; k < block.rows * source->columns; k++) {
            json_t *row = json_array_get(expected, (size_t)(k / source->columns));
            json_t *cell = json_object_get(row, source->names[k % source->columns]);
            assert_non_null(cell);
            assert_string_equal(block.texts[k], json_string_value(cell));
        }
        json_decref(expected);
        source_close(source);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(reads_utf16),
                                       cmocka_unit_test(refuses_a_lone_surrogate),
                                       cmocka_unit_test(surrogate_pairs_cross_the_window),
                                       cmocka_unit_test(reads_other_encodings_only_when_told),
                                       cmocka_unit_test(json_takes_other_bytes_as_latin_1),
                                       cmocka_unit_test(rows_cross_the_window_at_any_byte),
                                       cmocka_unit_test(reads_gzip_unless_it_is_damaged),
                                       cmocka_unit_test(reads_a_pipe),
                                       cmocka_unit_test(refuses_what_is_beyond_the_limits),
                                       cmocka_unit_test(reads_the_public_tables),
                                       cmocka_unit_test(agrees_with_csv_spectrum)};
    return RUN_WITH_CONTEXT(tests);
}
