#include "methods/spectral/components.h"

#include "core/memory/memory.h"
#include "core/report.h"
#include "core/text/text.h"
#include "methods/spectral/solving.h"
#include "solve/eigen/spectrum.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

enum { SHOWN_VALUES = 6 };

void report_eigenvalues(struct fit *fit, const double *values, int64_t count) {
    report_list(fit->ctx, "eigenvalues", values, count);
    char text[SHOWN_VALUES * sizeof(struct short_text)] = "";
    size_t used = 0;
    int64_t leading = min64(count, SHOWN_VALUES) - 1;
    for (int64_t j = 0; j < leading; j++)
        used += (size_t)snprintf(text + used, sizeof text - used, "%.6g, ", values[j]);
    note(fit->ctx, "eigenvalues: %s%s%.6g", text, count > SHOWN_VALUES ? "..., " : "",
         values[count - 1]);
}

bool components_describe(model *m, const options *opts) {
    (void)opts;
    return model_require(m, m->width > 0) && model_add_numbered(m, "component_", m->width);
}

void components_forecast(struct forecast *f) {
    forecast_spectrum(f, option_integer(f->opts, "components"));
}

double components_share(const struct components *c) {
    double kept = 0;
    for (int64_t j = 0; j < c->spectrum.count; j++)
        kept += kept_value(&c->spectrum, j);
    if (c->trace > c->spectrum.rounding)
        return kept / c->trace;
    return NAN;
}

static int64_t wanted_count(const struct fit *fit) {
    int64_t n = fit->rows->layout.total;
    double asked = option_number(fit->opts, "components");
    if (asked <= (double)n)
        return (int64_t)asked;
    if (isfinite(asked) && option_given(fit->opts, "components"))
        warning(fit->ctx, "--components %s is more than the number of rows, so there are only %lld",
                option_text(fit->opts, "components"), (long long)n);
    return n;
}

/* The rank is known once the values reach down to rounding, and no negative ones are unseen. */
static void report_rank(const struct fit *fit, const struct spectrum *s) {
    int64_t rank = 0;
    for (int64_t j = 0; j < s->known; j++)
        rank += fabs(s->values[j]) > s->rounding;
    bool complete = s->known >= fit->rows->layout.total;
    if (!complete && (rank == s->known || s->lowest < -s->rounding))
        return;
    report_integer(fit->ctx, "numerical_rank", rank);
    note(fit->ctx, "numerical rank: %lld", (long long)rank);
}

static void report_zeros(context *ctx, const struct spectrum *s, double entry_error) {
    int64_t positive = 0;
    while (kept_value(s, positive) > 0)
        positive++;
    if (s->lowest < -s->rounding - entry_error)
        warning(
            ctx,
            "this is not a Mercer kernel on these points: it has a negative eigenvalue, %.6g%s; "
            "components with negative eigenvalues are written as zeros",
            s->lowest, s->solver->complete ? "" : " or less");
    if (positive < s->count)
        note(ctx,
             "zeros: from component %lld on, as those eigenvalues are not above rounding (%.2g)",
             (long long)positive + 1, s->rounding);
}

/* Fills the coefficients, and overwrites the unit vectors with the components' values. */
static void scale_vectors(int64_t rows, const double *scales, bool eigenfunctions,
                          struct components *c) {
#pragma omp parallel for if (rows * c->spectrum.count > 1 << 18)
    for (int64_t j = 0; j < c->spectrum.count; j++) {
        double value = kept_value(&c->spectrum, j);
        double *coefficients = c->coefficients + j * rows;
        double *vector = c->spectrum.vectors + j * rows;
        if (value == 0) {
            memset(coefficients, 0, (size_t)rows * sizeof *coefficients);
            memset(vector, 0, (size_t)rows * sizeof *vector);
            continue;
        }
        double divisor = eigenfunctions ? value : sqrt(value);
        for (int64_t i = 0; i < rows; i++) {
            double scale = weight_at(scales, i);
            coefficients[i] = scale * vector[i] / divisor;
            vector[i] = value / divisor * vector[i] / scale;
        }
    }
    c->values = c->spectrum.vectors;
    c->spectrum.vectors = NULL;
}

/* Collective. Signs each vector by its entries over `scale`, which repeating a row leaves as they
 * are. */
static bool orient_by_values(const struct fit *fit, const double *scale, const struct spectrum *s) {
    const struct layout *layout = &fit->rows->layout;
    struct pool pool = {.ctx = fit->ctx};
    double *values = NEW(&pool, layout->count, double);
    bool ok = agree(fit->ctx);
    for (int64_t j = 0; ok && j < s->count; j++) {
        double *vector = s->vectors + j * layout->count;
        for (int64_t i = 0; i < layout->count; i++)
            values[i] = vector[i] / scale[i];
        orient_columns(fit->ctx, layout, 1, values);
        for (int64_t i = 0; i < layout->count; i++)
            vector[i] = values[i] * scale[i];
    }
    pool_release(&pool);
    return ok;
}

struct components *components_find(struct fit *fit, struct linear_operator *op, const double *scale,
                                   bool eigenfunctions) {
    context *ctx = fit->ctx;
    struct spectrum_settings settings = spectrum_settings_from(fit->opts);
    int64_t count = wanted_count(fit);
    int64_t size = count * fit->rows->layout.count;
    struct components *c = NEW(&fit->pool, 1, struct components);
    /* The outputs, the coefficients and the model's copy of those. */
    if (!memory_require(ctx, 3 * (double)size * sizeof(double), "holding the components",
                        "ask for fewer components, or use more nodes") ||
        !spectrum_find(&fit->pool, op, &settings, count, &c->spectrum) ||
        !operator_trace(op, &c->trace))
        return NULL;

    if (option_given(fit->opts, "nonzero")) {
        while (count > 1 && kept_value(&c->spectrum, count - 1) == 0)
            count--;
        c->spectrum.count = count;
        size = count * fit->rows->layout.count;
    }
    double entry_error = 0;
    bool indefinite = c->spectrum.lowest < -c->spectrum.rounding;
    if (indefinite && !fit_entry_error(fit, scale ? op : fit->gram, &entry_error))
        return NULL;
    bool signs_by_values = scale && option_given(fit->opts, "sign-by-values");
    if (signs_by_values && !orient_by_values(fit, scale, &c->spectrum))
        return NULL;
    c->coefficients = NEW(&fit->pool, size, double);
    if (!agree(ctx))
        return NULL;
    scale_vectors(fit->rows->layout.count, scale, eigenfunctions, c);

    fit->state = c;
    report_eigenvalues(fit, c->spectrum.values, count);
    json_object_set(fit->model->settings, "eigenvalues", report_get(ctx, "eigenvalues"));
    report_rank(fit, &c->spectrum);
    report_zeros(ctx, &c->spectrum, entry_error);
    report_number(ctx, "trace", c->trace);
    return c;
}
