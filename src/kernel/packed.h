/* Private to kernel/ and operator/: points of any kind laid out for a kernel's terms, and the one
 * evaluator of tiles. Nothing here is collective. */
#ifndef MERCER_KERNEL_PACKED_H
#define MERCER_KERNEL_PACKED_H

#include "kernel/embedding.h"
#include "linalg/tiling.h"

enum packing {
    PACK_PANELS, /* few coordinates, or a metric that is no matrix product */
    PACK_ROWS,   /* many coordinates: tiles come from GEMM */
    PACK_SPARSE,
    PACK_LOOKUP
};

struct packed_term {
    enum packing packing;
    double *panels;
    const double *coordinates; /* PACK_ROWS: row-major, as embedded */
    const double *centred;     /* PACK_ROWS: the same, moved to the origin and weighted */
    double *norms;             /* each point's metric with the origin; with itself for METRIC_DOT */
    struct nonzeros *nonzeros; /* PACK_ROWS: those of `centred`, where they are few; or NULL */
    struct sparse_index *sparse;
    int64_t *indices; /* PACK_LOOKUP: NULL where the points are rows of K(test, train) */
};

static inline int64_t panel_index(int64_t width, int64_t row, int64_t coordinate) {
    return (row / PANEL * width + coordinate) * PANEL + row % PANEL;
}

/* As embedded, from panels or rows. */
static inline double packed_coordinate(const struct packed_term *packed, int64_t width, int64_t row,
                                       int64_t coordinate) {
    if (packed->packing == PACK_PANELS)
        return packed->panels[panel_index(width, row, coordinate)];
    return packed->coordinates[row * width + coordinate];
}

struct packed {
    const struct kernel *kernel;
    struct points points; /* borrowed */
    struct packed_term *terms;
    const double *diagonal; /* optional, for rows of K(test, train): DATA_MATRIX's k(x, x) */
};

/* How the term's points are packed, where they or their partners are sparse or not. */
enum packing choose_packing(const struct term *term, bool sparse);

/* Refuses points outside a term's domain. They can then meet points of the `partner`
 * kind, which were packed for theirs. */
bool kernel_pack(struct pool *pool, const struct kernel *kernel, const struct points *points,
                 const struct point_kind *partner, struct packed *packed);

/* The term's coordinates of points that are not sparse, row-major. They are the points' own where
 * those can serve. NULL on failure. */
const double *term_rows(struct pool *pool, const struct term *term, const struct points *points);

/* What kernel_pack() takes for each dense point; and for these points, of any kind. */
double kernel_packed_bytes(const struct kernel *kernel);
double kernel_pack_bytes(const struct kernel *kernel, const struct points *points);

/* Part of K(a, b): at most TILE each way, starting at multiples of PANEL. */
struct span {
    int64_t first_row, rows, first_column, columns;
};

/* That part, of these points. */
struct point_tile {
    const struct packed *a, *b;
    struct span span;
};

/* The tile that starts there, and stops short of these ends. */
static inline struct span span_at(int64_t row, int64_t row_end, int64_t column,
                                  int64_t column_end) {
    return (struct span){.first_row = row,
                         .rows = min64(TILE, row_end - row),
                         .first_column = column,
                         .columns = min64(TILE, column_end - column)};
}

/* As a visitor sees it. */
static inline struct tile tile_of(struct span span, double *values) {
    return (struct tile){.row = span.first_row,
                         .column = span.first_column,
                         .rows = span.rows,
                         .columns = span.columns,
                         .stride = padded(span.rows),
                         .values = values};
}

/* Of a tile whose values take `size` bytes each. */
void zero_padding(struct span span, size_t size, void *values);

/* The height of the strips of rows that threads share out. */
int64_t strip_height(int64_t rows);

/* How many values kernel_tile() may write. */
int64_t kernel_tile_space(const struct kernel *kernel);

struct tile_workspace {
    double *values; /* NULL on failure */
    int64_t each;
};

/* Room for every thread's tiles of a matrix of that size; and the calling thread's part of it. */
struct tile_workspace kernel_workspace(struct pool *pool, const struct kernel *kernel, int64_t rows,
                                       int64_t columns);
double *thread_workspace(struct tile_workspace workspace);

/* Fills the start of a thread's workspace with the tile, column-major, its padding zero. */
void kernel_tile(const struct packed *a, const struct packed *b, struct span span, double *space);

/* One term's tile under any profile, into TILE_AREA values; the padding is left undefined. */
void term_tile(const struct packed *a, const struct packed *b, int64_t term,
               const struct profile *profile, struct span span, double *out);

/* An expanded distance this small beside the two norms has lost three digits, and is recomputed. */
#define CANCELLATION 1e-3

#endif
