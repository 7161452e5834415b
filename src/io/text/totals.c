#include "io/text/totals.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

/* Among fewer rows, one may be the sum of the others by chance. */
enum { FEWEST_UNLABELLED_ROWS = 6 };

bool totals_start(struct pool *pool, int64_t columns, struct totals *totals) {
    *totals = (struct totals){.sums = NEW(pool, columns, double),
                              .gaps = NEW(pool, columns, int64_t),
                              .last = NEW(pool, columns, double),
                              .labelled = NEW(pool, columns, double)};
    return totals->sums && totals->gaps && totals->last && totals->labelled;
}

/* Is the first word of the row one of these? */
static bool has_summary_label(const struct record *record) {
    static const char *const words[] = {"total", "totals",  "grand", "subtotal", "sum",
                                        "mean",  "average", "avg",   "overall"};
    const struct cell *cell = record->cells;
    while (cell->length == 0 && cell + 1 < record->cells + record->count)
        cell++;
    struct cell word = {.text = cell->text};
    while (word.length < cell->length && isalpha((unsigned char)word.text[word.length]))
        word.length++;
    for (int64_t i = 0; word.length >= 3 && i < COUNT_OF(words); i++)
        if (cell_is(word, words[i]))
            return true;
    return false;
}

/* Of a row that has been added. A sheet rounds what it shows, and may fill some cells otherwise. */
static bool summarizes_the_others(const struct totals *totals, const double *row) {
    int64_t given = 0, matches = 0;
    for (int64_t j = 0; j < totals->width; j++) {
        if (isnan(row[j]) || row[j] == 0)
            continue;
        double sum = totals->sums[j] - row[j];
        double mean = sum / (double)(totals->rows - totals->gaps[j] - 1);
        double tolerance = fmax(0.01 * fabs(row[j]), 0.005);
        given++;
        matches += fabs(row[j] - sum) <= tolerance || fabs(row[j] - mean) <= tolerance;
    }
    return matches > 0 && 2 * matches >= given;
}

/* Without a label the test is stricter, and a mean does not count: a design may end at its centre.
 */
static bool last_row_is_the_sum(const struct totals *totals) {
    int64_t matches = 0;
    for (int64_t j = 0; j < totals->width; j++) {
        double value = totals->last[j];
        if (fabs(totals->sums[j] - 2 * value) > 1e-3 * fabs(value))
            return false;
        matches += fabs(value) > 0;
    }
    return matches >= 2 && totals->rows >= FEWEST_UNLABELLED_ROWS;
}

static bool refuse(const struct source *source, int64_t line, const char *otherwise) {
    return fail(source->ctx, MERCER_ERROR_INPUT,
                "%s, line %lld: the row holds the totals or means of the others; remove it, or if "
                "it is a point like them, %s",
                source->name, (long long)line, otherwise);
}

bool totals_add(struct totals *totals, const struct source *source, const struct record *record,
                const double *numbers, int64_t width) {
    for (int64_t j = 0; j < width; j++) {
        if (isnan(numbers[j]))
            totals->gaps[j]++;
        else
            totals->sums[j] += numbers[j];
    }
    memcpy(totals->last, numbers, (size_t)width * sizeof *numbers);
    totals->rows++;
    totals->width = width;
    totals->last_line = record->line;
    if (!has_summary_label(record))
        return true;
    if (totals->labelled_line == 0) {
        totals->labelled_line = record->line;
        memcpy(totals->labelled, numbers, (size_t)width * sizeof *numbers);
    }
    return !summarizes_the_others(totals, numbers) ||
           refuse(source, record->line, "change its label");
}

bool totals_finish(const struct totals *totals, const struct source *source) {
    if (totals->labelled_line > 0 && summarizes_the_others(totals, totals->labelled))
        return refuse(source, totals->labelled_line, "change its label");
    return !last_row_is_the_sum(totals) || refuse(source, totals->last_line, "move it up a line");
}
