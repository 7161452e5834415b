/* What the libFuzzer harnesses share. They need no MPI: a zeroed context serves. */
#ifndef MERCER_TESTS_FUZZ_H
#define MERCER_TESTS_FUZZ_H

#include "io/source.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Aborts, which libFuzzer reports, unless the condition holds. */
#define REQUIRE(condition) ((condition) ? (void)0 : fuzz_abort(#condition))
_Noreturn void fuzz_abort(const char *condition);

/* The path of a file in memory that holds these bytes until the next call. */
const char *fuzz_file(const uint8_t *data, size_t size);

/* Reads the file as a table and as a matrix, checking what their headers promise. `choices` gives
 * each column its use. */
void fuzz_read(const char *path, const struct source_settings *settings, unsigned choices);

#endif
