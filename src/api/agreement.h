/* Ranks that were told different things would wait for each other for ever. */
#ifndef MERCER_API_AGREEMENT_H
#define MERCER_API_AGREEMENT_H

#include "core/options.h"

/* Collective. Fails, naming the option, unless every rank has the same command and settings. */
bool options_agree(const options *opts);

/* Collective. The same for a list of texts, which a message calls `what`. */
bool texts_agree(context *ctx, int64_t count, const char *const *texts, const char *what);

#endif
