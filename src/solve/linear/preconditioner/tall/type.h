/* Private to this folder: what each home of a tall matrix provides. The calls are those of tall.h.
 */
#ifndef MERCER_SOLVE_LINEAR_PRECONDITIONER_TALL_TYPE_H
#define MERCER_SOLVE_LINEAR_PRECONDITIONER_TALL_TYPE_H

#include "solve/linear/preconditioner/tall/tall.h"

struct tall {
    const struct tall_type *type;
    struct pool *pool;
    enum precision precision;
    int64_t rows, columns, capacity, stride;
    void *values;      /* column-major */
    void *capacitance; /* doubles: its Cholesky factor, once there is one */

    /* Only on a GPU. */
    struct pool *device_pool; /* that holds those two */
    bool is_whole;            /* a reserve has room for all its capacity */
};

struct tall_type {
    /* Makes room for the capacity; or, if `lazily`, for no more than it must. */
    void (*allocate)(struct tall *l, bool lazily);
    void (*free)(struct tall *l);
    bool (*assign_columns)(struct tall *l, double factor, struct linear_operator *op,
                           const int64_t *columns);
    void (*scale_rows)(struct tall *l, const double *scale);
    void (*subtract_product)(struct tall *l, const struct tall *a, const double *b);
    void (*will_append)(struct tall *l, int64_t count);
    void (*append_product)(struct tall *l, const struct tall *a, int64_t count, const double *b);
    void (*pick_rows)(const struct tall *l, int64_t count, const int64_t *rows, double *out);
    void (*copy_by_rows)(const struct tall *l, void *out, int64_t stride);
    void (*subtract_squares)(const struct tall *l, int64_t first_column, double *sums);
    double (*squared_norm)(const struct tall *l);
    bool (*factor_capacitance)(struct tall *l, enum precision precision);
    void (*solve_capacitance)(const struct tall *l, int64_t vectors, double *values);
    void (*multiply_transposed)(const struct tall *l, int64_t vectors, const double *in,
                                double *out, double *workspace);
    void (*multiply)(const struct tall *l, int64_t vectors, const double *in, double *out,
                     double *workspace);
};

extern const struct tall_type host_tall, device_tall;

/* Moves a tall matrix of the host's to the GPU, if there is room for it. */
void tall_move_to_device(struct tall *l);

#endif
