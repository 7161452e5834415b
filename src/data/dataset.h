/* Rows spread over the ranks, preprocessed and sorted into their roles. */
#ifndef MERCER_DATA_DATASET_H
#define MERCER_DATA_DATASET_H

#include "data/points.h"

/* Hashes of the cells that make a row's point, of those together with its targets, and of its cell
 * in --fold-column. */
struct fingerprint {
    uint64_t point, row, fold;
};

/* Arrays cover this rank's rows and are column-major. An optional one is NULL on all ranks or on
 * none, empty ranks included. */
struct dataset {
    struct pool pool; /* owns all below */
    const char *name; /* of the file, for messages */
    bool is_sample;   /* of the rows to fit, on which parameters are chosen */
    struct layout layout;
    struct points points;
    int64_t *origin; /* each row's 0-based position in the input */
    int64_t *lines;  /* its line there, for messages */
    bool *usable;    /* false where features are missing: the point is zeros and its output NaN */

    int64_t target_count; /* 0 where the input has no targets */
    double *targets;      /* NaN where missing. A class is its index, or -1 if unseen in training */
    double *weights;      /* optional */
    double *noise;        /* optional: a variance */
    double *folds;        /* optional: the index of the row's group in --fold-column */
    struct fingerprint *fingerprints; /* optional: for holding out identical rows together */
    double *diagonal;                 /* optional: k(x, x), from --test-diagonal */
    int64_t trend_count;
    double *trend; /* as in the file, not standardised */

    int64_t id_count;   /* row i's ids are that many NUL-terminated strings, */
    int64_t *id_starts; /* from ids + id_starts[i] */
    char *ids;
};

/* All of these are collective. Release the result even after a failure. */

/* The given global rows, which differ by rank, in the order given. */
bool dataset_gather(const struct dataset *from, int64_t count, const int64_t *rows,
                    struct dataset *to);

/* The rows marked in `keep`, in order and evenly spread. */
bool dataset_select(const struct dataset *from, const bool *keep, struct dataset *to);

/* A seeded sample of at most `count` rows, in order and evenly spread; smaller ones are nested. */
bool dataset_sample(const struct dataset *from, int64_t count, const char *purpose,
                    struct dataset *to);

/* Copies this rank's dense row-major points into a dataset with nothing else. */
bool dataset_from_points(context *ctx, int64_t count, int64_t width, const double *values,
                         struct dataset *to);

/* Not collective. Is a local row the first of those with its origin, which are adjacent? */
static inline bool dataset_starts_origin(const struct dataset *data, int64_t row) {
    return row == 0 || data->origin[row] != data->origin[row - 1];
}

/* Not collective. Harmless on a zeroed dataset. */
void dataset_release(struct dataset *data);

#endif
