/* Makes text safe to show: nothing in a file or an argument may drive the terminal. */
#ifndef MERCER_CORE_ESCAPE_H
#define MERCER_CORE_ESCAPE_H

#include <stdbool.h>
#include <stddef.h>

/* No byte becomes more characters than this. */
enum { ESCAPE_GROWTH = 4 };

/* Copies `length` bytes, with \x1b and the like for control characters and for what is not UTF-8.
 * Tabs stay, and line feeds if `lines`. Writes the whole characters that fit in `size` with a NUL,
 * and returns the number of bytes taken. */
size_t escape_text(const char *text, size_t length, bool lines, char *out, size_t size);

#endif
