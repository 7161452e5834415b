#include "methods/gp/algebra/held_out.h"

#include "core/memory/memory.h"
#include "linalg/cost.h"
#include "methods/gp/algebra/factors.h"
#include "solve/gp/held_out.h"

#include <math.h>
#include <string.h>

/* Each end of matrix_select() has a buffer of up to this size. */
enum { SELECTION_BUFFER_BYTES = 8 << 20 };

/* The coefficients of one more target, the constant. */
static bool solve_for_constant(const model *m, const struct process *process, double *alpha) {
    for (int64_t i = 0; i < m->layout.count; i++)
        alpha[i] = process->system.scale[i] * point_constant(&m->centers, i);
    return process->factor.type->solve(&process->factor, "NT", 1, alpha);
}

/* `spare` is the job's column after the group's targets, if it has one. */
static bool hold_folds_out(struct gp_fit *f, int64_t index, const struct folds *folds,
                           const struct held_out *job, double *spare) {
    model *m = f->fit->model;
    struct process *process = &f->gp->processes[index];
    bool averages = gp_averages_others(f, folds);
    int64_t largest = 0;
    for (int64_t fold = 0; fold < folds->count; fold++)
        largest = max64(largest, folds->sizes[fold]);
    bool ok = gp_process(m, index) &&
              memory_require(m->ctx, held_out_bytes(f->gp->grid.place, m->layout.total, largest),
                             "holding out the largest fold", "use more nodes, or smaller folds");
    if (ok && averages)
        ok = solve_for_constant(m, process, spare);
    ok = ok && held_out_exactly(process, &f->gp->grid, job);
    if (ok && averages)
        ok = held_out_average_others(m->ctx, m->layout.count, &f->observations.groups[index], job);
    process_release(process);
    return ok;
}

static bool hold_group_out(struct gp_fit *f, int64_t index, const struct folds *folds,
                           double *errors, double *variances) {
    model *m = f->fit->model;
    const struct target_group *group = &f->observations.groups[index];
    struct pool pool = {.ctx = m->ctx};
    int64_t rows = m->layout.count;
    size_t bytes = (size_t)rows * sizeof(double);
    struct held_out job = {.columns = group->count};
    if (gp_averages_others(f, folds))
        job.columns++;
    double *alpha = NEW(&pool, rows * job.columns, double);
    job.alpha = alpha;
    job.errors = NEW(&pool, rows * job.columns, double);
    job.variances = variances + index * rows;
    bool ok = agree(m->ctx);
    for (int64_t k = 0; ok && k < group->count; k++)
        memcpy(alpha + k * rows, m->coefficients + group->targets[k] * rows, bytes);
    if (ok && folds) {
        job.fold_count = folds->count;
        job.fold_of = folds->of_row;
        ok = hold_folds_out(f, index, folds, &job, alpha + group->count * rows);
    } else if (ok) {
        ok = held_out_sample(&f->gp->processes[index], &job);
    }
    for (int64_t k = 0; ok && k < group->count; k++)
        memcpy(errors + group->targets[k] * rows, job.errors + k * rows, bytes);
    pool_release(&pool);
    return ok;
}

/* The last groups' factors are the ones that are still there. */
bool gp_hold_out_by_factors(struct gp_fit *f, const struct folds *folds, double *errors,
                            double *variances) {
    bool ok = true;
    for (int64_t g = f->gp->group_count - 1; ok && g >= 0; g--)
        if (folds || f->gp->processes[g].system.factor)
            ok = hold_group_out(f, g, folds, errors, variances);
    return ok;
}

/* Inverting the factor takes a third of n^3 flops, and so do the precision that folds need and the
 * factor that is made again for rows to predict. */
struct estimate *gp_forecast_held_out(struct forecast *f, const struct gp_problem *problem) {
    int64_t n = problem->rows;
    double thirds = 1;
    if (problem->settings->selection.has_folds)
        thirds++;
    if (f->workload->predicted > 0)
        thirds++;
    int64_t q = gp_basis_count(problem);
    double block = held_out_bytes(f->place, n, f->workload->largest_fold);
    double buffers = 2 * fmin(block, SELECTION_BUFFER_BYTES);
    struct estimate step = {.bytes = dense_factor.estimate(f->place, n).bytes +
                                     process_bytes(f->place, n, q) +
                                     process_solve_bytes(f->place, n, q) + block + buffers +
                                     gp_validation_bytes(problem),
                            .work = work_times((double)gp_group_count(problem),
                                               square_work(f->place, n, 1, thirds / 3))};
    return forecast_add(f, "validate", step);
}
