#include "operator/forms.h"

#include "kernel/part.h"

#define LIST_FORM(name) &(name),
const struct form *const form_table[] = {FORMS(LIST_FORM)};

_Static_assert(COUNT_OF(form_table) <= MOST_FORMS, "a split has room for a share of every form");

const struct form *const *forms_offered(const struct form *const *forms, const context *ctx) {
    while ((*forms)->offered && !(*forms)->offered(ctx))
        forms++;
    return forms;
}

struct kernel_split split_none(const struct kernel *kernel) {
    return (struct kernel_split){.count = 1, .shares = {{.form = &tile_form, .kernel = kernel}}};
}

bool split_kernel(struct pool *pool, const struct form *const *forms, const struct kernel *kernel,
                  const struct matrix_shape *shape, struct kernel_split *split) {
    int64_t all = 0;
    struct summand *unserved = kernel_summands(pool, kernel, &all);
    struct summand *served = NEW(pool, all, struct summand);
    if (!unserved || !served)
        return false;
    *split = (struct kernel_split){0};
    for (int64_t left = all; left > 0; forms++) {
        const struct form *form = *forms;
        int64_t count = 0;
        for (int64_t s = 0; s < left; s++) {
            if (form->serves(kernel, &unserved[s], shape->row_kind) &&
                form->serves(kernel, &unserved[s], shape->column_kind))
                served[count++] = unserved[s];
            else
                unserved[s - count] = unserved[s];
        }
        if (count == 0)
            continue;
        left -= count;
        const struct kernel *part = kernel_of_summands(pool, kernel, count, served);
        if (!part)
            return false;
        /* The kernel itself keeps its parameters' addresses, but a view has terms to spare. */
        if (count == all && part->term_count == kernel->term_count)
            part = kernel;
        split->shares[split->count++] = (struct share){.form = form, .kernel = part};
    }
    return true;
}

bool split_pays(const struct kernel_split *split, const struct kernel *kernel,
                const struct matrix_shape *shape) {
    if (split->shares[0].form == &tile_form)
        return false;
    double cost = 0;
    for (int64_t s = 0; s < split->count; s++) {
        struct form_cost own = split->shares[s].form->cost(split->shares[s].kernel, shape);
        if (own.insisted)
            return true;
        /* Most products of a square are between checks. */
        cost += shape->symmetric && own.in_single > 0 ? own.in_single : own.product;
    }
    return cost < tile_form.cost(kernel, shape).product;
}
