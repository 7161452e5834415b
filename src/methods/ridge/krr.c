/* Kernel ridge regression: min sum w (y - f(x) - b)^2 + lambda |f|^2, whose coefficients solve
 * (K + lambda W^-1) alpha + b = y. It classifies by regressing on +1 or -1 for each class. */
#include "methods/ridge/krr.h"

#include "methods/solving.h"

static const struct option own_options[] = {
    {"lambda", OPTION_LAMBDAS, "V|V,V,...|auto", "", GROUP_METHOD,
     .help = "the weight of the squared RKHS norm; a list or 'auto' chooses by held-out error; "
             "left out, it is chosen on a sample"},
    {"intercept", OPTION_FLAG, "", "", GROUP_METHOD,
     .help = "fit an unpenalised constant, as is done unless --kernel and one --lambda are given"},
    {"no-intercept", OPTION_FLAG, "", "", GROUP_METHOD, "fit no constant", .without = "intercept",
     .both = "the intercept"},
    {"classify", OPTION_FLAG, "", "", GROUP_METHOD,
     "the target is a class: fit +1 or -1 for each, and the largest wins",
     .flags = OPTION_CLASSIFIES},
    {"centers", OPTION_COUNT, "M", "", GROUP_METHOD,
     .help = "approximate with M rows as centres (Nystrom)"},
    {0}};

static struct pilot_problem pilot_problem(const options *opts, const struct kernel *kernel) {
    (void)kernel;
    struct krr_settings krr = krr_settings_from(opts);
    bool stays = written_value_stays(opts, "lambda");
    return (struct pilot_problem){.intercept = krr.intercept,
                                  .centers = krr.centers,
                                  .written = stays ? LAMBDA_GIVEN : LAMBDA_FREE,
                                  .lambda = option_number(opts, "lambda"),
                                  .has_penalty = krr.lambdas.count == 1};
}

static bool chooses(const options *opts, const struct kernel *kernel) {
    (void)kernel;
    struct krr_settings krr = krr_settings_from(opts);
    return krr_chooses(&krr);
}

static bool describe(model *m, const options *opts) {
    if (m->schema.class_count == 0)
        return describe_regression(m, opts);
    return model_require(m, m->width == m->schema.class_count) && model_add_class_output(m);
}

static bool predict(model *m, const struct dataset *batch, double *outputs) {
    if (m->schema.class_count > 0)
        return model_predict_largest(m, batch, outputs);
    return model_evaluate(m, batch, outputs);
}

static bool check_data(struct fit *fit) {
    struct krr_settings krr = krr_settings_from(fit->opts);
    return krr_check_solver(fit->ctx, &krr, fit->rows->layout.total);
}

DEFINE_METHOD(
    krr, krr_fit, krr_forecast, .kind.describe = describe, .kind.predict = predict,
    .usage = {"kernel ridge regression and classification",
              "mpirun -np 2 mercer krr train.csv --model m.h5 --test test.csv --out p.csv",
              TAKES_SUPERVISED,
              .options = {own_options, tuning_options, fold_options, linear_options}},
    .targets = TARGET_NUMBERS, .resumable = true, .chooses = chooses,
    .pilot_problem = pilot_problem, .check = check_linear_options, .check_data = check_data,
    .has_free_constant = krr_has_intercept, .known_shift = krr_known_shift, .plot = krr_plot);
