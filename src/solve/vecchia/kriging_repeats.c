/* With a point's rows sorted by label and then by number, those that are left out are one run. The
 * average of the rest comes from two running averages, so nothing is subtracted, and no digit lost.
 */
#include "solve/vecchia/kriging_repeats.h"

#include <stdlib.h>
#include <string.h>

/* An average is laid out as the end of a record: the noise, and then the columns. */
static int64_t average_size(const struct kriging *kriging) {
    return 1 + kriging->columns;
}

static double *average_at(const struct kriging *kriging, int64_t place) {
    return kriging->records + place * kriging_record_size(kriging) + kriging->point_width;
}

static void copy_average(const struct kriging *kriging, const double *from, double *to) {
    memcpy(to, from, (size_t)average_size(kriging) * sizeof *to);
}

static void add_to_average(const struct kriging *kriging, const double *more, double *average) {
    double gain = average[0] > 0 ? average[0] / (average[0] + more[0]) : 0;
    average[0] = gain * more[0];
    for (int64_t k = 1; k <= kriging->columns; k++)
        average[k] += gain * (more[k] - average[k]);
}

static void run_averages(struct kriging *kriging, int64_t point, int64_t *labels) {
    const struct repeats *repeats = &kriging->repeats;
    struct labelled_row *sorted = kriging->sorted;
    int64_t start = repeats->starts[point];
    int64_t end = repeats->starts[point + 1];
    int64_t size = average_size(kriging);
    for (int64_t at = start; at < end; at++) {
        int64_t place = repeats->places[at];
        sorted[at] = (struct labelled_row){
            .label = labels[place], .row = kriging->index.rows[place], .place = place};
    }
    qsort(sorted + start, (size_t)(end - start), sizeof *sorted, compare_labelled_rows);
    for (int64_t at = start; at < end; at++) {
        copy_average(kriging, average_at(kriging, sorted[at].place), kriging->up_to + at * size);
        copy_average(kriging, average_at(kriging, sorted[at].place), kriging->from_on + at * size);
    }
    for (int64_t at = start + 1; at < end; at++)
        add_to_average(kriging, kriging->up_to + (at - 1) * size, kriging->up_to + at * size);
    for (int64_t at = end - 2; at >= start; at--)
        add_to_average(kriging, kriging->from_on + (at + 1) * size, kriging->from_on + at * size);
    if (sorted[start].label != sorted[end - 1].label)
        labels[repeats->places[start]] = -1;
}

bool kriging_pool_repeats(struct kriging *kriging, int64_t *keys, int64_t *labels) {
    const struct repeats *repeats = &kriging->repeats;
    if (labels) {
        int64_t rows = repeats->starts[repeats->count];
        kriging->sorted = NEW(&kriging->pool, rows, struct labelled_row);
        kriging->up_to = NEW(&kriging->pool, rows * average_size(kriging), double);
        kriging->from_on = NEW(&kriging->pool, rows * average_size(kriging), double);
        if (!kriging->sorted || !kriging->up_to || !kriging->from_on)
            return false;
    }
    for (int64_t point = 0; point < repeats->count; point++) {
        int64_t start = repeats->starts[point];
        double *average = average_at(kriging, repeats->places[start]);
        if (labels)
            run_averages(kriging, point, labels);
        for (int64_t at = start + 1; at < repeats->starts[point + 1]; at++) {
            add_to_average(kriging, average_at(kriging, repeats->places[at]), average);
            keys[repeats->places[at]] = KEY_ABSENT;
        }
    }
    return true;
}

/* Where a row of this label and number would come among the point's sorted rows. */
static int64_t find_row(const struct kriging *kriging, int64_t point, int64_t label, int64_t row) {
    struct labelled_row sought = {.label = label, .row = row};
    int64_t low = kriging->repeats.starts[point];
    int64_t high = kriging->repeats.starts[point + 1];
    while (low < high) {
        int64_t middle = (low + high) / 2;
        if (compare_labelled_rows(&kriging->sorted[middle], &sought) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void kriging_record_without(const struct kriging *kriging, int64_t place,
                            const struct left_out *left_out, double *record) {
    int64_t size = average_size(kriging);
    int64_t point = kriging->repeats.point_of[place];
    int64_t key = kriging->index.tree.keys[place];
    memcpy(record, kriging->records + place * kriging_record_size(kriging),
           (size_t)kriging_record_size(kriging) * sizeof *record);
    if (point < 0 || key < left_out->key)
        return;
    int64_t first_row = key == left_out->key ? left_out->row : 0;
    int64_t first = find_row(kriging, point, left_out->label, first_row);
    int64_t end = find_row(kriging, point, left_out->label + 1, 0);
    if (first == end)
        return;
    bool rows_before = first > kriging->repeats.starts[point];
    bool rows_after = end < kriging->repeats.starts[point + 1];
    double *average = record + kriging->point_width;
    /* The search passes over a point that would have no row left. */
    if (rows_before)
        copy_average(kriging, kriging->up_to + (first - 1) * size, average);
    else
        copy_average(kriging, kriging->from_on + end * size, average);
    if (rows_before && rows_after)
        add_to_average(kriging, kriging->from_on + end * size, average);
}
