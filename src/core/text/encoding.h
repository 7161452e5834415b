/* The one place where text of any encoding is checked or turned into UTF-8. */
#ifndef MERCER_CORE_ENCODING_H
#define MERCER_CORE_ENCODING_H

#include <stdbool.h>
#include <stddef.h>

enum encoding { ENCODING_LATIN_1, ENCODING_WINDOWS_1252, ENCODING_UTF16_LE, ENCODING_UTF16_BE };

/* No byte becomes more bytes of UTF-8 than this. */
enum { UTF8_GROWTH = 3 };

/* Converts `*left` bytes, but for a last character that is cut short, which stays in `*left`.
 * Returns the end of the output, or NULL if the C library cannot open the converter. */
char *convert_to_utf8(enum encoding from, const char *text, size_t *left, char *out);

bool is_utf8(const char *text, size_t length);

/* The bytes in the UTF-8 character that starts `text`, or 0 if it is not one. */
size_t utf8_length(const char *text, size_t available);

#endif
