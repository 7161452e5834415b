/* All the methods. */
#ifndef MERCER_METHODS_REGISTRY_H
#define MERCER_METHODS_REGISTRY_H

#include "methods/method.h"

/* In the order of --help; NULL past the last. */
const struct method *method_at(int64_t index);

/* NULL if there is none. */
const struct method *method_named(const char *name);

/* Collective. A model that any of them saved; NULL on failure. Advice is then in its method's
 * terms. */
model *method_load_model(const options *opts, const char *path);

/* Collective. The same from a file's bytes, which messages call `path`. A NULL image reads the
 * file.
 */
model *method_load_image(const options *opts, const char *path, const struct archive_image *image);

/* Refuses the options of `predict` that are for another method's models. */
bool method_check_prediction(const options *opts, const model *m);

#endif
