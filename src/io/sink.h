/* A table written row by row: CSV, or .tsv or .npy by the path's extension. Numbers read back
 * exactly, and text stays text. The file appears on commit. Not collective. */
#ifndef MERCER_IO_SINK_H
#define MERCER_IO_SINK_H

#include "core/context.h"

struct sink_column {
    const char *name;
    /* If set, the column's numbers index these labels; NaN is no label. An .npy file gets the
     * labels' values if all are numeric, and otherwise the indices, with a warning. */
    const char *const *labels;
    int64_t label_count;
};

/* Leading text columns (ids; .npy leaves them out), then numbers. Arrays must outlive the sink. */
struct sink_shape {
    int64_t text_count;
    const char *const *text_names;
    int64_t number_count;
    const struct sink_column *numbers;
};

struct sink;

struct sink *sink_open(context *ctx, const char *path, const struct sink_shape *shape);

/* `texts` is row-major, and `numbers` column-major with `rows` to a column. */
bool sink_write(struct sink *sink, int64_t rows, const char *const *texts, const double *numbers);

/* Frees the sink, and commits its file if `keep`. NULL is fine. Returns whether it committed. */
bool sink_close(struct sink *sink, bool keep);

#endif
