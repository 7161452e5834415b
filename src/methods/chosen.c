#include "methods/chosen.h"

#include "core/report.h"
#include "core/text/shell.h"
#include "core/text/text.h"

#include <string.h>

enum { SHOWN_CHOICES = 1900 };

static void append(struct fit *fit, const char *lead, const char *text) {
    char *before = fit->chosen.options;
    if (!text)
        return;
    fit->chosen.options = pool_format(&fit->pool, "%s%s%s", before ? before : "", lead, text);
    pool_free(&fit->pool, before);
}

void chosen_flag(struct fit *fit, const char *option) {
    if (!option_given(fit->opts, option))
        append(fit, " --", option);
}

static bool number_stands(const options *opts, const char *option) {
    const struct option_value *value = option_value(opts, option);
    return value->given && value->count == 1 && (value->fixed || !option_given(opts, "optimize"));
}

void chosen_numbers(struct fit *fit, const char *option, const double *values, int64_t count) {
    if (number_stands(fit->opts, option))
        return;
    append(fit, " --", option);
    for (int64_t k = 0; k < count; k++)
        append(fit, k == 0 ? " " : ",", show_number(values[k]).text);
}

void chosen_kernel(struct fit *fit, const char *expression) {
    fit->chosen.kernel = expression;
}

bool chosen_has_any(const struct fit *fit) {
    return fit->chosen.options || fit->chosen.kernel || fit->pilot.lambda > 0 ||
           option_given(fit->opts, "optimize");
}

void chosen_report(struct fit *fit) {
    if (!chosen_has_any(fit))
        return;
    const char *kernel = fit->chosen.kernel;
    if (!kernel)
        kernel = kernel_text(&fit->model->kernel, &fit->pool, true);
    if (kernel && option_text(fit->opts, "kernel")) {
        append(fit, " --", "kernel");
        append(fit, " ", shell_quote(&fit->pool, kernel));
    }
    if (!fit->chosen.options)
        return;
    const char *line = fit->chosen.options + 1;
    report_text(fit->ctx, "chosen", line);
    if (strlen(line) > SHOWN_CHOICES)
        note(fit->ctx, "chosen: too long to show; --report has it");
    else
        note(fit->ctx, "chosen: %s", line);
}
