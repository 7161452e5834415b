#include "commands/commands.h"

#include "core/text.h"

#include <string.h>

extern const struct method krr_method, gp_method, svc_method, svr_method, logistic_method,
    huber_method, quantile_method, fisher_method, eigen_method, kpca_method, spectral_method,
    kde_method, psd_method, gram_method;

static const struct command commands[] = {
    {"krr", "DATA", run_fit, &krr_method, "kernel ridge regression and classification",
     "mpirun -np 2 mercer krr train.csv --kernel 'rbf(l=2)' --lambda 0.01 --model m.h5 "
     "--test test.csv --out p.csv"},
    {"gp", "DATA", run_fit, &gp_method, "Gaussian-process regression and kriging",
     "mercer gp train.csv --kernel 'matern(l=ard)' --test test.csv --out p.csv --tune"},
    {"svc", "DATA", run_fit, &svc_method, "support vector classification",
     "mercer svc train.csv --standardize --cost 10 --holdout 0.2 --model m.h5"},
    {"svr", "DATA", run_fit, &svr_method, "support vector regression",
     "mercer svr train.csv --cost 10 --epsilon 0.05 --test test.csv --out p.csv"},
    {"logistic", "DATA", run_fit, &logistic_method,
     "kernel logistic regression, with probabilities",
     "mercer logistic train.csv --lambda 0.1 --test test.csv --out p.csv"},
    {"huber", "DATA", run_fit, &huber_method, "kernel regression that resists outliers",
     "mercer huber train.csv --delta 0.5 --lambda 0.1 --model m.h5"},
    {"quantile", "DATA", run_fit, &quantile_method, "kernel quantile regression",
     "mercer quantile train.csv --tau 0.9 --lambda 0.1 --test test.csv --out upper.csv"},
    {"fisher", "DATA", run_fit, &fisher_method, "kernel Fisher discriminant analysis",
     "mercer fisher train.csv --standardize --out projections.csv --plot classes.svg"},
    {"eigen", "[DATA]", run_fit, &eigen_method,
     "the Mercer decomposition: eigenvalues, features and eigenfunctions",
     "mercer eigen --interval 0,1 --kernel brownian --components 4 --eigenfunctions --plot e.svg"},
    {"kpca", "DATA", run_fit, &kpca_method, "kernel principal component analysis",
     "mercer kpca points.csv --standardize --components 5 --out scores.csv"},
    {"spectral", "DATA", run_fit, &spectral_method, "spectral clustering",
     "mercer spectral points.csv --kernel 'rbf(l=0.2)' --clusters 3 --out clusters.csv"},
    {"kde", "DATA", run_fit, &kde_method, "Gaussian kernel density estimation",
     "mercer kde points.csv --bandwidth 0.3 --test grid.csv --out density.csv"},
    {"psd", "DATA", run_fit, &psd_method, "is this a Mercer kernel on these points?",
     "mercer psd points.csv --kernel 'sigmoid(gamma=2,coef0=-1)'"},
    {"gram", "DATA", run_fit, &gram_method, "the kernel matrix K, or K(test, DATA)",
     "mercer gram points.csv --kernel 'matern(nu=2.5)' --out K.npy"},
    {"predict", "MODEL DATA", run_predict, NULL, "apply a saved model to new rows",
     "mpirun -np 3 mercer predict m.h5 new.csv --out p.csv"},
    {"inner", "MODEL MODEL", run_inner, NULL,
     "the inner product, norms and distance of two models in the RKHS", "mercer inner f.h5 g.h5"},
    {"info", "[MODEL]", run_info, NULL,
     "a model's contents; without one, the build and its libraries",
     "mercer info m.h5 --coefficients alpha.csv"},
    {"generate", "NAME", run_generate, NULL, "seeded data: friedman, xor, rings or sine",
     "mercer generate friedman --rows 100000 --out train.npy"},
};

const struct command *command_find(const char *name) {
    for (int64_t i = 0; i < COUNT_OF(commands); i++)
        if (strcmp(commands[i].name, name) == 0)
            return &commands[i];
    return NULL;
}

const struct model_kind *command_find_kind(const char *name) {
    const struct command *command = command_find(name);
    return command && command->method ? &command->method->kind : NULL;
}

const char *mercer_command_describe(int64_t index, mercer_field field) {
    if (index < 0 || index >= COUNT_OF(commands))
        return NULL;
    const struct command *command = &commands[index];
    const char *fields[] = {command->name, command->arguments, command->summary, command->example};
    return (int64_t)field < COUNT_OF(fields) ? fields[field] : "";
}

mercer_status mercer_options_create(mercer_context *ctx, const char *name, mercer_options **opts) {
    if (!ctx || !name || !opts)
        return MERCER_ERROR_USAGE;
    clear_error(ctx);
    const struct command *command = command_find(name);
    *opts = command ? options_create(ctx, command->name) : NULL;
    struct suggestion suggestion = {.word = name};
    for (int64_t i = 0; !command && i < COUNT_OF(commands); i++)
        suggestion_consider(&suggestion, commands[i].name);
    if (suggestion.best)
        fail(ctx, MERCER_ERROR_USAGE, "unknown command '%s'; did you mean %s?", name,
             suggestion.best);
    else if (!command)
        fail(ctx, MERCER_ERROR_USAGE, "unknown command '%s'; see 'mercer --help'", name);
    return ctx->status;
}
