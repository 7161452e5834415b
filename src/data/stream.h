/* New rows in batches, matched to a schema and preprocessed as the training rows were. Memory does
 * not grow with their number, but for a join. With a precomputed kernel a point is its dense row of
 * K(test, train). Everything here is collective. */
#ifndef MERCER_DATA_STREAM_H
#define MERCER_DATA_STREAM_H

#include "core/options.h"
#include "data/dataset.h"
#include "data/schema.h"

struct stream_request {
    const char *path;          /* rank 0 holds each batch; or else */
    const mercer_table *table; /* each rank holds its own rows, in order */
    const char *target_path;   /* optional */
    bool quiet; /* the rows will be read again, and any notes and warnings come then */
};

struct stream_reader;

struct stream {
    struct stream_reader *reader; /* private */
    bool has_targets;
    int64_t id_count; /* the id columns that this input has */
    const char **id_names;
    /* If a join gave some of the last batch's rows several records, it has each one's first, and
     * this has a row for every record, to be scored in its place. Otherwise it has no rows. */
    struct dataset repeated;
};

/* Reads the header and matches the columns, so that a wrong file is refused before a fit.
 * `opts` gives --format and its kin, --test-diagonal, and overrides of --id and --missing. */
bool stream_open(const options *opts, const struct schema *schema,
                 const struct stream_request *request, struct stream *stream);

/* The next batch, of at most `most` rows on a rank; `batch->layout.total` is 0 at the end. Release
 * it even after a failure. */
bool stream_next(struct stream *stream, int64_t most, struct dataset *batch);

/* Not collective. The share read so far as rank 0 sees it, or -1 where it is unknown. */
double stream_fraction(const struct stream *stream);

/* Harmless on a zeroed stream. */
void stream_close(struct stream *stream);

#endif
