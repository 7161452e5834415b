/* (A + B) v = A v + B v. Entries come from the fallback, which evaluates the whole sum at once. */
#include "operator/implementation.h"

struct sum {
    int64_t count;
    struct linear_operator *summands[];
};

static bool apply(void *state, enum accuracy accuracy, int64_t columns, const double *in,
                  double *out) {
    const struct sum *sum = state;
    struct linear_operator *first = sum->summands[0];
    int64_t size = first->layout->count * columns;
    struct pool pool = {.ctx = first->ctx};
    double *addend = NEW(&pool, size, double);
    bool ok = agree(pool.ctx) && first->type->apply(first->state, accuracy, columns, in, out);
    for (int64_t s = 1; ok && s < sum->count; s++) {
        struct linear_operator *next = sum->summands[s];
        ok = next->type->apply(next->state, accuracy, columns, in, addend);
        for (int64_t i = 0; ok && i < size; i++)
            out[i] += addend[i];
    }
    pool_release(&pool);
    return ok;
}

struct linear_operator *operator_sum(const struct linear_operator *frame, int64_t count,
                                     struct linear_operator *const *summands) {
    static const struct operator_type type = {.apply = apply};
    struct sum *sum = pool_allocate(frame->pool, 1,
                                    sizeof *sum + (size_t)count * sizeof(struct linear_operator *));
    struct linear_operator *op = operator_implement(frame, &type, sum);
    if (!op)
        return NULL;
    sum->count = count;
    for (int64_t s = 0; s < count; s++)
        sum->summands[s] = summands[s];
    op->keeper = summands[count - 1]->keeper;
    return op;
}
