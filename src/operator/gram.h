/* The Gram operator K(X, X) of a distributed set of points, whether its tiles are stored,
 * recomputed or read from a file. Each rank works on its block-cyclic part of the lower triangle.
 * Vectors are arrays over the points' layout. Everything here is collective. */
#ifndef MERCER_OPERATOR_GRAM_H
#define MERCER_OPERATOR_GRAM_H

#include "kernel/cross.h"
#include "linalg/matrix.h"

/* The rows, or the columns, of this rank's part. */
struct gram_side {
    struct cycle cycle;
    int64_t count;
    int64_t *globals;
    struct route route;   /* brings vectors from their owners */
    struct packed packed; /* the points, if they are cached */
};

struct gram {
    struct pool pool;
    context *ctx;
    const struct grid *grid;
    const struct kernel *kernel;
    const struct layout *layout;
    const struct points *points;
    int64_t size, block;

    struct gram_side rows, columns;
    int64_t *first_rows; /* per local column, the first local row on or below the diagonal */
    int64_t chunk;       /* points fetched at a time for each side; 0 where they are cached */
    struct packed own;   /* this rank's own points, packed on first use */

    void *store;
    enum precision store_precision; /* 0 until gram_store() */
    int64_t stored_strips; /* the leading strips of TILE local columns that `store` holds */
    int64_t *strip_offsets;
};

/* Borrows all that it is given. Release it even after a failure; a zeroed one is harmless. */
bool gram_create(const struct grid *grid, const struct kernel *kernel, const struct layout *layout,
                 const struct points *points, struct gram *gram);
void gram_release(struct gram *gram);

/* Not collective. kernel_entry_cost() on its points. */
double gram_entry_cost(const struct gram *gram);

/* S K S + D for diagonal S and D over the layout. NULL is S = I, or D = 0. */
struct gram_form {
    const double *scale, *shift;
};

/* Writes the lower triangle of `factor` times the form, or both triangles, into a matrix with the
 * Gram's size and block. */
bool gram_assemble(struct gram *gram, struct gram_form form, double factor, enum storage storage,
                   const struct matrix *matrix);

/* Keeps as many tiles as fit in `bytes` on this rank, in place of any kept before. */
bool gram_store(struct gram *gram, enum precision precision, double bytes);

/* Not collective. Frees the kept tiles. */
void gram_forget(struct gram *gram);

/* Not collective. What all of this rank's tiles would take, and the share that is kept. */
double gram_store_bytes(const struct gram *gram, enum precision precision);
double gram_stored_share(const struct gram *gram);

enum accuracy {
    AS_STORED, /* tiles kept in single precision will do */
    EXACT,     /* tiles kept in double precision will do */
    RECOMPUTED
};

/* out = (S K S + D) in. */
bool gram_apply(struct gram *gram, struct gram_form form, enum accuracy accuracy, int64_t columns,
                const double *in, double *out);

bool gram_diagonal(struct gram *gram, double *diagonal);

/* The listed columns of K, the same on every rank, as an array over the layout. */
bool gram_columns(struct gram *gram, int64_t count, const int64_t *columns, double *out);

/* This rank's own points, packed; NULL on failure. */
const struct packed *gram_own_points(struct gram *gram);

/* A tile on offer to a visitor, who may evaluate it: kernel_tile(a, b, span, space). */
struct gram_tile {
    const struct gram *gram;
    const struct packed *a, *b;
    struct span span;
    int64_t row, column; /* where it starts among the local rows and columns */
    double *space;       /* the thread's workspace */
};

/* Calls `visit` on every local tile that reaches the lower triangle (or on all, for STORE_FULL),
 * from all threads. No two at once share rows or columns, and the order is reproducible. A false
 * return means a value that is not finite. `what` names it for progress, or is NULL. */
typedef bool gram_visitor(const struct gram_tile *tile, void *state);
bool gram_sweep(struct gram *gram, enum storage storage, const char *what, gram_visitor *visit,
                void *state);

/* Not collective. Zeroes the entries above the diagonal and halves those on it, so that the tiles
 * add up to T with K = T + T^T. */
void gram_halve(const struct gram_tile *tile, double *values);

#endif
