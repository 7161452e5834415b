/* Private to operator/: what each kind of operator provides. The calls are those of operator.h. */
#ifndef MERCER_OPERATOR_IMPLEMENTATION_H
#define MERCER_OPERATOR_IMPLEMENTATION_H

#include "kernel/derivative.h"
#include "operator/operator.h"

struct operator_type {
    operator_product *apply;
    bool (*diagonal)(void *state, double *diagonal);
    bool (*columns)(void *state, int64_t count, const int64_t *columns, double *out);
    bool (*block)(void *state, int64_t count, const int64_t *rows, double *out);
    bool (*sweep)(void *state, const char *what, tile_visitor *visit, void *visitor);

    /* `weigh` fills each tile with W, and its padding with zeros. */
    bool (*contract)(void *state, tile_visitor *weigh, void *weigher,
                     const struct contraction *contraction);

    /* Only for the operator that holds the tiles. `forget` is not collective. */
    bool (*store)(void *state, enum precision precision, double bytes);
    void (*forget)(void *state);
};

/* A wrapper starts as a copy of what it wraps. */
struct linear_operator {
    const struct operator_type *type;
    void *state;
    context *ctx;
    const struct layout *layout;

    /* Only where there are entries. */
    const struct kernel *kernel;
    const struct points *points;
    const struct tiling *tiling;
    struct operator_traits traits;
    double cancelled;
    struct linear_operator *source; /* the innermost */
    struct stored_tiles stored;     /* as the source has it */
};

#endif
