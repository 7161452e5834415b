/* Refusing options that do not suit the points, and roles that leave a method without its input.
 * Nothing here is collective. */
#ifndef MERCER_DATA_READ_ROLES_CHECK_H
#define MERCER_DATA_READ_ROLES_CHECK_H

#include "data/training.h"

/* Before the roles are assigned. */
bool roles_check_options(const options *opts, const struct schema *schema);

/* Are there as many targets as the method takes? With a target file, roles_assign() leaves this
 * check until the key is known. */
bool roles_check_targets(const options *opts, enum target_kind kind, const struct schema *schema);

/* Is there a feature, and can the points hold each one? */
bool roles_check_features(const options *opts, const struct training_request *request,
                          const struct schema *schema);

#endif
