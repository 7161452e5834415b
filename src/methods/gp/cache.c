#include "methods/gp/cache.h"

struct gp *gp_allocate(model *m, int64_t group_count, int64_t targets) {
    struct gp *gp = NEW(&m->pool, 1, struct gp);
    if (!gp)
        return NULL;
    gp->group_count = group_count;
    gp->groups = NEW(&m->pool, group_count, struct gp_group);
    gp->group_of = NEW(&m->pool, targets, int64_t);
    gp->slopes = NEW(&m->pool, targets * m->schema.trend_count, double);
    gp->processes = NEW(&m->pool, group_count, struct process);
    if (m->ctx->status != MERCER_OK)
        return NULL;
    m->cache = gp;
    return gp;
}

struct gp *gp_create(model *m, const struct observations *observations) {
    struct gp *gp = gp_allocate(m, observations->group_count, observations->rows->target_count);
    if (!agree(m->ctx) || !gp_need_grid(m))
        return NULL;
    gp->basis_count = observations_basis_count(observations);
    gp->pattern_count = observations->pattern_count;
    for (int64_t g = 0; g < gp->group_count; g++) {
        gp->groups[g].pattern = observations->groups[g].pattern;
        for (int64_t k = 0; k < observations->groups[g].count; k++)
            gp->group_of[observations->groups[g].targets[k]] = g;
    }
    return gp;
}

bool gp_need_grid(model *m) {
    struct gp *gp = m->cache;
    return gp->grid.ctx || grid_create(m->ctx, &gp->grid);
}

void gp_release_processes(struct gp *gp) {
    for (int64_t g = 0; g < gp->group_count; g++)
        process_release(&gp->processes[g]);
}

void gp_release(struct gp *gp) {
    gp_release_processes(gp);
    if (gp->matrix)
        matrix_file_close(gp->matrix);
    grid_destroy(&gp->grid);
}

double *gp_row_noise(const model *m, int64_t group) {
    return m->extras + group * m->layout.count;
}

struct mean_columns gp_mean_columns(const model *m) {
    const struct gp *gp = m->cache;
    return (struct mean_columns){.count = gp->basis_count,
                                 .points = &m->centers,
                                 .trend = m->extras + gp->group_count * m->layout.count};
}

int64_t gp_count_targets(const model *m, int64_t group) {
    const struct gp *gp = m->cache;
    int64_t count = 0;
    for (int64_t t = 0; t < m->width; t++)
        if (gp->group_of[t] == group)
            count++;
    return count;
}

int64_t gp_deviation_columns(const model *m) {
    const struct gp *gp = m->cache;
    if (gp->group_count > 1 || gp->named)
        return m->width;
    return 1;
}

void gp_set_mean(model *m, int64_t target, double average, const struct process *process,
                 const double *b) {
    const struct gp *gp = m->cache;
    int64_t q = gp->basis_count;
    double offset = average + (q > 0 ? b[0] : 0);
    for (int64_t j = 1; j < q; j++) {
        gp->slopes[j - 1 + target * (q - 1)] = b[j];
        offset -= b[j] * process->centres[j - 1];
    }
    m->offsets[target] = offset;
}
