#include "core/text/text.h"

#include <ctype.h>
#include <locale.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static locale_t c_locale;

static void create_c_locale(void) {
    c_locale = newlocale(LC_ALL_MASK, "C", (locale_t)0);
}

static locale_t enter_c_locale(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, create_c_locale);
    return uselocale(c_locale);
}

double round_to_six_digits(double value) {
    char text[32];
    if (!isnormal(value))
        return value;
    int exponent = (int)floor(log10(fabs(value))) - 5;
    snprintf(text, sizeof text, "%llde%d", llround(value / pow(10, exponent)), exponent);
    const char *end = NULL;
    return read_number(text, &end);
}

double read_number(const char *text, const char **end) {
    locale_t outer = enter_c_locale();
    char *stop = NULL;
    double value = strtod(text, &stop);
    uselocale(outer);
    if (end)
        *end = stop;
    return value;
}

const char *read_line_after(const char *path, const char *key, char *line, int size) {
    FILE *file = fopen(path, "re");
    bool found = false;
    while (file && !found && fgets(line, size, file))
        found = strncmp(line, key, strlen(key)) == 0;
    if (file)
        fclose(file);
    return found ? line + strlen(key) : "";
}

struct short_text show_number(double value) {
    struct short_text shown = {.text = "nan"};
    if (isnan(value))
        return shown;
    locale_t outer = enter_c_locale();
    for (int digits = 15; digits <= 17; digits++) {
        snprintf(shown.text, sizeof shown.text, "%.*g", digits, value);
        if (digits == 17 || strtod(shown.text, NULL) == value)
            break;
    }
    uselocale(outer);
    return shown;
}

struct short_text show_bytes(double bytes) {
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB"};
    int unit = 0;
    while (bytes >= 999.5 && unit + 1 < COUNT_OF(units)) {
        bytes /= 1024;
        unit++;
    }
    struct short_text shown;
    snprintf(shown.text, sizeof shown.text, "%.3g %s", bytes, units[unit]);
    return shown;
}

enum { LONGEST_WORD = 63 };

static bool same_letter(char a, char b) {
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* Insertions, deletions, substitutions and swaps of neighbours, ignoring case. */
static int64_t edit_distance(const char *a, int64_t a_length, const char *b, int64_t b_length) {
    int64_t cost[LONGEST_WORD + 1][LONGEST_WORD + 1] = {{0}};
    for (int64_t i = 0; i <= a_length; i++)
        for (int64_t j = 0; j <= b_length; j++) {
            if (i == 0 || j == 0) {
                cost[i][j] = i + j;
                continue;
            }
            cost[i][j] = min64(min64(cost[i - 1][j], cost[i][j - 1]) + 1,
                               cost[i - 1][j - 1] + !same_letter(a[i - 1], b[j - 1]));
            if (i > 1 && j > 1 && same_letter(a[i - 1], b[j - 2]) &&
                same_letter(a[i - 2], b[j - 1]))
                cost[i][j] = min64(cost[i][j], cost[i - 2][j - 2] + 1);
        }
    return cost[a_length][b_length];
}

void suggestion_consider(struct suggestion *suggestion, const char *candidate) {
    int64_t length = (int64_t)strlen(suggestion->word);
    int64_t candidate_length = (int64_t)strlen(candidate);
    if (length > LONGEST_WORD || candidate_length > LONGEST_WORD)
        return;
    int64_t distance = edit_distance(suggestion->word, length, candidate, candidate_length);
    bool prefix = length >= 3 && strncasecmp(suggestion->word, candidate, (size_t)length) == 0;
    bool near = prefix || distance <= 1 + length / 4;
    bool shares_a_letter = distance < max64(length, candidate_length);
    bool nearest = !suggestion->best || distance < suggestion->distance;
    if (near && shares_a_letter && nearest) {
        suggestion->best = candidate;
        suggestion->distance = distance;
    }
}

bool list_contains(const char *list, char separator, const char *word) {
    size_t length = strlen(word);
    while (length > 0 && !strchr(word, separator)) {
        if (strncmp(list, word, length) == 0 && (list[length] == separator || !list[length]))
            return true;
        list = strchr(list, separator);
        if (!list)
            break;
        list++;
    }
    return false;
}

bool has_suffix(const char *text, const char *suffix) {
    size_t length = strlen(text), tail = strlen(suffix);
    return length >= tail && strcasecmp(text + length - tail, suffix) == 0;
}

const char **texts_unpack(const char *packed, int64_t count, const char **texts) {
    if (!texts)
        return NULL;
    for (int64_t i = 0; i < count; i++) {
        texts[i] = packed;
        packed += strlen(packed) + 1;
    }
    return texts;
}
