/* A precomputed kernel matrix as the training input. Everything here is collective. */
#ifndef MERCER_DATA_READ_PRECOMPUTED_H
#define MERCER_DATA_READ_PRECOMPUTED_H

#include "data/read/input.h"
#include "data/training.h"

/* Opens the matrix on every rank, and gives `input` its header. */
bool precomputed_open(const options *opts, const struct training_request *request,
                      struct input *input, struct training *training);

/* Opens the matrix's own labels in place of a --target-file. */
bool precomputed_targets(const options *opts, const struct training_request *request,
                         struct matrix_file *matrix, struct input *targets);

/* Gives `input` the layout's rows: each one's label, if the matrix has any, its number, and any
 * FID:IID. */
bool precomputed_rows(const struct matrix_file *matrix, const struct schema *schema,
                      const struct layout *layout, struct input *input);

#endif
