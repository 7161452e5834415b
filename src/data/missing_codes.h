/* The numbers that --missing-code says stand for a missing value. */
#ifndef MERCER_DATA_MISSING_CODES_H
#define MERCER_DATA_MISSING_CODES_H

#include "core/options.h"

struct missing_codes {
    int64_t count;
    const double *values;
    bool complete; /* the list ends in "none": all other values are real, and none is suspected */
};

/* Replaces `codes` if --missing-code is given. Not collective. */
bool missing_codes_option(const options *opts, struct pool *pool, struct missing_codes *codes);

/* The other value that counts as this code: what single precision makes of -99.99 or 1e20. */
double missing_code_rounded(double code);

/* As --missing-code takes them, cut short if they are very many. */
struct codes_text {
    char text[256];
};
struct codes_text missing_codes_show(struct missing_codes codes);

#endif
