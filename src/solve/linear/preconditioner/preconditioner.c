#include "solve/linear/preconditioner/preconditioner.h"

#include <string.h>

#define PRECONDITIONER_ADDRESS(name, text) &name##_preconditioner,
const struct preconditioner_type *const preconditioners[] = {
    PRECONDITIONERS(PRECONDITIONER_ADDRESS)};

#define PRECONDITIONER_TEXT(name, text) text,
const char *const preconditioner_names[] = {PRECONDITIONERS(PRECONDITIONER_TEXT)};

const struct preconditioner_type *preconditioner_named(const char *name) {
    if (!name)
        return NULL;
    for (int i = 0; i < PRECONDITIONER_COUNT; i++)
        if (strcmp(preconditioner_names[i], name) == 0)
            return preconditioners[i];
    return NULL;
}

bool preconditioner_serves(const struct preconditioner_type *type,
                           const struct linear_problem *problem) {
    return !type->neighbor_counts || problem->traits.dimensions > 0;
}

struct footprint preconditioner_footprint(const struct linear_problem *problem,
                                          const struct preconditioner_size *size) {
    return preconditioners[size->type]->footprint(problem, size);
}

struct linear_operator *preconditioner_build(struct pool *pool,
                                             const struct preconditioner_request *request) {
    const struct preconditioner_type *type = preconditioners[request->size.type];
    void *state = type->build(pool, request);
    if (!state)
        return NULL;
    return operator_from_product(pool, operator_layout(request->system->kernel), type->apply,
                                 state);
}
