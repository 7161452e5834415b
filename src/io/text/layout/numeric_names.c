#include "io/text/layout/numeric_names.h"

#include <math.h>
#include <string.h>

/* Fewer values than this show neither a column's range nor that a row ascends by design. */
enum { TELLING_COUNT = 8 };

static bool is_written_whole(struct cell cell) {
    return cell.length > 0 && strspn(cell.text, "-0123456789") >= cell.length;
}

/* Counts of columns, by how their first cell compares with the cells below it. */
struct column_comparison {
    int64_t respelt;   /* it is written as a whole number, and hardly any of them is */
    int64_t unlike;    /* that, or it lies outside their range and does not continue them */
    int64_t continued; /* they rise or fall steadily from it, as on a grid */
};

static void weigh_column(const struct sample *sample, int64_t top, int64_t j,
                         struct column_comparison *evidence) {
    struct cell first = sample->records[top].cells[j];
    double value = cell_value(first), previous = value;
    int64_t count = 0, whole = 0, above = 0, below = 0, rises = 0, falls = 0;
    for (int64_t i = top + 1; i < sample->count; i++) {
        const struct record *record = &sample->records[i];
        if (j >= record->count || cell_lacks_number(record->cells[j]))
            continue;
        double next = cell_value(record->cells[j]);
        count++;
        whole += is_written_whole(record->cells[j]);
        above += next > value;
        below += next < value;
        rises += next > previous;
        falls += next < previous;
        previous = next;
    }
    bool respelt = is_written_whole(first) && 10 * whole < count;
    bool continued = rises == count || falls == count;
    bool outside = count >= TELLING_COUNT && (above == count || below == count);
    evidence->respelt += respelt;
    evidence->unlike += respelt || (outside && !continued);
    evidence->continued += continued;
}

/* As in a matrix of distances or of a kernel. */
static bool equals_first_column(const struct sample *sample, int64_t top, int64_t columns) {
    const struct record *records = sample->records + top;
    for (int64_t i = 1; i < min64(columns, sample->count - top); i++)
        if (cell_value(records[i].cells[0]) != cell_value(records[0].cells[i]))
            return false;
    return columns > 1;
}

enum header_verdict numeric_names_judge(const struct sample *sample, int64_t top, int64_t columns,
                                        const struct source_settings *settings) {
    const struct cell *cells = sample->records[top].cells;
    bool whole = true, consecutive = true;
    for (int64_t j = 0; j < columns; j++) {
        double step = 1;
        if (j > 0)
            step = cell_value(cells[j]) - cell_value(cells[j - 1]);
        if (!(step > 0))
            return VERDICT_DATA;
        whole = whole && is_written_whole(cells[j]);
        consecutive = consecutive && whole && step == 1;
    }
    if (equals_first_column(sample, top, columns))
        return VERDICT_DATA;
    struct column_comparison found = {0};
    for (int64_t j = 0; j < columns; j++)
        weigh_column(sample, top, j, &found);

    bool from_pandas = consecutive && cell_value(cells[0]) == 0;
    /* A file of targets that has a row too many is refused for that. */
    if (columns == 1 && (settings->companion || found.continued > 0))
        return VERDICT_DATA;
    if (from_pandas && found.respelt >= 2 && (columns > 2 || found.continued == 0))
        return VERDICT_NAMES;
    if (from_pandas && found.unlike > 0)
        return VERDICT_UNCLEAR;
    if (settings->content != CONTENT_POINTS)
        return VERDICT_DATA;
    bool many_rows = sample->count - top > TELLING_COUNT;
    if (from_pandas && columns == 3 && many_rows && found.continued == 0)
        return VERDICT_UNCLEAR;
    if (consecutive && columns >= 4 && found.continued < columns)
        return VERDICT_UNCLEAR;
    bool by_design = columns >= (whole ? 3 : TELLING_COUNT);
    if (by_design && 4 * found.unlike >= 3 * columns)
        return VERDICT_UNCLEAR;
    return VERDICT_DATA;
}
