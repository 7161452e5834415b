/* Checks that text is UTF-8, and converts short texts to it. */
#ifndef MERCER_CORE_ENCODING_H
#define MERCER_CORE_ENCODING_H

#include <stdbool.h>
#include <stddef.h>

#define ENCODING_LATIN_1 "ISO-8859-1"

/* No byte becomes more bytes of UTF-8 than this. */
enum { UTF8_GROWTH = 4 };

/* Converts the `*left` bytes of a text whose encoding iconv calls `from`. */
bool convert_to_utf8(const char *from, const char *text, size_t *left, char *out);

bool is_utf8(const char *text, size_t length);

/* The bytes in the UTF-8 character that starts `text`, or 0 if it is not one. */
size_t utf8_length(const char *text, size_t available);

#endif
