/* With a point's rows sorted by label and then by number, those that are left out are one run. The
 * average of the rest comes from two running averages, so nothing is subtracted, and no digit lost.
 */
#include "solve/gp/local_repeats.h"

#include <stdlib.h>
#include <string.h>

/* An average is laid out as the end of a record: the noise, and then the columns. */
static int64_t average_size(const struct local *local) {
    return 1 + local->columns;
}

static double *average_at(const struct local *local, int64_t place) {
    return local->records + place * local_record_size(local) + local->features;
}

static void copy_average(const struct local *local, const double *from, double *to) {
    memcpy(to, from, (size_t)average_size(local) * sizeof *to);
}

static void add_to_average(const struct local *local, const double *more, double *average) {
    double gain = average[0] > 0 ? average[0] / (average[0] + more[0]) : 0;
    average[0] = gain * more[0];
    for (int64_t k = 1; k <= local->columns; k++)
        average[k] += gain * (more[k] - average[k]);
}

static void run_averages(struct local *local, int64_t point, int64_t *labels) {
    const struct repeats *repeats = &local->repeats;
    struct labelled_row *sorted = local->sorted;
    int64_t start = repeats->starts[point];
    int64_t end = repeats->starts[point + 1];
    int64_t size = average_size(local);
    for (int64_t at = start; at < end; at++) {
        int64_t place = repeats->places[at];
        sorted[at] = (struct labelled_row){
            .label = labels[place], .row = local->index.rows[place], .place = place};
    }
    qsort(sorted + start, (size_t)(end - start), sizeof *sorted, compare_labelled_rows);
    for (int64_t at = start; at < end; at++) {
        copy_average(local, average_at(local, sorted[at].place), local->up_to + at * size);
        copy_average(local, average_at(local, sorted[at].place), local->from_on + at * size);
    }
    for (int64_t at = start + 1; at < end; at++)
        add_to_average(local, local->up_to + (at - 1) * size, local->up_to + at * size);
    for (int64_t at = end - 2; at >= start; at--)
        add_to_average(local, local->from_on + (at + 1) * size, local->from_on + at * size);
    if (sorted[start].label != sorted[end - 1].label)
        labels[repeats->places[start]] = -1;
}

bool local_pool_repeats(struct local *local, int64_t *keys, int64_t *labels) {
    const struct repeats *repeats = &local->repeats;
    if (labels) {
        int64_t rows = repeats->starts[repeats->count];
        local->sorted = NEW(&local->pool, rows, struct labelled_row);
        local->up_to = NEW(&local->pool, rows * average_size(local), double);
        local->from_on = NEW(&local->pool, rows * average_size(local), double);
        if (!local->sorted || !local->up_to || !local->from_on)
            return false;
    }
    for (int64_t point = 0; point < repeats->count; point++) {
        int64_t start = repeats->starts[point];
        double *average = average_at(local, repeats->places[start]);
        if (labels)
            run_averages(local, point, labels);
        for (int64_t at = start + 1; at < repeats->starts[point + 1]; at++) {
            add_to_average(local, average_at(local, repeats->places[at]), average);
            keys[repeats->places[at]] = KEY_ABSENT;
        }
    }
    return true;
}

/* Where a row of this label and number would come among the point's sorted rows. */
static int64_t find_row(const struct local *local, int64_t point, int64_t label, int64_t row) {
    struct labelled_row sought = {.label = label, .row = row};
    int64_t low = local->repeats.starts[point];
    int64_t high = local->repeats.starts[point + 1];
    while (low < high) {
        int64_t middle = (low + high) / 2;
        if (compare_labelled_rows(&local->sorted[middle], &sought) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void local_record_without(const struct local *local, int64_t place, const struct left_out *left_out,
                          double *record) {
    int64_t size = average_size(local);
    int64_t point = local->repeats.point_of[place];
    int64_t key = local->index.tree.keys[place];
    memcpy(record, local->records + place * local_record_size(local),
           (size_t)local_record_size(local) * sizeof *record);
    if (point < 0 || key < left_out->key)
        return;
    int64_t first =
        find_row(local, point, left_out->label, key == left_out->key ? left_out->row : 0);
    int64_t end = find_row(local, point, left_out->label + 1, 0);
    if (first == end)
        return;
    bool rows_before = first > local->repeats.starts[point];
    bool rows_after = end < local->repeats.starts[point + 1];
    double *average = record + local->features;
    /* The search passes over a point that would have no row left. */
    if (rows_before)
        copy_average(local, local->up_to + (first - 1) * size, average);
    else
        copy_average(local, local->from_on + end * size, average);
    if (rows_before && rows_after)
        add_to_average(local, local->from_on + end * size, average);
}
