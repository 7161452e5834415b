#include "methods/gp/algebra/sets.h"

bool gp_need_sets(struct gp_fit *f) {
    if (!f->sets)
        f->sets = NEW(&f->fit->pool, f->gp->group_count, struct vecchia_group);
    return agree(f->fit->ctx);
}

void gp_release_sets(struct gp_fit *f, int64_t first) {
    if (!f->sets)
        return;
    for (int64_t g = first; g < f->gp->group_count; g++)
        vecchia_group_release(&f->sets[g]);
}

struct vecchia_size gp_vecchia_size(const struct forecast *f, const struct gp_problem *problem,
                                    int64_t rows) {
    return (struct vecchia_size){.kernel = problem->kernel,
                                 .point_width = f->workload->features,
                                 .total = rows,
                                 .rows = grid_share(f->place, rows),
                                 .repeated = (int64_t)(f->workload->repeated_share * (double)rows),
                                 .neighbors = problem->settings->neighbors,
                                 .q = gp_basis_count(problem),
                                 .targets = gp_largest_group(problem),
                                 .own_noise = problem->settings->row_noise};
}
