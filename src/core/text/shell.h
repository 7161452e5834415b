/* Words for a shell's command line. */
#ifndef MERCER_CORE_TEXT_SHELL_H
#define MERCER_CORE_TEXT_SHELL_H

#include "core/memory/pool.h"

#include <stdio.h>

/* Writes the word so that bash reads it back as it is, with quotes only if it needs them. */
void shell_put_word(FILE *out, const char *word);

/* The same as a text; NULL on failure. */
const char *shell_quote(struct pool *pool, const char *word);

#endif
