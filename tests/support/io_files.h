/* Scratch files, and sources as text, for the tests of readers and writers. */
#ifndef MERCER_TESTS_IO_FILES_H
#define MERCER_TESTS_IO_FILES_H

#include "io/source.h"

/* A path in a directory that is removed at exit. The last eight results stay valid. */
const char *scratch_file(const char *name);
const char *scratch_bytes(const char *name, const void *bytes, size_t count);
const char *scratch_text(const char *name, const char *text);

/* How many files the directory holds, hidden ones too. */
int64_t scratch_count(void);

/* A path under MERCER_TEST_DATA; skips the test without it. */
const char *public_file(const char *name);

/* A small file's bytes and a NUL, valid until the next call. `size` may be NULL. */
const char *file_contents(const char *path, size_t *size);

/* Reads all rows into "a|b: 1|<text>; 2|<more>;", valid until the next call, or gives NULL.
 * `uses` has 'n', 't' or '-' per column, and 'n' for the rest. Closes the source. */
const char *render_source(struct source *source, const char *uses);

#endif
