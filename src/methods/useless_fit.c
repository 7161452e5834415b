#include "methods/useless_fit.h"

#include "methods/advice.h"
#include "model/output.h"

#include <string.h>

enum { LEAST_ROWS = 20, SAMPLE_ROWS = 400 };

/* Shares of a constant's loss that a fit avoids. Fitted rows flatter it, so they must show more. */
static const double useful_skill = 0.05, any_skill = 0.005;

static const double dominant_share = 0.8;

static const char *scaling_too(const context *ctx) {
    return strcmp(advice_scaling(ctx), "--standardize") == 0 ? "--standardize and " : "";
}

static void warn_after_tuning(const struct fit *fit, const char *rows) {
    warning(fit->ctx,
            "the fit is hardly better than a constant on the %s rows, though it is tuned; try "
            "%sanother --kernel, or the features may say little of the target",
            rows, scaling_too(fit->ctx));
}

static void warn_after_choosing(const struct fit *fit, const char *rows) {
    warning(fit->ctx,
            "the fit is hardly better than a constant on the %s rows; use %s--optimize, which "
            "suits the kernel to the data's scale, or the features may say little of the target",
            rows, scaling_too(fit->ctx));
}

static void warn_of_underfit(const struct fit *fit) {
    const struct adviser *adviser = &fit->ctx->adviser;
    warning(fit->ctx,
            "the fit is hardly better than a constant, even on the training rows; use "
            "%s--optimize, which suits the parameters to the data's scale, or a %s %s",
            scaling_too(fit->ctx), strcmp(adviser->stronger, "larger") == 0 ? "smaller" : "larger",
            adviser->penalty);
}

static void warn_of_overfit(const struct fit *fit) {
    const struct adviser *adviser = &fit->ctx->adviser;
    warning(fit->ctx,
            "the fit is no better than a constant on the %s rows; use %s--optimize, or a longer "
            "length or a %s %s, and check that those rows are like the training rows",
            fit->score.title, scaling_too(fit->ctx), adviser->stronger, adviser->penalty);
}

/* Counting errors, the largest class is then hard to beat. */
static bool wants_class_weights(const struct fit *fit, const struct score *score) {
    if (!option_value(fit->opts, "class-weight")->option ||
        option_given(fit->opts, "class-weight") || !score->class_rows)
        return false;
    double most = 0;
    double all = 0;
    for (int64_t c = 0; c < fit->model->schema.class_count; c++) {
        most = fmax(most, score->class_rows[c]);
        all += score->class_rows[c];
    }
    return most > dominant_share * all;
}

bool warn_of_useless_fit(const struct method *method, struct fit *fit) {
    /* Under the caller's own loss, outputs need not be on the target's scale. */
    if (!(method->usage.takes & TAKES_HOLDOUT) || fit->model->schema.target_count == 0 ||
        fit->opts->loss)
        return true;
    double tested = score_rows(&fit->score) >= LEAST_ROWS ? fit->score.skill : NAN;
    if (tested >= useful_skill)
        return true;
    struct score own = {.skill = NAN};
    bool ok = method->judges_itself || fit->rows->layout.total < LEAST_ROWS ||
              output_score_sample(fit->model, fit->rows, SAMPLE_ROWS, &own);
    bool underfit = ok && own.skill < useful_skill;
    bool unbalanced = underfit && wants_class_weights(fit, &own);
    score_release(&own);
    if (!ok || !(underfit || tested < any_skill))
        return ok;
    if (unbalanced)
        warning(fit->ctx, "the fit is hardly better than a constant, as one class has most of the "
                          "rows; use --class-weight balanced");
    else if (selection_from(fit->opts).tunes)
        warn_after_tuning(fit, underfit ? "training" : fit->score.title);
    else if (method_chooses(method, fit->opts)) /* so another penalty would not help */
        warn_after_choosing(fit, underfit ? "training" : fit->score.title);
    else
        (underfit ? warn_of_underfit : warn_of_overfit)(fit);
    return true;
}
