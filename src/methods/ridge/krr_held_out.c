/* Reports what cross-validation on all the rows has found. */
#include "methods/ridge/krr.h"

#include "core/collective.h"
#include "linalg/dense.h"

#include <math.h>

/* Turns the held-out values of each class into the winning class, and scores that. */
static bool classify_held_out(struct fit *fit, const double *values) {
    const struct dataset *rows = fit->rows;
    int64_t count = rows->layout.count;
    double *winners = NEW(&fit->pool, count, double);
    if (!agree(fit->ctx))
        return false;
    enum { WRONG, RIGHT };
    double weights[2] = {0};
    for (int64_t i = 0; i < count; i++) {
        winners[i] = NAN;
        if (isnan(values[i]))
            continue;
        winners[i] = (double)index_of_largest(fit->model->schema.class_count, values + i, count);
        weights[winners[i] == rows->targets[i] ? RIGHT : WRONG] += weight_at(rows->weights, i);
    }
    sum_across(fit->ctx, weights, COUNT_OF(weights));
    double accuracy = weights[RIGHT] / (weights[WRONG] + weights[RIGHT]);
    model_record(fit->model, "cv_accuracy", &accuracy, 1);
    note(fit->ctx, "held-out accuracy: %.2f%%", 100 * accuracy);
    fit->cross_validated = winners;
    return agree(fit->ctx);
}

/* Each column's errors by weight, over the rows that have a target and a prediction. */
static bool measure(const struct krr_task *task, const double *predictions, double *rmse,
                    double *mae) {
    const struct ridge_problem *problem = &task->problem;
    struct pool pool = {.ctx = task->fit->ctx};
    int64_t count = task->rows->layout.count;
    int64_t width = problem->target_count;
    double *weights = NEW(&pool, width, double);
    double *scaled = NEW(&pool, count * width, double);
    bool ok = agree(pool.ctx);
    for (int64_t t = 0; ok && t < width; t++)
        for (int64_t i = 0; i < count; i++) {
            double error = predictions[i + t * count] - problem->targets[i + t * count];
            double weight = weight_at(problem->weights, i);
            if (isnan(error))
                continue;
            scaled[i + t * count] = sqrt(weight) * error;
            mae[t] += weight * fabs(error);
            weights[t] += weight;
        }
    if (ok) {
        column_norms(pool.ctx, count, width, scaled, rmse);
        sum_across(pool.ctx, mae, width);
        sum_across(pool.ctx, weights, width);
    }
    for (int64_t t = 0; ok && t < width; t++) {
        rmse[t] /= sqrt(weights[t]);
        mae[t] /= weights[t];
    }
    pool_release(&pool);
    return ok;
}

/* The classes' columns make one target. */
static void pool_classes(int64_t classes, double *rmse, double *mae) {
    for (int64_t c = 1; c < classes; c++) {
        rmse[0] = hypot(rmse[0], rmse[c]);
        mae[0] += mae[c];
    }
    rmse[0] /= sqrt((double)classes);
    mae[0] /= (double)classes;
}

/* With centres, `auto` goes down until a solve fails. That matters only if the error was still
 * falling there. */
static bool was_cut_short(const struct krr_task *task, const struct validation *result) {
    if (!task->centers)
        return false;
    for (int64_t t = 0; t < task->fit->model->schema.target_count; t++)
        if (result->lambdas[t] < 11 * result->skipped)
            return true;
    return false;
}

static void note_end_of_list(const struct fit *fit, const struct validation *result) {
    for (int64_t t = 0; t < fit->model->schema.target_count; t++) {
        const struct error_curve *curve = &result->curves[t];
        double lambda = result->lambdas[t];
        bool largest = lambda == curve->lambdas[0];
        if (largest || (lambda > 0 && lambda == curve->lambdas[curve->count - 1])) {
            note(fit->ctx, "the %s lambda of the list suits %s best; one beyond it may do better",
                 largest ? "largest" : "smallest", fit->model->schema.target_names[t]);
            return;
        }
    }
}

static void advise_on_lambdas(const struct krr_task *task, struct candidates candidates,
                              const struct validation *result) {
    bool listed = !candidates.automatic && candidates.count > 1;
    if (result->skipped >= 0 && (listed || was_cut_short(task, result)))
        warning(task->fit->ctx, "skipped lambda %g and below, where the system is %s",
                result->skipped,
                task->centers ? "too ill-conditioned to solve" : "not positive definite");
    if (listed)
        note_end_of_list(task->fit, result);
}

bool krr_report_held_out(const struct krr_task *task, struct candidates candidates,
                         struct validation *result) {
    struct fit *fit = task->fit;
    int64_t width = task->problem.target_count;
    int64_t targets = fit->model->schema.target_count;
    int64_t classes = fit->model->schema.class_count;
    double *rmse = NEW(&fit->pool, width, double);
    double *mae = NEW(&fit->pool, width, double);
    if (!agree(fit->ctx) ||
        !nesting_exchange(fit->nesting, task->rows, width, result->predictions) ||
        !measure(task, result->predictions, rmse, mae))
        return false;
    if (classes > 0)
        pool_classes(classes, rmse, mae);
    const char *rmse_text = model_record(fit->model, "cv_rmse", rmse, targets);
    const char *mae_text = model_record(fit->model, "cv_mae", mae, targets);
    note(fit->ctx, "held-out error, by %s: RMSE %s, MAE %s%s", krr_scheme(task), rmse_text,
         mae_text, nesting_remark(fit->nesting, krr_chooses(task->krr)));
    advise_on_lambdas(task, candidates, result);
    if (task->krr->path)
        fit->state = result;
    fit->cross_validated = result->predictions;
    return classes == 0 || classify_held_out(fit, result->predictions);
}
