/* A rank's block of points, as kernels see them. A point is a record of bytes, which only its kind
 * can read; everything that moves points moves records. Decoded, it is `width` values. */
#ifndef MERCER_DATA_POINTS_H
#define MERCER_DATA_POINTS_H

#include "core/route.h"
#include "io/source.h"

struct points {
    const struct point_kind *kind;
    int64_t count;
    int64_t width;      /* the features, and then the codes */
    int64_t code_count; /* see data/lookup/lookup.h */
    void *records;
    int64_t *starts; /* of ragged records: row i is the items [starts[i], starts[i + 1]) */
};

/* A row as it was read: its leading features, and for a sparse kind the nonzeros after those. */
struct point_cells {
    int64_t count;
    const double *features;
    int64_t entry_count;
    const struct sparse_entry *entries;
};

struct point_input; /* see data/kinds/kinds.h */

struct point_kind {
    const char *name;        /* in a model file */
    const char *description; /* in messages */

    /* A point is a vector of features, few enough that code may visit all of them. */
    bool coordinates;
    /* These are also columns of a table, with names and units, to standardise, centre or plot. */
    bool named_columns;
    /* A record lists the nonzeros, as sparse_entry. The features are numbered, and may be too many
     * to visit; in a new row an index may lie past them. */
    bool sparse;
    /* DATA is a precomputed matrix, and a point says which of its rows it is. */
    bool matrix_rows;

    /* The rest is for data/ and the model file. A kind of `doubles` needs no feature_bytes, decode
     * or feature. */
    bool doubles;     /* a record is the decoded point itself */
    size_t item_size; /* of ragged records; 0 if all records have one size */
    size_t (*feature_bytes)(int64_t features); /* in a record of fixed size */
    bool (*claims)(const struct point_input *input);
    void (*encode)(struct points *points, int64_t row, const struct point_cells *cells);
    void (*decode)(const struct points *points, int64_t row, double *features);
    double (*feature)(const struct points *points, int64_t row, int64_t feature);
    double (*constant)(const struct points *points, int64_t row); /* NULL if it is always 1 */
};

extern const struct point_kind dense_points;

/* Reading one point. Nothing here is collective. */

static inline int64_t points_features(const struct points *points) {
    return points->width - points->code_count;
}

/* The bytes of each record, unless they are ragged. Codes follow the features, as doubles. */
static inline size_t point_size(const struct points *points) {
    const struct point_kind *kind = points->kind;
    if (kind->doubles)
        return (size_t)points->width * sizeof(double);
    int64_t words = ceil_div((int64_t)kind->feature_bytes(points_features(points)), sizeof(double));
    return (size_t)(words + points->code_count) * sizeof(double);
}

static inline void *point_record(const struct points *points, int64_t row) {
    size_t item_size = points->kind->item_size;
    if (item_size > 0)
        return (char *)points->records + (size_t)points->starts[row] * item_size;
    return (char *)points->records + (size_t)row * point_size(points);
}

/* What one of the lookups of the schema gives the point. */
static inline double point_code(const struct points *points, int64_t row, int64_t lookup) {
    const double *end = point_record(points, row + 1);
    return end[lookup - points->code_count];
}

/* One of the `width` values. */
static inline double point_value(const struct points *points, int64_t row, int64_t column) {
    const struct point_kind *kind = points->kind;
    int64_t features = points_features(points);
    if (kind->doubles)
        return ((const double *)points->records)[row * points->width + column];
    if (points->code_count > 0 && column >= features)
        return point_code(points, row, column - features);
    return kind->feature(points, row, column);
}

/* All `width` values: in place if they are stored so, and otherwise decoded into `buffer`. */
const double *point_values(const struct points *points, int64_t row, double *buffer);

/* The entries that a point stores, by ascending index: the nonzeros of a sparse one, and otherwise
 * all `width` values. A loop over these suits every kind. */
static inline int64_t point_entry_count(const struct points *points, int64_t row) {
    if (points->kind->sparse)
        return points->starts[row + 1] - points->starts[row];
    return points->width;
}

static inline struct sparse_entry point_entry(const struct points *points, int64_t row, int64_t k) {
    if (points->kind->sparse)
        return ((const struct sparse_entry *)points->records)[points->starts[row] + k];
    return (struct sparse_entry){.index = k, .value = point_value(points, row, k)};
}

/* Has it an index that training never saw, one past the `features` that it did? */
bool point_exceeds(const struct points *points, int64_t row, int64_t features);

/* The 0-based row of DATA's matrix, for a kind with `matrix_rows`. */
static inline int64_t point_matrix_row(const struct points *points, int64_t row) {
    return (int64_t)point_value(points, row, 0);
}

/* What a row observes of the function f = 1, and so its share of an intercept: 1 for a value of f.
 * For a derivative it would be 0, and for a sum the number of terms. */
static inline double point_constant(const struct points *points, int64_t row) {
    const struct point_kind *kind = points->kind;
    return kind->constant ? kind->constant(points, row) : 1;
}

/* Both go by the stored entries. */
uint64_t point_hash(const struct points *points, int64_t row);
bool points_equal(const struct points *a, int64_t row_of_a, const struct points *b,
                  int64_t row_of_b);

/* Making and changing points. Nothing here is collective. */

/* A view of row-major doubles, without codes. */
static inline struct points points_of_doubles(int64_t count, int64_t width, double *values) {
    return (struct points){
        .kind = &dense_points, .count = count, .width = width, .records = values};
}

/* Zeroed points of the kind and shape of `like`, with room for `items` if they are ragged. */
bool points_create(struct pool *pool, const struct points *like, int64_t count, int64_t items,
                   struct points *points);

/* Sets all `width` values of a point that is not ragged. */
void point_store(struct points *points, int64_t row, const double *values);

/* point_values() for values to change and then point_store(), which copies nothing if they lie in
 * place. */
double *point_edit(struct points *points, int64_t row, double *buffer);

/* Coordinates as a row-major array of `width` columns; NULL unless they are stored so. */
static inline const double *points_doubles(const struct points *points) {
    const struct point_kind *kind = points->kind;
    return kind->coordinates && kind->doubles ? points->records : NULL;
}

/* Points for which points_doubles() works: a view if possible, and otherwise a decoded copy. That
 * leaves out what point_exceeds(). */
bool points_decode(struct pool *pool, const struct points *points, struct points *decoded);

/* Copies some of this rank's points. */
bool points_pick(struct pool *pool, const struct points *points, int64_t count, const int64_t *rows,
                 struct points *picked);

/* A view of some of the rows. */
struct points points_slice(const struct points *points, int64_t first, int64_t count);

/* The items in ragged records, and so the nonzeros of sparse points; 0 for other records. */
int64_t points_items(const struct points *points);

double points_bytes(const struct points *points);

/* Moving points between ranks. All of these are collective. */

/* The points that the route wants, allocated from the pool. */
bool points_fetch(struct pool *pool, const struct route *route, const struct points *owned,
                  struct points *wanted);

/* The same for a list of global rows, which may differ by rank. */
bool points_gather(struct pool *pool, const struct layout *layout, const struct points *owned,
                   int64_t count, const int64_t *rows, struct points *wanted);

/* For a list that is the same on every rank, or for the run [first, first + count). Through a
 * route, an owner would hold a copy of its rows for each rank. */
bool points_share(struct pool *pool, const struct layout *layout, const struct points *owned,
                  int64_t count, const int64_t *rows, struct points *shared);
bool points_share_run(struct pool *pool, const struct layout *layout, const struct points *owned,
                      int64_t first, int64_t count, struct points *shared);

#endif
