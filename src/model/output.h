/* Applies a model to rows in batches that rank 0 gathers, writes and scores in input order.
 * Everything here is collective. */
#ifndef MERCER_MODEL_OUTPUT_H
#define MERCER_MODEL_OUTPUT_H

#include "data/stream.h"
#include "data/training.h"
#include "model/model.h"

/* Writes to `path`, if there is one, and scores if the rows have targets. */
bool output_stream(model *m, struct stream *stream, const char *path);

/* Scores the rows that --holdout kept from the fit. */
bool output_score_held_out(model *m, const struct training *training);

/* Writes a row for each row of the training input. `known` is NULL, or the model's outputs over the
 * rows that were fitted; the other rows are predicted, or else NaN. */
bool output_training_rows(model *m, const struct training *training, const double *known,
                          bool predict_others, const char *path);

/* Writes the centres, in the input's units, and their coefficients. */
bool output_coefficients(const model *m, const char *path);

#endif
