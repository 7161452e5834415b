/* A Gaussian process as a model. Its expansion is the posterior mean without the trend's slopes. */
#ifndef MERCER_METHODS_GP_MODEL_H
#define MERCER_METHODS_GP_MODEL_H

#include "model/model.h"

/* For struct model_kind. */
bool gp_describe(model *m, const options *opts);
bool gp_predict(model *m, const struct dataset *batch, double *outputs);
bool gp_predict_jointly(model *m, const struct dataset *batch, bool is_output, double *outputs);
bool gp_covariance(model *m, const struct dataset *batch, double *covariance);
void gp_forget(model *m);
void gp_destroy(model *m);

#endif
