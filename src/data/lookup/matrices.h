/* Opening the further matrices of a schema's lookups, for a fit and for a saved model. */
#ifndef MERCER_DATA_LOOKUP_MATRICES_H
#define MERCER_DATA_LOOKUP_MATRICES_H

#include "data/matrix_check.h"
#include "data/schema.h"

/* Collective. Opens and checks the matrix of each request that names a file. */
bool lookups_open(struct schema *schema, const struct lookup_request *requests,
                  struct source_settings settings, enum matrix_demand demand);

/* Not collective. A matrix that has left its path is looked for beside the model's file. */
bool lookups_locate(struct schema *schema, const char *model_path);

/* Collective. Opens them again, and fails unless each is as it was in the fit. */
bool lookups_reopen(struct schema *schema, const char *model_path);

#endif
