/* A decimal is d * 10^q for a whole d. If d < 2^53 and |q| <= 22, both factors are doubles, and one
 * product or quotient rounds correctly (Clinger). Otherwise d is multiplied by 10^q in 128 bits and
 * rounded to 53, unless the product's error could carry it across a tie. Writing scales a double to
 * 18 digits with the same product. */
#include "io/text/decimal.h"

#include "core/text/text.h"

#include <float.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

__extension__ typedef unsigned __int128 uint128;

enum { LARGEST_POWER = 330, MOST_DIGITS = 19, DECISIVE_DIGITS = 800 };

/* Each step to a power of ten loses under 16 units of its last bit. */
enum { MOST_ERROR = 32 * LARGEST_POWER };

/* A number as bits * 2^exponent, with the bits rounded down. */
struct wide {
    uint128 bits;
    int exponent;
};

static struct wide powers_of_ten[2 * LARGEST_POWER + 1];

static struct wide normalized(uint128 bits, int exponent) {
    int shift = __builtin_clzll((uint64_t)(bits >> 64));
    return (struct wide){.bits = bits << shift, .exponent = exponent - shift};
}

static void fill_powers(void) {
    struct wide *ten = powers_of_ten + LARGEST_POWER;
    ten[0] = (struct wide){.bits = (uint128)1 << 127, .exponent = -127};
    for (int q = 0; q < LARGEST_POWER; q++) {
        ten[q + 1] = normalized(ten[q].bits / 8 * 5, ten[q].exponent + 4);
        ten[-q - 1] = normalized(ten[-q].bits / 5, ten[-q].exponent - 1);
    }
}

/* digits * 10^power for digits > 0, with the top bit set; too small by under MOST_ERROR units. */
static struct wide scale(uint64_t digits, int power) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fill_powers);
    struct wide ten = powers_of_ten[LARGEST_POWER + power];
    int shift = __builtin_clzll(digits);
    uint128 factor = digits << shift;
    uint128 bits = factor * (uint64_t)(ten.bits >> 64) + (factor * (uint64_t)ten.bits >> 64);
    return normalized(bits, ten.exponent + 64 - shift);
}

/* Rounds digits * 10^power, unless it is too near a tie to tell or outside the normal range. */
static bool round_decimal(uint64_t digits, int64_t power, double *value) {
    static const double exact[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                   1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                                   1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};
    if (FLT_EVAL_METHOD == 0 && digits < 1ULL << 53 && llabs(power) < COUNT_OF(exact)) {
        if (power < 0)
            *value = (double)digits / exact[-power];
        else
            *value = (double)digits * exact[power];
        return true;
    }
    if (digits == 0 || llabs(power) > LARGEST_POWER)
        return false;
    struct wide product = scale(digits, (int)power);
    const uint128 half = (uint128)1 << 74;
    uint128 rest = product.bits & (2 * half - 1);
    int biased = product.exponent + 127 + 1023;
    if ((rest <= half && rest + MOST_ERROR >= half) || biased < 1 || biased > 2046)
        return false;
    /* The significand's leading bit, and any carry out of it, add to the exponent. */
    uint64_t bits = ((uint64_t)(biased - 1) << 52) + (uint64_t)(product.bits >> 75) + (rest > half);
    memcpy(value, &bits, sizeof bits);
    return true;
}

/* The digits of [text, end), without the mark, times 10^power. */
static double round_long_decimal(const char *text, const char *end, int64_t power) {
    char plain[DECISIVE_DIGITS + 32];
    int count = 0;
    bool inexact = false;
    for (; text < end; text++) {
        if (!is_digit(*text) || (count == 0 && *text == '0'))
            continue;
        if (count < DECISIVE_DIGITS) {
            plain[count++] = *text;
        } else {
            inexact |= *text != '0';
            power++;
        }
    }
    snprintf(plain + count, sizeof plain - (size_t)count, "%de%lld", inexact, (long long)power - 1);
    return read_number(plain, NULL);
}

static const char *read_digits(const char *at, const char *end, uint64_t *digits) {
    uint64_t sum = *digits;
    while (at < end && is_digit(*at)) {
        sum = sum * 10 + (uint64_t)(*at - '0');
        at++;
    }
    *digits = sum;
    return at;
}

static bool read_exponent(const char *at, const char *end, int64_t *power) {
    if (*at != 'e' && *at != 'E' && *at != 'd' && *at != 'D')
        return false;
    at++;
    bool negative = at < end && *at == '-';
    if (negative || (at < end && *at == '+'))
        at++;
    const char *first = at;
    int64_t exponent = 0;
    while (at < end && is_digit(*at)) {
        exponent = min64(exponent * 10 + (*at - '0'), INT32_MAX);
        at++;
    }
    *power += negative ? -exponent : exponent;
    return at == end && at > first;
}

static int64_t count_leading_zeros(const char *at, const char *end, char mark) {
    int64_t zeros = 0;
    for (; at < end; at++) {
        if (*at == '0')
            zeros++;
        else if (*at != mark)
            break;
    }
    return zeros;
}

bool decimal_read(const char *text, const char *end, char mark, double *value) {
    if (text == end)
        return false;
    bool negative = *text == '-';
    text += negative || *text == '+'; /* no branch, as signs come at random */
    uint64_t digits = 0;
    const char *at = read_digits(text, end, &digits);
    int64_t count = at - text, power = 0;
    if (at < end && *at == mark) {
        const char *fraction = at + 1;
        at = read_digits(fraction, end, &digits);
        int64_t decimals = at - fraction;
        if (mark == ',' && (decimals == 0 || count == 0))
            return false; /* "1," and ",5" are pieces of a list */
        count += decimals;
        power = -decimals;
    }
    if (count == 0 || (at < end && !read_exponent(at, end, &power)))
        return false;
    if (count > MOST_DIGITS)
        count -= count_leading_zeros(text, at, mark);
    double size = 0;
    if (count > MOST_DIGITS || !round_decimal(digits, power, &size))
        size = round_long_decimal(text, at, power);
    *value = negative ? -size : size;
    return true;
}

static char *copy(char *out, const char *text, int count) {
    return mempcpy(out, text, (size_t)count);
}

static char *write_scientific(const char *digits, int count, int exponent, char *out) {
    *out++ = digits[0];
    if (count > 1) {
        *out++ = '.';
        out = copy(out, digits + 1, count - 1);
    }
    *out++ = 'e';
    *out++ = exponent < 0 ? '-' : '+';
    int size = abs(exponent);
    if (size >= 100)
        *out++ = (char)('0' + size / 100);
    *out++ = (char)('0' + size / 10 % 10);
    *out++ = (char)('0' + size % 10);
    return out;
}

/* Writes digits * 10^power in the manner of "%g". */
static char *lay_out(uint64_t digits, int power, char *out) {
    for (; digits % 10 == 0; digits /= 10)
        power++;
    char room[20], *first = room + sizeof room;
    for (; digits > 0; digits /= 10)
        *--first = (char)('0' + digits % 10);
    int count = (int)(room + sizeof room - first);
    int whole = count + power; /* the digits before the point */
    if (whole < -3 || whole > 17)
        return write_scientific(first, count, whole - 1, out);
    if (whole <= 0) {
        out = copy(out, "0.000", 2 - whole);
        return copy(out, first, count);
    }
    if (power >= 0) {
        out = copy(out, first, count);
        return copy(out, "0000000000000000", power);
    }
    out = copy(out, first, whole);
    *out++ = '.';
    return copy(out, first + whole, -power);
}

/* Rounds a positive normal number to 15, 16 and 17 digits, and keeps the first that reads back. */
static char *write_checked(double size, char *out) {
    int exponent = 0;
    uint64_t significand = (uint64_t)(frexp(size, &exponent) * 0x1p53);
    const double log10_of_2 = 0.30102999566398120;
    int power = 17 - (int)floor((exponent - 1) * log10_of_2);
    if (power > LARGEST_POWER)
        return NULL;
    struct wide product = scale(significand, power);
    uint64_t eighteen = (uint64_t)(product.bits >> (53 - exponent - product.exponent));
    if (eighteen >= 1000000000000000000ULL) {
        eighteen /= 10;
        power--;
    }
    const uint64_t rounded[] = {(eighteen + 500) / 1000, (eighteen + 50) / 100,
                                (eighteen + 5) / 10};
    for (int i = 0; i < COUNT_OF(rounded); i++) {
        double back = 0;
        if (round_decimal(rounded[i], 3 - i - power, &back) && back == size)
            return lay_out(rounded[i], 3 - i - power, out);
    }
    return NULL;
}

char *decimal_write(double value, char *out) {
    *out = '-';
    char *after_sign = signbit(value) ? out + 1 : out;
    if (value == 0)
        return copy(after_sign, "0", 1);
    if (isnormal(value)) {
        char *end = write_checked(fabs(value), after_sign);
        if (end)
            return end;
    }
    struct short_text shown = show_number(value);
    return copy(out, shown.text, (int)strlen(shown.text));
}
