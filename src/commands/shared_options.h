/* The options of what happens around every method: reading, writing, running and planning. */
#ifndef MERCER_COMMANDS_SHARED_OPTIONS_H
#define MERCER_COMMANDS_SHARED_OPTIONS_H

#include "core/options.h"

struct shared_option {
    unsigned takers; /* any of these TAKES_ flags; 0 for every command */
    struct option option;
};

/* Ends with {0}. */
extern const struct shared_option shared_options[];

#endif
