#include "methods/useless_fit.h"

#include "model/output.h"

#include <stdio.h>

enum { LEAST_ROWS = 20, SAMPLE_ROWS = 400 };

/* Shares of a constant's loss that a fit avoids. Fitted rows flatter it, so they must show more. */
static const double useful_skill = 0.05, any_skill = 0.005;

static const double dominant_share = 0.8;

/* Lists the options that the user wrote, and that would otherwise be chosen from the data. */
static void list_written_options(const struct fit *fit, char text[MESSAGE_SIZE]) {
    static const char *const numbers[] = {"lambda", "cost", "epsilon", "delta", "noise"};
    const struct kernel *kernel = &fit->model->kernel;
    bool replaceable = !kernel_is_precomputed(kernel) && kernel->lookup_count == 0;
    int used = 0;
    if (replaceable && option_given(fit->opts, "kernel"))
        used = snprintf(text, MESSAGE_SIZE, "--kernel");
    for (int64_t k = 0; k < COUNT_OF(numbers); k++) {
        const struct option_value *value = option_value(fit->opts, numbers[k]);
        if (value->given && value->count > 0)
            used += snprintf(text + used, (size_t)(MESSAGE_SIZE - used), "%s--%s",
                             used > 0 ? " and " : "", numbers[k]);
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
    else
        warn_of_little_skill(fit, underfit ? "training" : fit->score.title);
    return true;
}
