#include "methods/summary/chosen.h"

#include "core/report.h"
#include "core/text/shell.h"
#include "core/text/text.h"

#include <stdio.h>
#include <string.h>

enum { SHOWN_CHOICES = 1900 };

/* Adds `--option`, and its value unless that is empty. A NULL value is a failed allocation. */
static void append(struct fit *fit, const char *option, const char *value) {
    char *before = fit->chosen.options;
    if (!value)
        return;
    const char *gap = *value ? " " : "";
    fit->chosen.options =
        pool_format(&fit->pool, "%s --%s%s%s", before ? before : "", option, gap, value);
    pool_free(&fit->pool, before);
}

char *join_numbers(struct pool *pool, const double *values, int64_t count) {
    size_t size = (size_t)count * sizeof(struct short_text) + 1;
    char *text = NEW(pool, (int64_t)size, char);
    if (!text)
        return NULL;
    size_t used = 0;
    for (int64_t k = 0; k < count; k++) {
        if (k > 0)
            text[used++] = ',';
        used += (size_t)snprintf(text + used, size - used, "%s", show_number(values[k]).text);
    }
    return text;
}

void chosen_flag(struct fit *fit, const char *option) {
    if (!option_given(fit->opts, option))
        append(fit, option, "");
}

void chosen_numbers(struct fit *fit, const char *option, const double *values, int64_t count) {
    if (written_value_stays(fit->opts, option))
        return;
    char *list = join_numbers(&fit->pool, values, count);
    append(fit, option, list);
    pool_free(&fit->pool, list);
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
    if (kernel && !fit->ignores_kernel && option_text(fit->opts, "kernel"))
        append(fit, "kernel", shell_quote(&fit->pool, kernel));
    if (!fit->chosen.options)
        return;
    const char *line = fit->chosen.options + 1;
    report_text(fit->ctx, "chosen", line);
    if (strlen(line) > SHOWN_CHOICES)
        note(fit->ctx, "chosen: too long to show; --report has it");
    else
        note(fit->ctx, "chosen: %s", line);
}
