#include "data/read/suspects.h"

#include "core/collective.h"
#include "core/text/text.h"
#include "data/read/encode.h"

#include <math.h>
#include <stdio.h>

/* Runs of nines, and the fill values of well logs, 16-bit rasters, netCDF and climate models.
 * Each counts with either sign, except that below 99 only the negative one does. */
static const double customary[] = {9,
                                   9.9,
                                   9.99,
                                   9.999,
                                   99,
                                   99.9,
                                   99.99,
                                   99.999,
                                   999,
                                   999.25,
                                   999.9,
                                   999.99,
                                   999.999,
                                   7777,
                                   8888,
                                   9999,
                                   9999.9,
                                   9999.99,
                                   32767,
                                   32768,
                                   65535,
                                   99999,
                                   999999,
                                   9999999,
                                   1e20,
                                   1e30,
                                   1e36,
                                   9.96921e36,
                                   9.969209968386869e36,
                                   3.4028235e38};
enum { CODE_COUNT = 2 * COUNT_OF(customary) };

static double code_at(int64_t index) {
    return index % 2 ? customary[index / 2] : -customary[index / 2];
}

/* The index for code_at(), or -1. */
static int64_t find_code(double value) {
    double size = fabs(value);
    if (!(value <= -9 || value >= 99))
        return -1;
    for (int64_t i = 0; i < COUNT_OF(customary) && customary[i] < 1.001 * size; i++)
        if (size == customary[i] ||
            (size < 1.001 * customary[i] && size == missing_code_rounded(customary[i])))
            return 2 * i + (value > 0);
    return -1;
}

/* The columns that have a customary code at one end. */
struct suspects {
    struct picks fields;
    double *counts;                   /* CODE_COUNT for each */
    double *highest, *negated_lowest; /* of each one's other values */
};

static bool is_suspect(const struct field *field, const double *highest,
                       const double *negated_lowest) {
    if (field->slot < 0 || !field->column)
        return false;
    if (!field->text)
        return highest && (find_code(highest[field->slot]) >= 0 ||
                           find_code(-negated_lowest[field->slot]) >= 0);
    const struct levels *classes = &field->column->levels;
    return field->column->role == ROLE_TARGET && classes->values && classes->count > 2 &&
           classes->values[0] < 0 && find_code(classes->values[0]) >= 0;
}

static double value_of(const struct cursor *cursor, const struct field *field) {
    if (!field->text)
        return cursor->numbers[field->slot];
    const struct levels *classes = &field->column->levels;
    int64_t level = levels_find(classes, cursor->texts[field->slot], cursor->input->decimal_comma);
    return level < 0 ? (double)NAN : classes->values[level];
}

static void count_codes(struct input *input, const struct suspects *suspects) {
    int64_t count = suspects->fields.count;
    for (int64_t j = 0; j < count; j++)
        suspects->highest[j] = suspects->negated_lowest[j] = -INFINITY;
    struct cursor cursor = {.input = input};
    for (int64_t row = 0; row < input->chunks.rows; row++) {
        cursor_advance(&cursor);
        for (int64_t j = 0; j < count; j++) {
            double value = value_of(&cursor, &input->fields[suspects->fields.columns[j]]);
            int64_t code = find_code(value);
            if (code >= 0) {
                suspects->counts[j * CODE_COUNT + code]++;
            } else {
                suspects->highest[j] = fmax(suspects->highest[j], value);
                suspects->negated_lowest[j] = fmax(suspects->negated_lowest[j], -value);
            }
        }
    }
    sum_across(input->pool.ctx, suspects->counts, count * CODE_COUNT);
    max_across(input->pool.ctx, suspects->highest, count);
    max_across(input->pool.ctx, suspects->negated_lowest, count);
}

/* A high value needs more to stand out, as real columns have long upper tails and caps. */
static bool is_far(double code, double lowest, double highest) {
    double range = highest - lowest, gap = fmax(lowest - code, code - highest);
    if (code > 0)
        return range > 0 && gap > 3 * range;
    return range >= 0 && gap > range && highest != -code; /* not two levels, as -9 and 9 are */
}

static void tell(struct input *input, enum missing_policy missing, const struct suspects *suspects,
                 double *codes) {
    struct missing_codes advised = {input->codes.count, codes};
    for (int64_t i = 0; i < advised.count; i++)
        codes[i] = input->codes.values[i];
    char first[MESSAGE_SIZE / 2] = "", more[64] = "";
    bool listed[CODE_COUNT] = {false};
    int64_t affected = 0;
    for (int64_t j = 0; j < suspects->fields.count; j++) {
        const struct field *field = &input->fields[suspects->fields.columns[j]];
        double lowest = -suspects->negated_lowest[j], highest = suspects->highest[j];
        /* Test rows may be a sliver of a grid, so the fitted rows' mean is another value. */
        double mean = lowest <= highest ? field->column->mean : NAN;
        lowest = fmin(lowest, mean);
        highest = fmax(highest, mean);
        bool found = false;
        for (int64_t k = 0; k < CODE_COUNT; k++) {
            double times = suspects->counts[j * CODE_COUNT + k];
            if (times < 2 || !is_far(code_at(k), lowest, highest))
                continue;
            if (!*first)
                snprintf(first, sizeof first,
                         "%s has %s in %.0f rows, far from its other values (%.6g to %.6g)",
                         show_field(input, field).text, show_number(code_at(k)).text, times, lowest,
                         highest);
            if (!listed[k])
                codes[advised.count++] = code_at(k);
            found = listed[k] = true;
        }
        affected += found;
    }
    if (affected > 1)
        snprintf(more, sizeof more, ", and %lld more column%s alike", (long long)affected - 1,
                 affected > 2 ? "s are" : " is");
    input->told_of_codes = affected > 0;
    if (affected > 0)
        warning(input->pool.ctx, "%s: %s%s; if that means missing, give --missing-code=%s%s",
                input->header.file, first, more, missing_codes_show(advised).text,
                missing == MISSING_REFUSE ? " --missing drop" : "");
}

bool warn_of_codes(struct input *input, enum missing_policy missing, const double *highest,
                   const double *negated_lowest) {
    struct pool pool = {.ctx = input->pool.ctx};
    struct suspects suspects = {.fields = {.columns = NEW(&pool, input->header.count, int64_t)}};
    struct picks *fields = &suspects.fields;
    for (int64_t i = 0; fields->columns && i < input->header.count; i++)
        if (is_suspect(&input->fields[i], highest, negated_lowest))
            fields->columns[fields->count++] = i;
    suspects.counts = NEW(&pool, fields->count * CODE_COUNT, double);
    suspects.highest = NEW(&pool, fields->count, double);
    suspects.negated_lowest = NEW(&pool, fields->count, double);
    double *codes = NEW(&pool, input->codes.count + CODE_COUNT, double);
    bool ok = agree(pool.ctx);
    if (ok && fields->count > 0) {
        count_codes(input, &suspects);
        tell(input, missing, &suspects, codes);
    }
    pool_release(&pool);
    return ok;
}

bool warn_of_codes_in_batch(struct input *input, enum missing_policy missing) {
    struct pool pool = {.ctx = input->pool.ctx};
    int64_t width = input->number_count;
    if (input->told_of_codes || width == 0)
        return true;
    double *highest = NEW(&pool, 2 * width, double);
    bool ok = agree(pool.ctx);
    if (ok) {
        double *negated_lowest = highest + width;
        for (int64_t j = 0; j < 2 * width; j++)
            highest[j] = -INFINITY;
        struct cursor cursor = {.input = input};
        for (int64_t row = 0; row < input->chunks.rows; row++) {
            cursor_advance(&cursor);
            for (int64_t j = 0; j < width; j++) {
                double value = cursor.numbers[j];
                highest[j] = value > highest[j] ? value : highest[j];
                negated_lowest[j] = -value > negated_lowest[j] ? -value : negated_lowest[j];
            }
        }
        max_across(pool.ctx, highest, 2 * width);
        ok = warn_of_codes(input, missing, highest, negated_lowest);
    }
    pool_release(&pool);
    return ok;
}
