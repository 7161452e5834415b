/* Progress with the time remaining: one rewritten line on a terminal, and elsewhere plain lines
 * that grow further apart. Short phases show nothing. */
#ifndef MERCER_CLI_METER_H
#define MERCER_CLI_METER_H

#include <stdbool.h>
#include <stdio.h>

/* Start with `{.out = out, .terminal = terminal}`. */
struct meter {
    FILE *out;
    bool terminal, line_open;
    char phase[48];
    double fraction, first_fraction;
    double started, due; /* in the seconds of `now` */
};

/* A new name or a falling fraction starts a new phase. */
void meter_update(struct meter *meter, const char *phase, double fraction, double now);

/* Erases the terminal's line, so that something else can be printed. */
void meter_clear(struct meter *meter);

#endif
