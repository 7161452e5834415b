/* The steps of krr_fit.c, with their bytes and work. */
#include "methods/ridge/krr.h"

#include "operator/gram.h"
#include "select/path/validation.h"
#include "select/tuning.h"
#include "solve/linear/linear.h"
#include "solve/ridge/nystrom.h"

#include <math.h>

enum { GUESSED_FOLDS = 5, GUESSED_LAMBDAS = 10 };

/* As a number of lambdas. */
enum { WHOLE_PATH = 0 };

/* 0 for leave-one-out. */
static int64_t fold_count(const struct krr_settings *krr) {
    return krr->selection.fold_column ? GUESSED_FOLDS : krr->selection.folds;
}

static struct estimate estimate_centers(const struct forecast *f, int64_t rows, int64_t centers) {
    const struct workload *w = f->workload;
    struct operator_traits traits = gram_traits(w->kernel, w->kind, rows);
    return nystrom_estimate(f->place, &traits, w->packed_bytes, rows, centers);
}

/* Held-out errors on n rows at so many lambdas. */
static struct estimate estimate_validation(const struct forecast *f, const struct krr_settings *krr,
                                           int64_t n, int64_t lambdas, bool *decomposes) {
    int64_t folds = fold_count(krr);
    if (krr_center_count(krr, n) == 0)
        return validation_estimate(f->place, f->room, n, folds, lambdas, decomposes);
    if (lambdas == WHOLE_PATH)
        lambdas = GUESSED_LAMBDAS;
    struct estimate fits = estimate_centers(f, n, krr->centers);
    fits.work = work_times((double)(lambdas * max64(folds, 1)), fits.work);
    fits.assumes = "30 iterations for each lambda and fold";
    return fits;
}

/* One step of tuning. The slopes bring the errors with them, once lambda is chosen. */
static struct estimate estimate_evaluation(const struct forecast *f, const struct krr_settings *krr,
                                           int64_t n, int64_t lambdas) {
    const struct workload *w = f->workload;
    bool decomposes = false;
    struct estimate errors = estimate_validation(f, krr, n, lambdas, &decomposes);
    struct estimate slopes =
        krr_slopes_estimate(krr, w->kernel, f->place, n, fold_count(krr), w->columns);
    if (slopes.bytes == 0 || slopes.bytes > f->room)
        return errors;
    errors.bytes = fmax(errors.bytes, slopes.bytes);
    if (lambdas == 1)
        errors.work = slopes.work;
    else
        errors.work = work_plus(slopes.work, 1, errors.work);
    return errors;
}

static void forecast_lambda(struct forecast *f, const struct krr_settings *krr, int64_t rows) {
    bool decomposes = false;
    forecast_add(
        f, "choose lambda",
        estimate_validation(f, krr, min64(rows, KRR_SAMPLE_ROWS), WHOLE_PATH, &decomposes));
}

static void forecast_tuning(struct forecast *f, const struct krr_settings *krr, int64_t rows,
                            bool by_path) {
    int64_t lambdas = by_path ? WHOLE_PATH : max64(krr->lambdas.count, 1);
    forecast_add(f, "tune",
                 tuning_estimate(&krr->selection, estimate_evaluation(f, krr, rows, lambdas)));
    if (!by_path && krr_lambda_may_move(krr))
        forecast_lambda(f, krr, rows);
}

/* Adds the steps on the sample. Returns how many lambdas they leave for all the rows to judge. */
static int64_t forecast_sample(struct forecast *f, const struct krr_settings *krr, int64_t rows,
                               bool several_targets) {
    const struct workload *w = f->workload;
    bool by_path = !krr->given && !krr->piloted;
    if (krr->selection.tunes) {
        by_path = krr_tunes_by_path(krr, w->kernel, several_targets);
        forecast_tuning(f, krr, rows, by_path);
    } else if (rows > 0 && rows < w->rows) {
        forecast_lambda(f, krr, rows);
    }
    if (krr->path)
        return krr->lambdas.count;
    return by_path && rows >= w->rows ? WHOLE_PATH : 1;
}

void krr_forecast(struct forecast *f) {
    const struct workload *w = f->workload;
    bool classifies = option_flagged(f->opts, OPTION_CLASSIFIES) != NULL;
    bool several_targets = w->columns > 1 && !classifies;
    struct krr_settings krr = krr_settings_from(f->opts);
    krr.piloted = f->piloted && krr_takes_pilot_lambda(&krr, w->kernel, w->rows, several_targets);
    struct krr_steps steps = krr_choose_steps(&krr, w->rows);
    int64_t centers = krr_center_count(&krr, w->rows);
    double targets = (double)grid_share(f->place, w->rows) * (double)w->columns * sizeof(double);
    if (classifies)
        forecast_hold(f, targets);
    if (centers == 0)
        forecast_gram(f);

    int64_t lambdas = forecast_sample(f, &krr, steps.sample_rows, several_targets);
    bool decomposes = false;
    if (steps.validates)
        forecast_add(f, "validate", estimate_validation(f, &krr, w->rows, lambdas, &decomposes));

    /* The solver works on a copy of the targets; an exact one has as many coefficients, twice. */
    if (centers > 0) {
        struct estimate solve = estimate_centers(f, w->rows, centers);
        solve.bytes += targets * (1 + fmin(1, CG_BLOCK / (double)w->columns));
        forecast_add(f, "solve", solve);
        f->solver = nystrom_solver(&krr.linear)->name;
    } else if (steps.validates && krr_reuses_validation(&krr, decomposes)) {
        f->solver = decomposes ? "eigen" : cholesky_solver.name;
    } else {
        struct estimate solve = forecast_linear(f, krr.linear, w->columns);
        solve.bytes += 3 * targets;
        forecast_add(f, "solve", solve);
    }
    forecast_prediction(f, centers > 0 ? centers : w->rows);
}
