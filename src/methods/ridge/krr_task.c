/* Poses the ridge problem on the rows to fit or on a sample, and cross-validates it there. */
#include "methods/ridge/krr.h"

#include "core/memory/memory.h"
#include "operator/gram.h"
#include "select/path/validation.h"
#include "solve/residual.h"
#include "solve/ridge/nystrom.h"

#include <string.h>

enum { HELD_OUT_ONE_IN = 5 }; /* with centres and no folds asked for */

/* Each class is a target, which is +1 on its rows and -1 on the others. */
static bool pose_classes(struct krr_task *task) {
    struct fit *fit = task->fit;
    const struct dataset *rows = task->rows;
    int64_t count = rows->layout.count;
    int64_t classes = fit->model->schema.class_count;
    if (!memory_require_for(fit->ctx, (double)(classes * count) * sizeof(double),
                            BECAUSE(REASON_MEMORY_TARGETS)))
        return false;
    double *signs = NEW(&fit->pool, classes * count, double);
    if (!agree(fit->ctx))
        return false;
    for (int64_t c = 0; c < classes; c++)
        for (int64_t i = 0; i < count; i++)
            signs[i + c * count] = rows->targets[i] == (double)c ? 1 : -1;
    task->problem.target_count = classes;
    task->problem.targets = signs;
    return true;
}

static bool pose(struct krr_task *task) {
    struct fit *fit = task->fit;
    const struct dataset *rows = task->rows;
    task->problem = (struct ridge_problem){.target_count = rows->target_count,
                                           .targets = rows->targets,
                                           .weights = rows->weights,
                                           .intercept = task->krr->intercept,
                                           .lines = rows->lines};
    if (fit->model->schema.class_count > 0 && !pose_classes(task))
        return false;
    task->lambdas = NEW(&fit->pool, task->problem.target_count, double);
    task->problem.lambdas = task->lambdas;
    return agree(fit->ctx);
}

static bool holds_rows_out(const struct krr_settings *krr) {
    return krr_chooses(krr) || krr->selection.has_folds || krr->selection.writes;
}

bool krr_task_create(struct fit *fit, const struct krr_settings *krr, const struct dataset *whole,
                     int64_t most, struct krr_task *task) {
    *task = (struct krr_task){.fit = fit, .krr = krr, .whole = whole, .settings = krr->linear};
    task->rows = selection_sample(whole, most, "tune-rows", &task->sample);
    if (!task->rows)
        return false;
    int64_t total = task->rows->layout.total;
    task->centers = krr_center_count(krr, total);
    if (!krr_check_solver(fit->ctx, krr, total))
        return false;
    if (!krr->own_tolerance && krr->lambdas.automatic) /* the least lambda may leave 2e-4 */
        task->settings.rounding_limit = 10 * ROUNDING_LIMIT;
    task->settings.chosen_shift = krr->lambdas.automatic;
    if (task->centers && !krr->own_tolerance)
        task->settings.tolerance = NYSTROM_TOLERANCE;
    if (!pose(task))
        return false;
    if (!holds_rows_out(krr))
        return true;
    int64_t usual_folds = task->centers ? HELD_OUT_ONE_IN : 0;
    return folds_create(&fit->pool, &krr->selection, task->rows, fit->model->schema.class_count,
                        usual_folds, &task->folds);
}

static void unbind(struct krr_task *task) {
    gram_release(&task->gram);
    nystrom_release(&task->basis);
}

void krr_task_release(struct krr_task *task) {
    unbind(task);
    dataset_release(&task->sample);
}

bool krr_task_bind(struct krr_task *task) {
    const struct grid *grid = &task->fit->grid;
    const struct kernel *kernel = &task->fit->model->kernel;
    unbind(task);
    if (task->centers)
        return nystrom_create(grid, kernel, task->rows, task->centers, &task->basis);
    task->gram = gram_create(grid, kernel, &task->rows->layout, &task->rows->points);
    return task->gram != NULL;
}

struct validation_request krr_request(const struct krr_task *task, struct candidates candidates) {
    const struct fit *fit = task->fit;
    return (struct validation_request){
        .problem = &task->problem,
        .settings = &task->settings,
        .names = (const char *const *)fit->model->schema.target_names,
        .candidates = candidates,
        .shared = fit->model->schema.class_count > 0,
        .growth = (double)task->whole->layout.total / (double)task->rows->layout.total,
        .folds = task->folds.count ? &task->folds : NULL,
        .first_fold_only = task->centers && !task->krr->selection.has_folds};
}

bool krr_validate(struct krr_task *task, struct pool *pool,
                  const struct validation_request *request, struct validation *result,
                  struct ridge_solution *solution) {
    bool ok = false;
    if (task->centers)
        ok = validate_centers(pool, &task->basis, request, result);
    else
        ok = validate_exactly(pool, task->gram, request, result, solution);
    if (!ok)
        return false;
    memcpy(task->lambdas, result->lambdas,
           (size_t)task->problem.target_count * sizeof *task->lambdas);
    return true;
}

const char *krr_scheme(const struct krr_task *task) {
    struct fit *fit = task->fit;
    const struct folds *folds = &task->folds;
    const char *remark = folds_remark(folds);
    const char *text = NULL;
    if (folds->one_each)
        text = pool_format(&fit->pool, "leave-one-out%s", remark);
    else if (task->centers && !task->krr->selection.has_folds)
        text = pool_format(&fit->pool, "%lld held-out rows%s", (long long)folds->sizes[0], remark);
    else
        text = pool_format(&fit->pool, "%lld folds%s", (long long)folds->count, remark);
    return text ? text : "";
}
