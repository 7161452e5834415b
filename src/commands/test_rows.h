/* The rows of --test, ahead of a fit. All are collective, and do nothing without that option. */
#ifndef MERCER_COMMANDS_TEST_ROWS_H
#define MERCER_COMMANDS_TEST_ROWS_H

#include "data/stream.h"
#include "methods/method.h"

/* Reads them once in silence, so that a fault in them costs no fit, and adds those that it has read
 * to `count`. It leaves out a pipe, and the end of a file that would take longer than the fit. */
bool test_rows_check(const struct fit *fit, int64_t *count);

/* Refuses rows that would be neither scored nor written. Close the stream even after a failure. */
bool test_rows_open(const struct fit *fit, struct stream *stream);

/* Reads the stream to its end, and adds its rows to `count`. */
bool test_rows_count(const struct fit *fit, struct stream *stream, int64_t *count);

#endif
