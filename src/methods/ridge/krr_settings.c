/* What the options ask of kernel ridge regression, and the steps that follow from that. The fit and
 * its forecast both decide by these. */
#include "methods/ridge/krr.h"

#include "methods/solving.h"
#include "solve/ridge/nystrom.h"

/* A kernel and a lambda are all of the textbook's (K + lambda I) alpha = y. */
bool krr_has_intercept(const options *opts) {
    if (option_given(opts, "intercept") || option_given(opts, "no-intercept"))
        return option_given(opts, "intercept");
    return !(option_given(opts, "kernel") && option_value(opts, "lambda")->count == 1);
}

struct krr_settings krr_settings_from(const options *opts) {
    const struct option_value *lambda = option_value(opts, "lambda");
    struct candidates lambdas = {
        .count = lambda->count, .values = lambda->numbers, .automatic = lambda->count == 0};
    return (struct krr_settings){.lambdas = lambdas,
                                 .given = lambda->given,
                                 .fixed = lambda->fixed,
                                 .path = lambda->given && lambda->count != 1,
                                 .intercept = krr_has_intercept(opts),
                                 .centers = option_integer(opts, "centers"),
                                 .linear = linear_settings_from(opts),
                                 .own_tolerance = option_given(opts, "tolerance"),
                                 .selection = selection_from(opts)};
}

bool krr_check_solver(context *ctx, const struct krr_settings *krr, int64_t rows) {
    const struct linear_solver *asked = krr->linear.solver;
    if (krr_center_count(krr, rows) > 0 && asked && asked != nystrom_solver(&krr->linear))
        return fail(ctx, MERCER_ERROR_USAGE,
                    "--centers works in double precision; use --solver auto, cg or cholesky");
    return true;
}

/* The pilot's fit is this very one, unless targets need a lambda each, or the centres are others.
 * An indefinite kernel needs the spectrum to say which lambda is safe. */
bool krr_takes_pilot_lambda(const struct krr_settings *krr, const struct kernel *kernel,
                            int64_t rows, bool several_targets) {
    return !krr->given && !krr->selection.tunes && !krr->centers && !several_targets &&
           rows >= PILOT_FEWEST_ROWS && !kernel_may_be_indefinite(kernel);
}

struct krr_steps krr_choose_steps(const struct krr_settings *krr, int64_t rows) {
    const struct selection *selection = &krr->selection;
    struct krr_steps steps = {.validates = krr->path || selection->writes || selection->has_folds};
    if (selection->tunes)
        steps.sample_rows = selection_rows(selection, rows);
    else if (!krr->given && !krr->piloted && rows > 1)
        steps.sample_rows = min64(rows, KRR_SAMPLE_ROWS);
    if (steps.sample_rows == rows || (krr->piloted && rows <= KRR_SAMPLE_ROWS))
        steps.validates = true;
    return steps;
}

bool krr_reuses_validation(const struct krr_settings *krr, bool decomposed) {
    return !krr->linear.solver || (krr->linear.solver->exact && !decomposed);
}
