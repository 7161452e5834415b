/* Private to operator/: the Gram operator by tiles. Each rank works on its block-cyclic part of the
 * lower triangle. Whatever returns bool, or an operator, is collective. */
#ifndef MERCER_OPERATOR_TILES_SQUARE_H
#define MERCER_OPERATOR_TILES_SQUARE_H

#include "kernel/tiles/single.h"
#include "operator/implementation.h"

/* With the points of its two sides fetched at once; or not until a sweep needs them. */
struct linear_operator *square_create(const struct linear_operator *frame);
struct linear_operator *square_on_demand(const struct linear_operator *frame);

/* As gram_bytes(). */
double square_bytes(struct placement place, int64_t n, double point_bytes, double packed_bytes,
                    double room);

/* The rest is for this folder. */

struct square {
    struct linear_operator *op;

    struct packed own;           /* this rank's own points, packed on first use */
    bool has_sides;              /* the next two lines have been settled */
    struct packed rows, columns; /* the points of the two sides, if they are cached; */
    int64_t chunk;               /* or else how many are fetched at a time */

    struct pool store_pool;
    struct single_pair single; /* of the two sides, while the store is in single precision */
    void *store;
    int64_t stored_strips; /* the leading strips of TILE local columns that `store` holds */
    int64_t *strip_offsets;
};

/* Each does its work only once. */
bool square_pack_own(struct square *square);
bool square_find_sides(struct square *square);

/* As operator_sweep(), but the visitor evaluates a tile only if it needs to. */
typedef bool square_visitor(const struct tile *tile, const struct point_tile *points, void *state);
bool square_sweep(struct square *square, const char *what, square_visitor *visit, void *state);

/* Fills the tile's part of the lower triangle from the store, if that has it in double precision.
 */
bool square_recall(const struct square *square, const struct tile *tile);

/* Members of its `struct operator_type`. */
bool square_apply(void *state, enum accuracy accuracy, int64_t columns, const double *in,
                  double *out);
bool square_store(void *state, enum precision precision, double bytes);
void square_forget(void *state);

#endif
