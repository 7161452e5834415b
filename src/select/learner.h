/* Tuning and cross-validation by refitting, for any method that can fit some rows and predict the
 * others. Fill in a `struct learner`, add its parameters, and call learner_select(). */
#ifndef MERCER_SELECT_LEARNER_H
#define MERCER_SELECT_LEARNER_H

#include "core/memory/estimate.h"
#include "model/model.h"
#include "select/nesting.h"
#include "select/refit/method.h"
#include "select/selection.h"

/* A --lambda that is a positive number, fixed(V), a list or 'auto'. */
extern const struct option learner_lambda_options[];

/* Do the options ask for a search? Only then are the scales below needed. */
bool learner_searches(const options *opts);

/* The option's value. `scale` is one that suits the data (scales.h), and stands in under --optimize
 * for a default that is far from it. */
double learner_start(const options *opts, const char *option, double scale);

/* Sets `*value` to that, and lets --optimize move it unless it is fixed() or 0, within bounds that
 * lie around the scale. The result may be amended. */
struct learner_parameter *learner_add(struct learner *learner, const options *opts,
                                      const char *option, double *value, double scale);

/* The same for learner_lambda_options, ahead of any other parameter. `scale` is a lambda that
 * smooths much without leaving a constant; 'auto' walks from there. */
void learner_add_lambda(struct learner *learner, const options *opts, double *lambda, double scale);

/* Collective. Does what the selection asks, and reports it. `*outputs` is NULL, or the held-out
 * ones at the final parameters, from the pool. */
bool learner_select(struct pool *pool, model *m, const struct selection *selection,
                    struct nesting *nesting, const struct dataset *rows,
                    const struct learner *learner, const double **outputs);

/* For a plan. The fits that an evaluation of tuning takes, and those on all the rows ahead of the
 * final one: to cross-validate, and with learner_lambda_options to choose lambda. */
int64_t learner_tuning_fits(const struct selection *selection);
int64_t learner_validation_fits(const struct selection *selection);
int64_t learner_lambda_fits(const options *opts);

/* What the held-out outputs and the warm starts of so many rows on a rank take. */
double learner_bytes(const options *opts, int64_t rows, int64_t width, int64_t warm_columns);

#endif
