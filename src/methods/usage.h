/* How a command is called: its help, its own options, and which of the shared ones it takes. */
#ifndef MERCER_METHODS_USAGE_H
#define MERCER_METHODS_USAGE_H

#include "core/options.h"

enum takes {
    TAKES_KERNEL = 1 << 0,
    TAKES_WEIGHTS = 1 << 1,
    TAKES_HOLDOUT = 1 << 2,
    TAKES_SUBSET = 1 << 3,
    TAKES_TEST = 1 << 4,
    TAKES_TEST_TARGETS = 1 << 5,
    TAKES_OUT = 1 << 6,
    TAKES_STANDARD_OUT = 1 << 7, /* an --out that prints unless it is given */
    TAKES_MODEL = 1 << 8,
    TAKES_PLOT = 1 << 9,
    TAKES_ITERATIONS = 1 << 10,
    TAKES_LOSS = 1 << 11, /* the caller's own, through the library */

    /* Every method takes the last four. */
    TAKES_FIT = 1 << 12, /* roles of columns, plans and checkpoints */
    TAKES_TABLES = 1 << 13,
    TAKES_LAUNCH = 1 << 14,
    TAKES_SEED = 1 << 15,

    TAKES_SAVING = TAKES_SUBSET | TAKES_TEST | TAKES_TEST_TARGETS | TAKES_OUT | TAKES_MODEL,
    TAKES_SUPERVISED =
        TAKES_SAVING | TAKES_KERNEL | TAKES_WEIGHTS | TAKES_HOLDOUT | TAKES_ITERATIONS
};

enum { MOST_OPTION_SETS = 6 };

struct usage {
    const char *summary, *example;
    unsigned takes;
    const struct option *options[MOST_OPTION_SETS];

    /* As --help shows them, with an optional one in brackets. NULL stands for DATA. */
    const char *arguments;
};

#endif
