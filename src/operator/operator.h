/* A symmetric linear operator A on distributed vectors, which are arrays over its layout. Solvers
 * see K only through this, whether its entries are stored, recomputed or read from a file, and
 * whatever is wrapped around it. Everything that returns bool, or an operator, is collective; an
 * operator that could not be made is NULL on all ranks. */
#ifndef MERCER_OPERATOR_OPERATOR_H
#define MERCER_OPERATOR_OPERATOR_H

#include "linalg/matrix.h"
#include "linalg/tiling.h"

struct kernel;
struct linear_operator;
struct points;

/* Of a form of K. Times are in flops of a double-precision GEMM, and all are over all ranks. */
struct form_cost {
    double product, further; /* with one vector, and for each further one */
    double bytes;            /* that it holds */

    /* Optional. A product after operator_store() in single precision; and one entry, on a GPU. */
    double in_single, entry;
    bool insisted; /* it is to be taken whatever the tiles cost */
};

/* How an operator multiplies. Ask operator/cost.h what that takes. */
struct product_traits {
    bool has_tiles;
    double entry_cost, single_entry_cost; /* of the share of the kernel that is on tiles */
    struct form_cost others;
};

/* What is known without computing an entry. A plan fills it in with no operator. */
struct operator_traits {
    int64_t order;
    double entry_cost, single_entry_cost; /* in flops of a double-precision GEMM */
    int64_t dimensions;   /* of the space that its points are near each other in; 0 for none */
    double graph_entries; /* of a sparse graph (graph/normalized.h); 0 for any other */
    bool may_be_indefinite;
    bool tabulated; /* its entries come from a file */
    struct product_traits product;
};

struct operator_traits operator_traits(const struct linear_operator *op);
context *operator_context(const struct linear_operator *op);
const struct layout *operator_layout(const struct linear_operator *op);
const struct tiling *operator_tiling(const struct linear_operator *op);
struct placement operator_placement(const struct linear_operator *op);

/* What an operator with `dimensions` is the Gram matrix of. */
const struct points *operator_points(const struct linear_operator *op,
                                     const struct kernel **kernel);

/* The norm of what the operator cancels, as centring does, whose rounding stays behind; or 0. */
double operator_cancelled(const struct linear_operator *op);

enum accuracy {
    AS_STORED, /* the precision that operator_store() was given will do */
    EXACT,     /* in double precision */
    CHECKING   /* the same, for judging an answer: a GPU then evaluates the entries afresh */
};

/* out = A in. The two do not overlap. */
bool operator_apply(struct linear_operator *op, enum accuracy accuracy, int64_t columns,
                    const double *in, double *out);

/* An operator that offers nothing but that product, and has no tiling or placement. Asking for its
 * entries is an error. It lasts as long as the pool. */
typedef bool operator_product(void *state, enum accuracy accuracy, int64_t columns,
                              const double *in, double *out);
struct linear_operator *operator_from_product(struct pool *pool, const struct layout *layout,
                                              operator_product *product, void *state);

bool operator_diagonal(struct linear_operator *op, double *diagonal);

/* The listed columns, the same on every rank. */
bool operator_columns(struct linear_operator *op, int64_t count, const int64_t *columns,
                      double *out);

/* The count x count matrix on the listed rows, which differ by rank and do not repeat. */
bool operator_block(struct linear_operator *op, int64_t count, const int64_t *rows, double *out);

/* Offers this rank's tiles of the lower triangle. No two at once share rows or columns, and the
 * order is reproducible. `what` names it for progress, or is NULL. */
bool operator_sweep(struct linear_operator *op, const char *what, tile_visitor *visit, void *state);

/* Where its entries come from a GPU, it offers blocks of them there, one at a time: those of the
 * own rows and the listed columns; or, for NULL on one rank, those that reach the lower triangle.
 */
bool operator_is_on_device(const struct linear_operator *op);
bool operator_sweep_on_device(struct linear_operator *op, int64_t count, const int64_t *columns,
                              device_visitor *visit, void *state);

/* Writes the lower triangle of `factor` times A into a matrix from operator_matrix(). */
struct matrix *operator_matrix(struct pool *pool, const struct linear_operator *op,
                               enum precision precision, enum storage storage);
bool operator_assemble(struct linear_operator *op, double factor, const struct matrix *matrix);

/* The sum of the diagonal, and of the squared entries of A / unit. */
bool operator_trace(struct linear_operator *op, double *trace);
bool operator_squares(struct linear_operator *op, double unit, double *squares);

/* For each of the kernel's parameters p, the sum of W_ij dA_ij / d log p, where the symmetric W is
 * the lower triangle of such a matrix. A projected operator does not offer this. */
bool operator_contract(struct linear_operator *op, const struct matrix *weights, int64_t count,
                       double *const *parameters, double *sums);

/* Keeps as many of K's tiles as fit in `bytes` on this rank, in place of any kept before, unless
 * those are all of them and fit. Even with none, products AS_STORED are then of that precision. */
bool operator_store(struct linear_operator *op, enum precision precision, double bytes);
void operator_forget(struct linear_operator *op);

/* What this rank keeps. */
struct stored_tiles {
    enum precision precision; /* 0 for none */
    double bytes, share;
};

struct stored_tiles operator_stored(const struct linear_operator *op);

#endif
