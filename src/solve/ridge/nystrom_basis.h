/* The centres of a Nystrom fit: products with K_nm, which is recomputed and never held,
 * and the factors of the preconditioner. Everything here is collective. */
#ifndef MERCER_SOLVE_RIDGE_NYSTROM_BASIS_H
#define MERCER_SOLVE_RIDGE_NYSTROM_BASIS_H

#include "data/dataset.h"
#include "operator/cross.h"
#include "operator/operator.h"

struct nystrom {
    struct pool pool;
    const struct dataset *rows;
    const struct kernel *kernel;
    struct dataset centers;       /* a seeded sample of the rows */
    struct route everywhere;      /* brings all the centres' values to every rank */
    struct linear_operator *gram; /* K_mm */
    struct matrix *root;          /* the Cholesky factor of K_mm + floor I */

    /* All the centres, this rank's rows, and K_mn between them. */
    struct prepared_points *prepared_centers, *prepared_rows;
    struct cross *cross;

    double floor;
    bool floor_hides; /* K_mm has eigenvalues below the floor that are not 0 */
    int64_t floors_tried;
    double lowest;  /* about the least eigenvalue of K_mm + floor I */
    double largest; /* K_mm's largest entry */
};

/* Borrows all that it is given. Release it even after a failure; a zeroed one is harmless. */
bool nystrom_create(const struct grid *grid, const struct kernel *kernel,
                    const struct dataset *rows, int64_t centers, struct nystrom *basis);

void nystrom_release(struct nystrom *basis);

/* Not collective. What a rank with this many rows needs. */
double nystrom_bytes(struct placement place, double packed_point_bytes, int64_t rows,
                     int64_t centers);

/* Not collective. A power of ten that no floor outweighs, for rows of this total weight. */
double nystrom_safe_lambda(const struct nystrom *basis, double weight);

/* Not collective. */
bool nystrom_can_raise_floor(const struct nystrom *basis);

/* Factors the root anew, with the next larger floor. */
bool nystrom_raise_floor(struct nystrom *basis);

/* Not collective. Are the normal equations far enough from singular to be formed as they stand, and
 * to bear K_nm in single precision? `weight` is that of all rows. */
bool nystrom_well_conditioned(const struct nystrom *basis, double weight, double lambda);

/* Not collective. Is that single precision worth a try, once they are whitened? */
bool nystrom_may_bear_single(const struct nystrom *basis, double weight, double lambda);

/* The Cholesky factor of H = K_mn W K_nm + lambda (K_mm + floor I), with the first term estimated
 * from a sample of the rows; or, if `whitened`, of L^-1 H L^-T with L the root, at twice the cost.
 * NULL on failure, and with no error if H itself is too near singular. */
struct matrix *nystrom_factor(struct nystrom *basis, struct pool *pool, const double *weights,
                              double lambda, int64_t samples, bool whitened);

/* out = K_mn W (values - means), estimated from that same sample. */
bool nystrom_sample_product(const struct nystrom *basis, const double *weights, int64_t samples,
                            int64_t columns, const double *values, const double *means,
                            double *out);

/* out = K_mn W (K_nm in + added), with `in` and `out` over the centres and `added` over the rows.
 * One of `in` and `added` may be NULL. SINGLE is a wish, which not every kernel can meet. */
bool nystrom_multiply(struct nystrom *basis, enum precision precision, const double *weights,
                      int64_t columns, const double *in, const double *added, double *out);

#endif
