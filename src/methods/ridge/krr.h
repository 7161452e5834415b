/* What the files of kernel ridge regression share. Everything here is collective unless marked. */
#ifndef MERCER_METHODS_RIDGE_KRR_H
#define MERCER_METHODS_RIDGE_KRR_H

#include "methods/method.h"
#include "select/path/request.h"
#include "solve/ridge/nystrom_basis.h"

/* The settings and the steps, in krr_settings.c. Nothing there is collective. */

struct krr_settings {
    struct candidates lambdas; /* as given; automatic if none are */
    bool given;                /* --lambda is written, */
    bool fixed;                /* as fixed(V), */
    bool path;                 /* or as a list or 'auto', which ask for a choice on all the rows */
    bool piloted;              /* the pilot search's lambda stands */
    bool intercept;
    int64_t centers;
    struct linear_settings linear;
    bool own_tolerance; /* --tolerance is written */
    struct selection selection;
};

bool krr_has_intercept(const options *opts);

/* Leaves `piloted` for the caller, who asks the next function once a pilot search has run. */
struct krr_settings krr_settings_from(const options *opts);
bool krr_takes_pilot_lambda(const struct krr_settings *krr, const struct kernel *kernel,
                            int64_t rows, bool several_targets);

/* Is lambda or the kernel chosen by the targets? */
static inline bool krr_chooses(const struct krr_settings *krr) {
    return krr->selection.tunes || krr->path || !krr->given;
}

/* May --optimize move lambda? */
static inline bool krr_lambda_may_move(const struct krr_settings *krr) {
    return !krr->fixed && krr->lambdas.count <= 1;
}

/* The centres of Nystrom's approximation on so many rows; 0 where the fit is exact. */
static inline int64_t krr_center_count(const struct krr_settings *krr, int64_t rows) {
    return krr->centers < rows ? krr->centers : 0;
}

/* Refuses a --solver that cannot serve the centres on so many rows. */
bool krr_check_solver(context *ctx, const struct krr_settings *krr, int64_t rows);

/* Without --lambda, it is chosen on this many rows. */
enum { KRR_SAMPLE_ROWS = 2000 };

/* What a fit of so many rows does before it solves. */
struct krr_steps {
    int64_t sample_rows; /* on which the kernel is tuned, or lambda chosen; 0 for neither */
    bool validates;      /* on all the rows */
};

struct krr_steps krr_choose_steps(const struct krr_settings *krr, int64_t rows);

/* Do the coefficients that exact cross-validation leaves stand for a solve? */
bool krr_reuses_validation(const struct krr_settings *krr, bool decomposed);

/* Tasks and their held-out errors, in krr_task.c and krr_held_out.c. */

/* The problem on some rows: all those to fit, or a sample of them. */
struct krr_task {
    struct fit *fit;
    const struct krr_settings *krr;
    const struct dataset *whole; /* what the rows are a sample of */
    struct dataset sample;
    const struct dataset *rows;
    struct ridge_problem problem;
    double *lambdas; /* the problem's */
    struct linear_settings settings;
    int64_t centers; /* 0 where every row is one */
    struct folds folds;

    /* After krr_task_bind(), one or the other. */
    struct linear_operator *gram;
    struct nystrom basis;
};

/* Takes at most `most` rows of `whole`. Release the task even after a failure; a zeroed one is
 * harmless. */
bool krr_task_create(struct fit *fit, const struct krr_settings *krr, const struct dataset *whole,
                     int64_t most, struct krr_task *task);
void krr_task_release(struct krr_task *task);

/* Makes the Gram operator or the centres afresh, for the kernel's present parameters. */
bool krr_task_bind(struct krr_task *task);

/* Not collective. The task's held-out errors, as --folds and --fold-column ask for them. */
struct validation_request krr_request(const struct krr_task *task, struct candidates candidates);

/* Judges the candidates, and sets the task's lambdas to the best. `solution` is optional, and is
 * not filled where there are centres. */
bool krr_validate(struct krr_task *task, struct pool *pool,
                  const struct validation_request *request, struct validation *result,
                  struct ridge_solution *solution);

/* Not collective. Such as "leave-one-out" or "5 folds". */
const char *krr_scheme(const struct krr_task *task);

/* Scores and reports the held-out predictions of a task on all the rows, and leaves them in the
 * fit. */
bool krr_report_held_out(const struct krr_task *task, struct candidates candidates,
                         struct validation *result);

/* Tuning, in krr_tune.c. */

/* Not collective. Does tuning move lambda by taking the best of a whole path at each step, rather
 * than as one more parameter? */
bool krr_tunes_by_path(const struct krr_settings *krr, const struct kernel *kernel,
                       bool several_targets);

/* Not collective. What the slopes add to an evaluation on n rows, or take in its place where lambda
 * is searched too. No bytes, where the search does without them whatever the memory. */
struct estimate krr_slopes_estimate(const struct krr_settings *krr, const struct kernel *kernel,
                                    struct placement place, int64_t n, int64_t folds,
                                    int64_t targets);

/* Tunes the model's kernel on the task. Where lambda is tuned with it, that value replaces the
 * candidates' values. */
bool krr_tune(struct krr_task *task, struct candidates *candidates);

/* For `struct method`. */

bool krr_fit(struct fit *fit);
bool krr_known_shift(struct fit *fit, double *shift);
void krr_forecast(struct forecast *f);

/* Error against lambda if `fit->state` is a validation, and otherwise the predictions. */
bool krr_plot(struct fit *fit, const char *path);

#endif
