/* Decimal text to and from doubles: exact, whatever the locale. With strtod() alone, reading falls
 * behind pandas, and with printf() writing takes ten times as long. So the C library takes only the
 * cases that 128 bits cannot settle. */
#ifndef MERCER_IO_TEXT_DECIMAL_H
#define MERCER_IO_TEXT_DECIMAL_H

#include <stdbool.h>
#include <stdint.h>

enum { DECIMAL_SIZE = 32 };

/* Is all of [text, end) a number such as -1.5e3 or 1.0D-3, with `mark` as its decimal mark? The
 * value is correctly rounded, and infinite if it overflows. */
bool decimal_read(const char *text, const char *end, char mark, double *value);

/* Writes few digits that read back exactly, or "nan", "inf" or "-inf", in at most DECIMAL_SIZE
 * bytes. Returns their end, where it puts no NUL. */
char *decimal_write(double value, char *out);

static inline bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

/* Reads the digits at `at`, which another character must follow, and returns their end. A number
 * above `most` reads as that. */
static inline const char *read_whole_number(const char *at, int64_t most, int64_t *value) {
    int64_t sum = 0;
    for (; is_digit(*at); at++) {
        sum = sum * 10 + (*at - '0');
        if (sum > most)
            sum = most;
    }
    *value = sum;
    return at;
}

#endif
