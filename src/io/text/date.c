#include "io/text/date.h"

#include "io/text/decimal.h"

#include <strings.h>
#include <time.h>

enum { MINUTE = 60, HOUR = 60 * MINUTE, DAY = 24 * HOUR };

struct scan {
    const char *at, *end;
    bool separated; /* 2024-01-31T12:30 rather than 20240131T1230 */
};

static bool take(struct scan *scan, char c) {
    bool found = scan->at < scan->end && *scan->at == c;
    if (found)
        scan->at++;
    return found;
}

static bool at_digit(const struct scan *scan) {
    return scan->at < scan->end && is_digit(*scan->at);
}

static bool take_digits(struct scan *scan, int count, int most, int *value) {
    *value = 0;
    for (int i = 0; i < count; i++) {
        if (!at_digit(scan))
            return false;
        *value = 10 * *value + (*scan->at - '0');
        scan->at++;
    }
    return *value <= most;
}

/* Without its hyphens, a date needs a time to tell it from a number. */
static bool take_date(struct scan *scan, double *seconds) {
    int year = 0, month = 0, day = 1;
    if (!take_digits(scan, 4, 9999, &year))
        return false;
    scan->separated = take(scan, '-');
    if (!take_digits(scan, 2, 12, &month))
        return false;
    if (scan->at < scan->end) {
        bool hyphen = take(scan, '-');
        if (hyphen != scan->separated || !take_digits(scan, 2, 31, &day))
            return false;
    }
    struct tm date = {.tm_year = year - 1900, .tm_mon = month - 1, .tm_mday = day};
    *seconds = (double)timegm(&date);
    /* timegm() moves a day that does not exist into another month. */
    return date.tm_mon == month - 1 && (scan->separated || scan->at < scan->end);
}

static bool take_fraction(struct scan *scan, double *fraction) {
    if (!take(scan, '.') && !take(scan, ','))
        return true;
    double digits = 0, scale = 1;
    for (; at_digit(scan); scan->at++)
        if (scale < 1e15) {
            digits = 10 * digits + (*scan->at - '0');
            scale *= 10;
        }
    *fraction = digits / scale;
    return scale > 1;
}

static bool has_next_part(struct scan *scan) {
    return scan->separated ? take(scan, ':') : at_digit(scan);
}

/* 24:00 ends a day, and second 60 is a leap second. */
static bool take_time(struct scan *scan, double *seconds) {
    int hour = 0, minute = 0, second = 0;
    double fraction = 0;
    if (!take_digits(scan, 2, 24, &hour))
        return false;
    if (has_next_part(scan)) {
        if (!take_digits(scan, 2, 59, &minute))
            return false;
        if (has_next_part(scan) &&
            !(take_digits(scan, 2, 60, &second) && take_fraction(scan, &fraction)))
            return false;
    }
    *seconds = hour * HOUR + minute * MINUTE + second + fraction;
    return hour < 24 || *seconds == DAY;
}

static bool take_zone(struct scan *scan, int *ahead) {
    if (scan->at == scan->end || take(scan, 'Z') || take(scan, 'z'))
        return true;
    int hours = 0, minutes = 0;
    bool behind = take(scan, '-');
    if (!behind && !take(scan, '+'))
        return false;
    if (!take_digits(scan, 2, 23, &hours))
        return false;
    bool has_minutes = take(scan, ':') || at_digit(scan);
    if (has_minutes && !take_digits(scan, 2, 59, &minutes))
        return false;
    int offset = hours * HOUR + minutes * MINUTE;
    *ahead = behind ? -offset : offset;
    return true;
}

bool date_read(const char *text, const char *end, double *days) {
    struct scan scan = {.at = text, .end = end};
    double midnight = 0, seconds = 0;
    int ahead = 0;
    if (!take_date(&scan, &midnight))
        return false;
    bool timed = take(&scan, 'T') || take(&scan, 't') || (scan.separated && take(&scan, ' '));
    if (timed && !(take_time(&scan, &seconds) && take_zone(&scan, &ahead)))
        return false;
    if (scan.at < end)
        return false;
    *days = (midnight - ahead + seconds) / DAY;
    return true;
}

static bool is_letter(char c) {
    return (c | ' ') >= 'a' && (c | ' ') <= 'z';
}

static bool is_month(const char *word, size_t length) {
    static const char *const months[] = {"january",   "february", "march",    "april",
                                         "may",       "june",     "july",     "august",
                                         "september", "october",  "november", "december"};
    if (length < 3)
        return false;
    for (size_t i = 0; i < sizeof months / sizeof *months; i++)
        if (strncasecmp(word, months[i], length) == 0)
            return true;
    return false;
}

bool date_names_month(const char *text, const char *end) {
    int digits = 0, months = 0;
    for (const char *at = text; at < end;) {
        const char *word = at;
        while (at < end && is_letter(*at))
            at++;
        if (at > word) {
            months += is_month(word, (size_t)(at - word));
        } else {
            digits += is_digit(*at);
            at++;
        }
    }
    return months == 1 && digits >= 2;
}
