/* The table of preconditioners for conjugate gradients. */
#ifndef MERCER_SOLVE_LINEAR_PRECONDITIONER_H
#define MERCER_SOLVE_LINEAR_PRECONDITIONER_H

#include "solve/linear/preconditioner/type.h"

/* A row is the `struct preconditioner_type name_preconditioner` of some file, and its name for
 * users. The first must serve every problem, and stands for all before a choice is made. */
#define PRECONDITIONERS(ROW) ROW(low_rank, "low-rank") ROW(blocks, "blocks") ROW(rows, "rows")

#define DECLARE_PRECONDITIONER(name, text)                                                         \
    extern const struct preconditioner_type name##_preconditioner;
PRECONDITIONERS(DECLARE_PRECONDITIONER)

#define PRECONDITIONER_INDEX(name, text) PRECONDITIONER_##name,
enum { PRECONDITIONERS(PRECONDITIONER_INDEX) PRECONDITIONER_COUNT };
extern const struct preconditioner_type *const preconditioners[PRECONDITIONER_COUNT];
extern const char *const preconditioner_names[PRECONDITIONER_COUNT];

/* NULL for any other name. */
const struct preconditioner_type *preconditioner_named(const char *name);

/* Can it precondition this problem's operator? */
bool preconditioner_serves(const struct preconditioner_type *type,
                           const struct linear_problem *problem);

struct footprint preconditioner_footprint(const struct linear_problem *problem,
                                          const struct preconditioner_size *size);

/* Collective; NULL on failure. The approximate inverse, which lasts as long as the pool. */
struct linear_operator *preconditioner_build(struct pool *pool,
                                             const struct preconditioner_request *request);

#endif
