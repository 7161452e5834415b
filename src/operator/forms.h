/* Private to operator/. A form of K is a way to multiply by it. One row of the table serves both
 * the square operator of a fit (gram.h) and the rectangles of predictions (cross.h).
 *
 * Each summand of a kernel goes to the first form that serves it, and the tiles serve all. The
 * product is then the sum of the shares' products, unless tiles of the whole kernel are cheaper.
 * What a form does not offer falls back on those tiles too. */
#ifndef MERCER_OPERATOR_FORMS_H
#define MERCER_OPERATOR_FORMS_H

#include "kernel/summands.h"
#include "operator/cross.h"
#include "operator/implementation.h"

/* Of K: between two sets of points, or among one. */
struct matrix_shape {
    int64_t rows, columns;
    bool symmetric;
    const struct point_kind *row_kind, *column_kind;
};

/* What a form has prepared for K(a, b). */
struct operands {
    context *ctx;
    const void *a, *b;
    const void *single; /* from prepare_single(); or NULL */
};

/* In every call but serves(), the kernel is the form's share alone. */
struct form {
    bool (*offered)(const context *ctx); /* optional: is it there at all, in this call? */

    bool (*serves)(const struct kernel *kernel, const struct summand *summand,
                   const struct point_kind *kind);

    /* Pure, so that a plan chooses as its run does. */
    struct form_cost (*cost)(const struct kernel *kernel, const struct matrix_shape *shape);

    /* Collective. The operator that `frame` describes, in its pool: see operator_implement(). */
    struct linear_operator *(*square)(const struct linear_operator *frame);

    /* One side of rectangles, kept for all partners of that kind. NULL on failure. */
    void *(*prepare)(struct pool *pool, const struct kernel *kernel, const struct points *points,
                     const struct point_kind *partner);

    /* This and what follows are the calls of cross.h. Only `multiply` is required, and it need not
     * look for values that are not finite. */
    bool (*multiply)(const struct operands *k, int64_t columns, const double *in, double *out);

    void *(*prepare_single)(struct pool *pool, const struct kernel *kernel, const struct points *a,
                            const struct points *b);
    bool (*normal)(const struct operands *k, const struct normal_product *product);
    bool (*fill)(const struct operands *k, bool lower, double *out, int64_t stride);
    bool (*fill_on_device)(const struct operands *k, struct device_array out);
    bool (*visit)(const struct operands *k, tile_visitor *visit, void *state);
    bool (*diagonal)(const struct operands *k, const double *given, double *out);
};

/* The table, best first. The tiles come last. */
#define FORMS(X) X(device_form) X(explicit_form) X(tile_form)

#define DECLARE_FORM(name) extern const struct form name;
FORMS(DECLARE_FORM)

extern const struct form *const form_table[];

/* The table from its first form that is offered. Only its first rows may not be. */
const struct form *const *forms_offered(const struct form *const *forms, const context *ctx);

enum { MOST_FORMS = 4 };

/* A kernel as a sum, in the order of the table. */
struct kernel_split {
    int64_t count;
    struct share {
        const struct form *form;
        const struct kernel *kernel;
    } shares[MOST_FORMS];
};

/* None of these is collective. The first puts everything on tiles. */
struct kernel_split split_none(const struct kernel *kernel);
bool split_kernel(struct pool *pool, const struct form *const *forms, const struct kernel *kernel,
                  const struct matrix_shape *shape, struct kernel_split *split);

/* Is a product quicker so than on tiles of the whole kernel? */
bool split_pays(const struct kernel_split *split, const struct kernel *kernel,
                const struct matrix_shape *shape);

/* gram_create(), gram_traits() and prepare_points(), with any table that ends in the tiles. */
struct linear_operator *gram_create_from(const struct form *const *forms, const struct grid *grid,
                                         const struct kernel *kernel, const struct layout *layout,
                                         const struct points *points);
struct operator_traits gram_traits_from(const struct form *const *forms,
                                        const struct kernel *kernel, const struct point_kind *kind,
                                        int64_t n);
struct prepared_points *prepare_points_from(const struct form *const *forms, struct pool *pool,
                                            const struct kernel *kernel,
                                            const struct points *points);

#endif
