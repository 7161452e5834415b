/* Tuning and cross-validation by refitting, for any method that can fit some rows and predict the
 * others. Fill in a `struct learner`, add its parameters, and call learner_select(). */
#ifndef MERCER_SELECT_LEARNER_H
#define MERCER_SELECT_LEARNER_H

#include "core/memory/estimate.h"
#include "model/model.h"
#include "select/nesting.h"
#include "select/pilot/pilot.h"
#include "select/refit/method.h"
#include "select/selection.h"

/* A --lambda that is a positive number, fixed(V), a list or 'auto'. */
extern const struct option learner_lambda_options[];

/* Do the options ask for a search by refitting? */
bool learner_searches(const options *opts);

/* What the pilot problems of all learners share. `penalty` names the option that regularises, and
 * the caller says what a fixed value of it means for the pilot's lambda. */
struct pilot_problem learner_pilot_problem(const options *opts, const char *penalty);

/* Sets `*value` to the option's number, or to `suggested` if it has none. That comes from the pilot
 * search, and is 0 where none ran. --optimize moves the value unless it is fixed() or 0, within
 * bounds that lie around both. The result may be amended. */
struct learner_parameter *learner_add(struct learner *learner, const options *opts,
                                      const char *option, double *value, double suggested);

/* The same for learner_lambda_options, ahead of any other parameter. 'auto' walks from the
 * suggested value. */
struct learner_parameter *learner_add_lambda(struct learner *learner, const options *opts,
                                             double *lambda, double suggested);

/* Collective. Does what the selection asks, and reports it. `*outputs` is NULL, or the held-out
 * ones at the final parameters, from the pool. */
bool learner_select(struct pool *pool, model *m, const struct selection *selection,
                    const struct nesting *nesting, const struct dataset *rows,
                    const struct learner *learner, const double **outputs);

/* For a plan. The fits that an evaluation of tuning takes, and those on all the rows ahead of the
 * final one: to cross-validate, and with learner_lambda_options to choose lambda. */
int64_t learner_tuning_fits(const struct selection *selection);
int64_t learner_validation_fits(const struct selection *selection);
int64_t learner_lambda_fits(const options *opts);

/* What the held-out outputs and the warm starts of so many rows on a rank take. */
double learner_bytes(const options *opts, int64_t rows, int64_t width, int64_t warm_columns);

#endif
