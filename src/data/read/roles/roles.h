/* Giving the training files' columns their roles, from the options. Not collective. */
#ifndef MERCER_DATA_READ_ROLES_ROLES_H
#define MERCER_DATA_READ_ROLES_ROLES_H

#include "data/read/input.h"
#include "data/training.h"

/* Marks the features that may be standardised by a spread of 1, which is learnt later. */
bool roles_assign(const options *opts, const struct training_request *request,
                  const struct input inputs[FILE_COUNT], struct schema *schema);

/* For a default target that turns out to hold ids. */
void roles_drop_target(struct schema *schema, struct column *target);

#endif
