#include "io/text/layout/index_columns.h"

#include <string.h>

/* The stem, and then any digits and points, as in X, X.1 or ...2. */
static bool is_numbered(const char *name, const char *stem) {
    size_t length = strlen(stem);
    return strncmp(name, stem, length) == 0 && !name[length + strspn(name + length, ".0123456789")];
}

/* Does the column count from 0 or 1, or repeat the first, as it does after rows were left out? */
static bool counts_rows(const struct sample *sample, int64_t first, int64_t column) {
    bool from_0 = true, from_1 = true, repeats = column > 0;
    for (int64_t i = first; i < sample->count; i++) {
        const struct record *record = &sample->records[i];
        double value = -1;
        if (column < record->count)
            value = cell_value(record->cells[column]);
        from_0 = from_0 && value == (double)(i - first);
        from_1 = from_1 && value == (double)(i - first + 1);
        repeats = repeats && value == cell_value(record->cells[0]);
    }
    return from_0 || from_1 || repeats;
}

int64_t count_index_columns(const struct source *source, const struct sample *sample,
                            int64_t first) {
    if (!source->names)
        return 0;
    int64_t count = 0;
    for (; count + 1 < source->columns; count++) {
        const char *name = source->names[count];
        bool certain = (count == 0 && !name[0]) || is_numbered(name, "Unnamed: 0");
        /* readr and read.csv() give these names to a nameless column, but X may be a coordinate. */
        bool from_r = is_numbered(name, "...") || strcmp(name, "X.1") == 0 ||
                      (count > 0 && (strcmp(name, "X") == 0 || is_numbered(name, "X.")));
        if (!certain && !(from_r && counts_rows(sample, first, count)))
            break;
    }
    return count;
}
