/* Kernel logistic regression: min -sum w log p(y | x) + lambda |f|^2. With two classes, f is the
 * log odds of the later one. With more, each has a function, and p is their softmax. */
#include "linalg/dense.h"
#include "methods/loss/smooth_loss.h"
#include "methods/pictures/plot.h"
#include "methods/solving.h"
#include "model/score.h"
#include "solve/newton/softmax.h"

/* Two classes have one function and no softmax. */
static int64_t softmax_classes(int64_t classes) {
    return classes > 2 ? classes : 0;
}

static int64_t function_count(int64_t classes) {
    return classes > 2 ? classes : 1;
}

static bool describe(model *m, const options *opts) {
    (void)opts;
    int64_t classes = m->schema.class_count;
    return model_require(m, classes >= 2 && m->width == function_count(classes)) &&
           model_add_class_output(m) && describe_probabilities(m);
}

/* The functions fill the last outputs, and then become the probabilities in place. */
static bool predict(model *m, const struct dataset *batch, double *outputs) {
    int64_t count = batch->layout.count;
    int64_t classes = m->schema.class_count;
    double *functions = outputs;
    if (count > 0)
        functions += (1 + classes - m->width) * count;
    if (!model_evaluate(m, batch, functions))
        return false;
    for (int64_t i = 0; i < count; i++) {
        double *values = outputs + count + i;
        if (classes == 2)
            values[0] = 0;
        int64_t best = index_of_largest(classes, values, count);
        outputs[i] = (double)best;
        softmax(classes, count, values, best);
    }
    return true;
}

static double log_loss(void *user, double target, double value, double *slope, double *curvature) {
    (void)user;
    double p[] = {0, value};
    double loss = softmax(2, 1, p, target > 0);
    *slope = target > 0 ? -p[0] : p[1];
    *curvature = p[0] * p[1];
    return loss;
}

/* Turns the values of the classes that were fitted into a row of the model's outputs. */
static void deliver_row(const struct fold_classes *fitted, int64_t classes, int64_t stride,
                        double *values, double *outputs) {
    int64_t best = index_of_largest(fitted->count, values, stride);
    softmax(fitted->count, stride, values, best);
    outputs[0] = (double)fitted->original[best];
    for (int64_t c = 0; c < classes; c++)
        outputs[(1 + c) * stride] = 0;
    for (int64_t c = 0; c < fitted->count; c++)
        outputs[(1 + fitted->original[c]) * stride] = values[c * stride];
}

static bool predict_fold(void *state, const struct learner_fold *fold, double *outputs) {
    const struct smooth_fit *s = state;
    struct pool pool = {.ctx = s->fit->ctx};
    int64_t count = fold->rows->layout.count;
    int64_t classes = s->fit->model->schema.class_count;
    double *values = NEW(&pool, classes * count, double);
    struct fold_classes fitted;
    bool ok = fold_classes_create(&pool, fold, classes, &fitted);
    if (ok && fitted.count > 1) {
        if (classes > 2)
            ok = smooth_loss_fit_fold(s, fold, fitted.targets, fitted.count, 0, values);
        else
            ok = smooth_loss_fit_fold(s, fold, fitted.targets, 0, 0, values + count);
    }
    for (int64_t i = 0; ok && i < count; i++)
        if (fold->held_out[i])
            deliver_row(&fitted, classes, count, values + i, outputs + i);
    pool_release(&pool);
    return ok;
}

static double held_out_loss(void *state, const struct dataset *rows, const double *outputs,
                            int64_t row, int64_t target) {
    (void)state;
    (void)target;
    return score_log_loss(outputs[row + (1 + (int64_t)rows->targets[row]) * rows->layout.count]);
}

/* The log loss has a curvature of at most 1/4, and a square has 2. So lambda is this factor times
 * that of a ridge. */
static const double lambda_factor = 0.125;

static struct pilot_problem pilot_problem(const options *opts, const struct kernel *kernel) {
    (void)kernel;
    struct pilot_problem problem = learner_pilot_problem(opts, "lambda");
    problem.least_lambda = 1e-3;
    if (written_value_stays(opts, "lambda")) {
        problem.written = LAMBDA_GIVEN;
        problem.lambda = option_number(opts, "lambda") / lambda_factor;
    }
    return problem;
}

static bool check_data(struct fit *fit) {
    int64_t classes = fit->model->schema.class_count;
    const struct linear_solver *solver = linear_settings_from(fit->opts).solver;
    if (classes > 2 && solver && solver->factors)
        return fail(fit->ctx, MERCER_ERROR_USAGE,
                    "--solver %s serves two classes only: %lld classes couple into a system %lld "
                    "times the order of K; use --solver auto or cg",
                    solver->name, (long long)classes, (long long)classes);
    if (classes > 2 && linear_settings_from(fit->opts).preconditioner)
        return fail(
            fit->ctx, MERCER_ERROR_USAGE,
            "more than two classes have a preconditioner of their own; leave out --preconditioner");
    return true;
}

static bool fit_logistic(struct fit *fit) {
    int64_t classes = fit->model->schema.class_count;
    if (!check_data(fit))
        return false;
    struct smooth_fit s = {.fit = fit,
                           .problem = {.loss = log_loss, .class_count = softmax_classes(classes)}};
    struct learner learner = {
        .predict = predict_fold,
        .state = &s,
        .bind = smooth_loss_bind,
        .width = 1 + classes,
        .loss = {.of_row = held_out_loss, .name = "log loss", .key = "cv_log_loss"},
        .warm_columns = function_count(classes)};
    learner_add_lambda(&learner, fit->opts, &s.problem.lambda, lambda_factor * fit->pilot.lambda);
    return fit_select(fit, &learner) && smooth_loss_fit(&s);
}

static void forecast(struct forecast *f) {
    forecast_smooth_loss(f, softmax_classes(f->workload->columns));
}

/* Newton's ridge of 2 lambda, over the log loss's largest curvature of 1/4. */
static bool known_shift(struct fit *fit, double *shift) {
    if (fit->model->schema.class_count > 2 || learner_searches(fit->opts))
        return true;
    *shift = fit->pilot.lambda;
    if (option_given(fit->opts, "lambda"))
        *shift = option_number(fit->opts, "lambda") / lambda_factor;
    return true;
}

DEFINE_METHOD(logistic, fit_logistic, forecast, .kind.describe = describe, .kind.predict = predict,
              .usage = {"kernel logistic regression, with probabilities",
                        "mercer logistic train.csv --test test.csv --out p.csv", TAKES_SUPERVISED,
                        .options = {learner_lambda_options, tuning_options, fold_options,
                                    linear_options}},
              .targets = TARGET_CLASS, .pilot_problem = pilot_problem, .resumable = true,
              .has_free_constant = always_has_free_constant, .check = check_preconditioner,
              .check_data = check_data, .known_shift = known_shift, .plot = plot_predictions);
