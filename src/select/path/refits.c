/* With centres there is no shortcut: each lambda and each fold is a fit of its own. All of them
 * share the final model's centres, so a held-out row may lend its point, but never its target. */
#include "core/collective.h"
#include "operator/cross.h"
#include "select/path/path.h"
#include "solve/ridge/nystrom.h"

#include <math.h>
#include <string.h>

enum { DECADE = 3 }; /* automatic lambdas to a power of ten */

/* An error this many times the least is overfitting, and no plateau that may yet fall. */
static const double OVERFITTED = 1.05;

/* With few centres the error levels off as lambda falls. The fits iterate, so on that plateau their
 * last digits would choose, and those differ with the ranks and the processor. */
static const double TIE = 1e-5;

struct refits {
    struct path *path;
    struct nystrom *basis;
    const struct cross *cross; /* K(rows, centres) */
    struct ridge_solution solution;
    double *lambdas;                 /* per target */
    double *targets, *fitted, *held; /* over the rows; `held` gathers the held-out part */
    double *coefficients;            /* of all the centres */
};

static bool refit(void *state, const struct dataset *rows, const bool *held_out, double *held) {
    struct refits *job = state;
    const struct path *path = job->path;
    const struct validation_request *request = path->request;
    for (int64_t t = 0; t < path->targets; t++)
        for (int64_t i = 0; i < path->rows; i++) {
            int64_t at = i + t * path->rows;
            bool fitted = path->scale[i] > 0 && !held_out[i];
            job->targets[at] = fitted ? path->group->values[at] : NAN;
        }
    struct ridge_problem problem = *request->problem;
    problem.target_count = path->targets;
    problem.targets = job->targets;
    problem.lambdas = job->lambdas;
    if (!nystrom_solve(job->basis, request->settings, &problem, &job->solution) ||
        !route_fetch_columns(&job->basis->everywhere, path->targets, job->solution.coefficients,
                             job->coefficients))
        return false;
    memset(job->fitted, 0, (size_t)(path->rows * path->targets) * sizeof *job->fitted);
    cross_multiply(job->cross, path->targets, job->coefficients, job->fitted);
    for (int64_t t = 0; t < path->targets; t++)
        for (int64_t i = 0; i < path->rows; i++)
            if (held_out[i])
                held[i + t * path->rows] =
                    job->fitted[i + t * path->rows] +
                    job->solution.offsets[t] * point_constant(&rows->points, i);
    return agree(path->ctx);
}

static void find_residuals(const struct refits *job) {
    const struct path *path = job->path;
    for (int64_t t = 0; t < path->targets; t++)
        for (int64_t i = 0; i < path->rows; i++) {
            int64_t at = i + t * path->rows;
            path->residuals[at] = 0;
            if (path_holds_out(path, i) && path->norms[t] > 0)
                path->residuals[at] =
                    path->scale[i] * (path->group->values[at] - job->held[at]) / path->norms[t];
        }
}

/* A lambda at which the solver fails is skipped, once another has been judged. */
static bool try_lambda(struct refits *job, int64_t index) {
    struct path *path = job->path;
    int64_t folds = path->request->first_fold_only ? 1 : path->request->folds->count;
    for (int64_t t = 0; t < path->targets; t++)
        job->lambdas[t] = path->lambdas[index];
    struct stage_key key = saved_key("folds", "on centres", job->basis->rows->layout.total);
    saved_key_add(&key, (double)path->group->targets[0]);
    saved_key_add(&key, path->lambdas[index]);
    saved_key_add_kernel(&key, job->basis->kernel);
    struct fold_rounds rounds = {.rows = job->basis->rows,
                                 .folds = path->request->folds,
                                 .count = folds,
                                 .predict = refit,
                                 .state = job,
                                 .outputs = job->held,
                                 .width = path->targets,
                                 .key = &key};
    if (!cross_validate(&rounds)) {
        if (path->ctx->status != MERCER_ERROR_NUMERICAL || path->best[0] < 0)
            return false;
        clear_error(path->ctx);
        path->skipped = fmax(path->skipped, path->lambdas[index]);
        return true;
    }
    find_residuals(job);
    path_judge(path, index, TIE, job->held, path->residuals);
    return true;
}

static bool all_overfit(const struct path *path, int64_t index) {
    for (int64_t t = 0; t < path->targets; t++) {
        const double *errors = path->errors + t * path->count;
        if (path->best[t] < 0 || errors[index] < OVERFITTED * errors[path->best[t]])
            return false;
    }
    return true;
}

static bool is_beside_a_best(const struct path *path, int64_t index) {
    for (int64_t t = 0; t < path->targets; t++)
        if (path->best[t] >= 0 && (path->best[t] == index - 1 || path->best[t] == index + 1))
            return true;
    return false;
}

/* Descends a power of ten at a time, then looks beside the best. */
static bool search(struct refits *job) {
    const struct path *path = job->path;
    bool ok = true;
    for (int64_t k = 0; ok && k < path->count; k += DECADE) {
        ok = path_step(path, (double)k) && try_lambda(job, k);
        if (path->skipped >= 0 || all_overfit(path, k))
            break;
    }
    for (int64_t k = 0; ok && k < path->count; k++)
        if (k % DECADE > 0 && is_beside_a_best(path, k) && path->lambdas[k] > path->skipped)
            ok = try_lambda(job, k);
    return ok;
}

/* The trace of S K S bounds its spectrum. */
static bool list_lambdas(const struct refits *job) {
    struct path *path = job->path;
    double trace = 0;
    cross_diagonal(job->basis->prepared_rows, NULL, job->fitted);
    for (int64_t i = 0; i < path->rows; i++)
        trace += path->group->weights[i] * fabs(job->fitted[i]);
    trace = total_across(path->ctx, trace);
    if (!(trace > 0))
        trace = 1;
    return agree(path->ctx) && path_list(path, 1e-12 * trace * path->request->growth, trace);
}

bool path_by_refits(struct path *path, struct nystrom *basis) {
    struct pool *pool = &path->pool;
    int64_t size = path->rows * path->targets;
    struct refits job = {.path = path,
                         .basis = basis,
                         .cross = cross_create(pool, basis->prepared_rows, basis->prepared_centers),
                         .lambdas = NEW(pool, path->targets, double),
                         .targets = NEW(pool, size, double),
                         .fitted = NEW(pool, size, double),
                         .held = NEW(pool, size, double),
                         .coefficients =
                             NEW(pool, basis->centers.layout.total * path->targets, double)};
    if (!ridge_solution_create(pool, basis->centers.layout.count, path->targets, &job.solution) ||
        !list_lambdas(&job))
        return false;
    for (int64_t i = 0; i < size; i++)
        job.held[i] = NAN;
    if (path->request->candidates.automatic)
        return search(&job);
    for (int64_t k = 0; k < path->count; k++) {
        if (!path_step(path, (double)k) || !try_lambda(&job, k))
            return false;
        if (path->skipped >= 0)
            break;
    }
    return true;
}
