#include "methods/summary/useless_fit.h"

#include "core/progress.h"
#include "model/output.h"

#include <stdio.h>

enum { LEAST_ROWS = 20, SAMPLE_ROWS = 400 };

/* A fit's skill is the share of a constant's loss that it avoids. Its own rows flatter it, so they
 * must show a useful skill, where other rows need only show any. */
static const double useful_skill = 0.05;
static const double any_skill = 0.005;

static const double dominant_share = 0.8;

/* The types of the numbers that the data choose where they are left out. */
static bool is_chosen_type(enum option_type type) {
    return type == OPTION_TUNABLE || type == OPTION_TUNABLE_POSITIVE || type == OPTION_BOUNDABLE ||
           type == OPTION_LAMBDAS || type == OPTION_POSITIVE_LAMBDAS;
}

/* Lists the options that the user wrote, and that would otherwise be chosen from the data. */
static void list_written_options(const struct fit *fit, char text[MESSAGE_SIZE]) {
    const struct kernel *kernel = &fit->model->kernel;
    bool replaceable = !kernel_is_precomputed(kernel) && kernel->lookup_count == 0;
    int used = 0;
    if (replaceable && option_given(fit->opts, "kernel"))
        used = snprintf(text, MESSAGE_SIZE, "--kernel");
    for (int64_t k = 0; k < fit->opts->count; k++) {
        const struct option_value *value = &fit->opts->values[k];
        if (is_chosen_type(value->option->type) && value->given && value->count > 0)
            used += snprintf(text + used, (size_t)(MESSAGE_SIZE - used), "%s--%s",
                             used > 0 ? " and " : "", value->option->name);
    }
}

static void warn_of_little_skill(const struct fit *fit, const char *rows) {
    char written[MESSAGE_SIZE] = "";
    list_written_options(fit, written);
    if (*written)
        warning(fit->ctx,
                "the fit is hardly better than a constant on the %s rows; leave out %s to let the "
                "data choose, or the features may say little of the target",
                rows, written);
    else
        warning(fit->ctx,
                "the fit is hardly better than a constant on the %s rows, so the features may say "
                "little of the target",
                rows);
}

/* Where one class has most of the rows, a constant makes few mistakes. */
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

static bool score_own_rows(const struct fit *fit, struct score *score) {
    if (!fit->rough_fitted)
        return output_score_sample(fit->model, fit->rows, SAMPLE_ROWS, score);
    enum phase outer = phase_enter(fit->ctx, PHASE_PREDICT);
    bool ok = score_create(fit->model, "training", score);
    if (ok)
        score_add(score, fit->rows, fit->rough_fitted);
    ok = ok && score_finish(score);
    phase_leave(fit->ctx, outer);
    return ok;
}

bool warn_of_useless_fit(const struct method *method, struct fit *fit) {
    /* Under the caller's own loss, outputs need not be on the target's scale. */
    if (!(method->usage.takes & TAKES_HOLDOUT) || fit->model->schema.target_count == 0 ||
        fit->opts->loss)
        return true;
    double test_skill = score_rows(&fit->score) >= LEAST_ROWS ? fit->score.skill : NAN;
    if (test_skill >= useful_skill)
        return true;
    struct score own = {.skill = NAN};
    bool ok = true;
    if (!method->judges_itself && fit->rows->layout.total >= LEAST_ROWS)
        ok = score_own_rows(fit, &own);
    bool underfit = ok && own.skill < useful_skill;
    if (underfit && wants_class_weights(fit, &own))
        warning(fit->ctx, "the fit is hardly better than a constant, as one class has most of the "
                          "rows; use --class-weight balanced");
    else if (underfit)
        warn_of_little_skill(fit, "training");
    else if (ok && test_skill < any_skill)
        warn_of_little_skill(fit, fit->score.title);
    score_release(&own);
    return ok;
}
