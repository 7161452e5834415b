/* Numbers to and from text whatever the locale, spelling suggestions, and lists of texts. */
#ifndef MERCER_CORE_TEXT_H
#define MERCER_CORE_TEXT_H

#include "core/memory/pool.h"

/* Returned by value, so that `show_number(x).text` can be a printf argument. */
struct short_text {
    char text[32];
};

/* Few digits that read back exactly; "nan", "inf" or "-inf" otherwise. */
struct short_text show_number(double value);

/* Such as "1.5 GiB". */
struct short_text show_bytes(double bytes);

/* So that a value that was chosen is short to print, and exact to paste. */
double round_to_six_digits(double value);

/* strtod() in the C locale. */
double read_number(const char *text, const char **end);

/* Reads into `line` the file's first line that starts with `key`, and returns what follows the key;
 * "" if there is no such line or file. */
const char *read_line_after(const char *path, const char *key, char *line, int size);

/* Finds the candidate that `word` is most likely a slip for. Start with `{.word = word}`. */
struct suggestion {
    const char *word;
    const char *best; /* NULL while nothing is close */
    int64_t distance;
};
void suggestion_consider(struct suggestion *suggestion, const char *candidate);

/* Is `word` in the list, whose items are parted by `separator`? */
bool list_contains(const char *list, char separator, const char *word);

/* Ignores letter case. */
bool has_suffix(const char *text, const char *suffix);

/* Points at `count` texts that follow each other, each ended by a NUL. NULL `texts` is fine. */
const char **texts_unpack(const char *packed, int64_t count, const char **texts);

#endif
