/* Settles what the command line leaves out of the scaling and the kernel, before the method is
 * called. A method says what it wants of the pilot search in its `pilot_problem`. */
#ifndef MERCER_METHODS_PREPARE_DEFAULTS_H
#define MERCER_METHODS_PREPARE_DEFAULTS_H

#include "methods/method.h"

/* Not collective. Do the options and the parsed kernel leave it open whether to standardise? */
bool defaults_may_standardize(const struct method *method, const options *opts,
                              const struct kernel *kernel);

/* Not collective. Will the pilot search choose a family, a length or the scaling? */
bool defaults_search_kernel(const struct method *method, const options *opts,
                            const struct kernel *kernel, const struct point_kind *kind);

/* Not collective. Will it run at all, for those or for the method's own parameters? */
bool defaults_run_pilot(const struct method *method, const options *opts,
                        const struct kernel *kernel, const struct point_kind *kind);

/* Not collective. Will any rows be held out: by that search, by the options or by the method? */
bool defaults_hold_rows_out(const struct method *method, const options *opts,
                            const struct kernel *kernel);

/* Not collective. Once the rows are read: may their features still be standardised? */
bool defaults_scaling_is_open(const struct fit *fit);

/* Collective. Standardises them, as a choice that the summary shows, and binds the kernel again. */
bool defaults_standardize(struct fit *fit);

/* Not collective. Call before the kernel is first bound. Standardises the features, if that is open
 * and as they are they might overflow the kernel. */
void defaults_tame_features(struct fit *fit);

/* Collective. Runs the pilot search on `rows`, and gives the fit its estimate, and the model its
 * kernel. The caller standardises the features if it is told to, and then binds the kernel. */
bool defaults_search(const struct method *method, struct fit *fit, const struct dataset *rows,
                     bool *standardizes);

/* Collective. Settles the scaling and the kernel for the fit of all the rows. */
bool defaults_settle(const struct method *method, struct fit *fit);

/* Not collective. Adds the pilot search to a forecast, if there is one. */
void defaults_forecast(const struct method *method, struct forecast *f);

#endif
