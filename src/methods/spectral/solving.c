#include "methods/spectral/solving.h"

#include "core/report.h"
#include "linalg/eigen.h"
#include "methods/solving.h"
#include "solve/eigen/spectrum.h"

#include <stdio.h>
#include <string.h>

const struct option eigen_options[] = {
    {"solver", OPTION_CHOICE, "auto" EIGEN_SOLVERS(SOLVER_CHOICE), "auto", GROUP_RUNNING,
     .help = "how to find eigenpairs", .flags = OPTION_INCIDENTAL},
    TOLERANCE_OPTION,
    {0}};

/* NULL for auto. */
static const struct eigen_solver *asked_solver(const options *opts) {
    for (const struct eigen_solver *const *solver = eigen_solvers; *solver; solver++)
        if (option_is(opts, "solver", (*solver)->name))
            return *solver;
    return NULL;
}

struct spectrum_settings spectrum_settings_from(const options *opts) {
    return (struct spectrum_settings){.solver = asked_solver(opts),
                                      .tolerance = option_number(opts, "tolerance"),
                                      .rounding_limit = rounding_limit_from(opts),
                                      .max_iterations = option_integer(opts, "max-iterations")};
}

bool spectrum_check_options(const options *opts) {
    struct spectrum_settings settings = spectrum_settings_from(opts);
    if (settings.solver && settings.solver->complete && settings.max_iterations)
        return fail(opts->pool.ctx, MERCER_ERROR_USAGE,
                    "--solver %s does not iterate; leave out --max-iterations",
                    settings.solver->name);
    if (option_is(opts, "solver", "lobpcg") && strcmp(opts->command, "spectral") != 0)
        return fail(opts->pool.ctx, MERCER_ERROR_USAGE,
                    "--solver lobpcg is for the sparse graphs of spectral; use --solver krylov");
    return true;
}

bool fit_eigen_gram(struct fit *fit) {
    fit->grid.place.block = matrix_eigen_block(fit->grid.place, fit->rows->layout.total);
    return fit_gram(fit);
}

bool fit_stored_gram(struct fit *fit, int64_t count) {
    struct spectrum_settings settings = spectrum_settings_from(fit->opts);
    return fit_eigen_gram(fit) &&
           spectrum_store_ahead(fit->gram, &settings, min64(count, fit->rows->layout.total));
}

/* With |E_ij| <= u |K_ij|, no eigenvalue moves by more than |E|_2 <= u |K|_F. */
bool fit_entry_error(const struct fit *fit, struct linear_operator *op, double *error) {
    double roundoff = fit->training.matrix ? matrix_file_roundoff(fit->training.matrix) : 0;
    const struct schema *schema = &fit->model->schema;
    for (int64_t k = 0; k < schema->lookup_count; k++) {
        const struct matrix_file *matrix = schema->lookups[k].matrix;
        if (matrix && matrix_file_roundoff(matrix) > DBL_EPSILON)
            roundoff += matrix_file_roundoff(matrix);
    }
    double squares = 0;
    bool ok = roundoff <= DBL_EPSILON || operator_squares(op, 1, &squares);
    *error = roundoff * sqrt(squares);
    return ok;
}

void spectrum_report(context *ctx, const struct spectrum *spectrum) {
    report_text(ctx, "solver", spectrum->solver->name);
    report_number(ctx, "residual", spectrum->residual);
    if (!spectrum->solver->complete)
        report_integer(ctx, "iterations", spectrum->iterations);
    if (spectrum->count > 0) {
        report_number(ctx, "orthogonality", spectrum->orthogonality);
        note(ctx, "orthogonality: %.2g", spectrum->orthogonality);
    }
}

/* The fitted rows' outputs come from the eigenvectors, unless weights spoil those. The centres are
 * packed only for other rows. */
static bool may_evaluate_model(const struct forecast *f) {
    return option_given(f->opts, "test") || option_given(f->opts, "plot") ||
           option_given(f->opts, "weights") || f->workload->rows < f->workload->all_rows;
}

struct eigenproblem forecast_pairs(struct forecast *f, struct operator_traits traits,
                                   int64_t count) {
    f->place.block = matrix_eigen_block(f->place, traits.order);
    struct eigenproblem problem = {.traits = traits,
                                   .place = f->place,
                                   .count = min64(count, traits.order),
                                   .memory = f->room};
    struct spectrum_settings asked = spectrum_settings_from(f->opts);
    struct eigen_choice choice = spectrum_choose(problem, asked);
    const struct eigen_solver *solver = choice.first.solver;
    forecast_add(f, "solve", solver->estimate(&problem))->short_of_memory =
        !asked.solver && !solver->complete && count == 0;
    f->solver = solver->name;
    if (choice.fallback)
        snprintf(f->remark, sizeof f->remark,
                 "auto goes %s, with more memory, if that does not converge",
                 choice.fallback->name);
    return problem;
}

void forecast_spectrum(struct forecast *f, int64_t count) {
    struct operator_traits traits = forecast_gram(f);
    struct eigenproblem problem = forecast_pairs(f, traits, count);
    struct estimate *predict = forecast_prediction(f, traits.order);
    predict->bytes += 4 * eigenvector_bytes(&problem);
    if (!may_evaluate_model(f))
        predict->bytes -= (double)grid_share(f->place, traits.order) * f->workload->packed_bytes;
}
