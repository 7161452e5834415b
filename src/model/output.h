/* Applies a model to rows in batches that rank 0 gathers, writes and scores in input order.
 * Everything here is collective. */
#ifndef MERCER_MODEL_OUTPUT_H
#define MERCER_MODEL_OUTPUT_H

#include "data/stream.h"
#include "data/training.h"
#include "model/score.h"

/* Each of these three fills a score, which is to be released even after a failure. */

/* Writes to `path`, if there is one, and reports the score if the rows have targets. Given
 * `whole`, it takes them in one batch and leaves that there, to be released likewise. */
bool output_stream(model *m, struct stream *stream, const char *path, struct dataset *whole,
                   struct score *score);

/* Reports the score of the rows that --holdout kept from the fit. `path`, if there is one, gets
 * their numbers, ids, targets and outputs. */
bool output_held_out(model *m, const struct training *training, const char *path,
                     struct score *score);

/* In silence, of a seeded sample of the fitted rows. */
bool output_score_sample(model *m, const struct dataset *rows, int64_t most, struct score *score);

/* Writes a row for each row of the training input. `known` is NULL, or the model's outputs over the
 * rows that were fitted; the other rows are predicted, or else NaN. */
bool output_training_rows(model *m, const struct training *training, const double *known,
                          bool predict_others, const char *path);

/* Likewise, from the first `columns` held-out outputs (0 for all) over the rows that were fitted.
 * The other rows are NaN. */
bool output_cross_validated(model *m, const struct training *training, const double *held_out,
                            int64_t columns, const char *path);

/* Writes the centres, in the input's units, and their coefficients. */
bool output_coefficients(const model *m, const char *path);

#endif
