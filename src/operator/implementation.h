/* Private to operator/: what each kind of operator provides. The calls are those of operator.h. */
#ifndef MERCER_OPERATOR_IMPLEMENTATION_H
#define MERCER_OPERATOR_IMPLEMENTATION_H

#include "operator/operator.h"

struct contraction;

/* Only `apply` is required. A call that is left out goes to the operator's fallback, and without
 * one it is an error. */
struct operator_type {
    operator_product *apply;
    bool (*diagonal)(void *state, double *diagonal);
    bool (*columns)(void *state, int64_t count, const int64_t *columns, double *out);
    bool (*block)(void *state, int64_t count, const int64_t *rows, double *out);
    bool (*sweep)(void *state, const char *what, tile_visitor *visit, void *visitor);

    /* In place of a sweep, for an operator that has no tiles to offer. */
    bool (*assemble)(const struct linear_operator *op, double factor, const struct matrix *matrix);

    /* `weigh` fills each tile with W, and its padding with zeros. */
    bool (*contract)(void *state, tile_visitor *weigh, void *weigher,
                     const struct contraction *contraction);

    /* Only for an operator with a `device_kernel`. The second is optional. */
    bool (*sweep_on_device)(void *state, int64_t count, const int64_t *columns,
                            device_visitor *visit, void *visitor);
    bool (*contract_on_device)(void *state, device_visitor *weigh, void *weigher, int64_t count,
                               double *const *parameters, double *sums);

    /* These do not fall back: without them, nothing is stored. `forget` is not collective. */
    bool (*store)(void *state, enum precision precision, double bytes);
    void (*forget)(void *state);
};

/* A wrapper starts as a copy of what it wraps. */
struct linear_operator {
    const struct operator_type *type;
    void *state;
    context *ctx;
    struct pool *pool; /* that holds it */
    const struct layout *layout;
    struct linear_operator *fallback; /* the same matrix, or NULL */
    struct linear_operator *keeper;   /* the operator within it that stores tiles, or itself */
    struct stored_tiles stored;       /* up to date in the keeper */

    /* Only where there are entries. */
    const struct kernel *kernel;
    const struct kernel *device_kernel; /* the same or a copy, if a GPU evaluates it; or NULL */
    const struct points *points;
    const struct tiling *tiling;
    struct operator_traits traits;
    double cancelled;
};

/* Collective. A copy of the frame, in its pool, that works by this type and state. The state may be
 * NULL after a failure. */
struct linear_operator *operator_implement(const struct linear_operator *frame,
                                           const struct operator_type *type, void *state);

/* The error for a call that an operator does not offer. */
bool operator_refuse_entries(const struct linear_operator *op);

/* The type's `contract`, or the fallback's. */
bool operator_contract_tiles(struct linear_operator *op, tile_visitor *weigh, void *weigher,
                             const struct contraction *contraction);

/* Collective. The sum of operators on the frame's layout. The last of them stores the tiles. */
struct linear_operator *operator_sum(const struct linear_operator *frame, int64_t count,
                                     struct linear_operator *const *summands);

#endif
