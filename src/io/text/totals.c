#include "io/text/totals.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

/* Among fewer rows, one may be the sum of the others by chance. */
enum { FEWEST_UNLABELLED_ROWS = 6 };

/* Labels of summaries. Those after the first few are also the names of classes and levels. */
static const char *const summary_words[SUMMARY_WORD_COUNT] = {
    "total", "totals",  "grand", "subtotal",   "sum",     "mean",  "average",
    "avg",   "overall", "summe", "mittelwert", "moyenne", "media", "promedio"};
enum { WORDS_OF_TOTALS = 4 };

bool totals_start(struct pool *pool, int64_t columns, struct totals *totals) {
    *totals = (struct totals){.sums = NEW(pool, columns, double),
                              .counts = NEW(pool, columns, double),
                              .highest = NEW(pool, columns, double),
                              .last = NEW(pool, columns, double),
                              .labelled = NEW(pool, columns, double)};
    return totals->sums && totals->counts && totals->highest && totals->last && totals->labelled;
}

/* Which of the summary words is the row's first word, or -1. */
static int find_summary_word(const struct record *record) {
    const struct cell *cell = record->cells;
    while (cell->length == 0 && cell + 1 < record->cells + record->count)
        cell++;
    struct cell word = {.text = cell->text};
    while (word.length < cell->length && isalpha((unsigned char)word.text[word.length]))
        word.length++;
    if (word.length < 3)
        return -1;
    for (int i = 0; i < SUMMARY_WORD_COUNT; i++)
        if (cell_is(word, summary_words[i]))
            return i;
    return -1;
}

/* The totals include the row. The test is loose, since a sheet rounds what it shows, and may put
 * other figures in some of the row's cells. */
static bool summarizes_the_others(const struct totals *totals, const double *row) {
    int64_t given = 0, matches = 0;
    for (int64_t j = 0; j < totals->width; j++) {
        if (isnan(row[j]) || row[j] == 0)
            continue;
        double sum = totals->sums[j] - row[j];
        double mean = sum / (totals->counts[j] - 1);
        double tolerance = fmax(0.01 * fabs(row[j]), 0.005);
        given++;
        matches += fabs(row[j] - sum) <= tolerance || fabs(row[j] - mean) <= tolerance;
    }
    return matches > 0 && 2 * matches >= given;
}

/* Without a label the test is stricter, and a mean does not count: a design may end at its centre.
 * Nor does a sum of one term, or the end of a series that doubles, as dilutions do. */
static bool last_row_is_the_sum(const struct totals *totals) {
    int64_t matches = 0, gaps = 0;
    for (int64_t j = 0; j < totals->width; j++) {
        double value = totals->last[j];
        double tolerance = 1e-3 * fabs(value);
        if (fabs(totals->sums[j] - 2 * value) > tolerance)
            return false;
        bool doubles = fabs(value - 2 * totals->highest[j]) <= tolerance;
        matches += fabs(value) > 0 && value != totals->highest[j] && !doubles;
        gaps += isnan(value) != 0;
    }
    return matches > 0 && matches + gaps >= 2 && totals->rows >= FEWEST_UNLABELLED_ROWS;
}

static bool refuse(const struct source *source, int64_t line, const char *otherwise) {
    return fail(source->ctx, MERCER_ERROR_INPUT,
                "%s, line %lld: the row holds the totals or means of the others; remove it, or if "
                "it is a point like them, %s",
                source->name, (long long)line, otherwise);
}

/* The loops are apart so that each is vectorized. */
static void add_numbers(const struct totals *totals, const double *numbers, int64_t width) {
    double *sums = totals->sums;
    double *counts = totals->counts;
    double *highest = totals->highest;
    double *last = totals->last;
    for (int64_t j = 0; j < width; j++)
        sums[j] += isnan(numbers[j]) ? 0.0 : numbers[j];
    for (int64_t j = 0; j < width; j++)
        counts[j] += isnan(numbers[j]) ? 0.0 : 1.0;
    for (int64_t j = 0; j < width; j++)
        highest[j] = last[j] > highest[j] ? last[j] : highest[j];
    memcpy(last, numbers, (size_t)width * sizeof *numbers);
}

bool totals_add(struct totals *totals, const struct source *source, const struct record *record,
                const double *numbers, int64_t width) {
    add_numbers(totals, numbers, width);
    totals->rows++;
    totals->width = width;
    totals->last_line = record->line;
    int word = find_summary_word(record);
    if (word < 0)
        return true;
    totals->words[word].count++;
    if (totals->labelled_line == 0) {
        totals->labelled_line = record->line;
        totals->labelled_word = word;
        memcpy(totals->labelled, numbers, (size_t)width * sizeof *numbers);
    }
    if (!summarizes_the_others(totals, numbers))
        return true;
    totals->words[word].summary_line = record->line;
    return word >= WORDS_OF_TOTALS || refuse(source, record->line, "change its label");
}

/* A label that recurs, as the class "average" does, is no summary's. */
bool totals_finish(const struct totals *totals, const struct source *source) {
    for (int word = 0; word < SUMMARY_WORD_COUNT; word++)
        if (totals->words[word].count == 1 && totals->words[word].summary_line > 0)
            return refuse(source, totals->words[word].summary_line, "change its label");
    if (totals->words[totals->labelled_word].count == 1 &&
        summarizes_the_others(totals, totals->labelled))
        return refuse(source, totals->labelled_line, "change its label");
    return !last_row_is_the_sum(totals) || refuse(source, totals->last_line, "move it up a line");
}
