/* Decimal conversion against the C library's. */
#include "core/random.h"
#include "io/text/decimal.h"
#include "support/support.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { TRIALS = 100000 };

static double any_double(uint64_t stream, int64_t index) {
    uint64_t bits = random_bits(stream, index);
    double value = 0;
    memcpy(&value, &bits, sizeof value);
    return index % 2 && isfinite(value) ? value : random_normal(stream, index);
}

static void check_reading(const char *text) {
    double value = NAN, expected = strtod(text, NULL);
    if (!decimal_read(text, text + strlen(text), '.', &value) || value != expected ||
        signbit(value) != signbit(expected))
        fail_msg("%s was read as %a, not %a", text, value, expected);
}

static const char *written(double value) {
    static char text[DECIMAL_SIZE + 1];
    *decimal_write(value, text) = '\0';
    return text;
}

static void reads_hard_cases(void **state) {
    (void)state;
    char cases[] = "0 -0 -0.0e5 0e999999999999 1e23 8.5e22 9007199254740993 9007199254740995 "
                   "9007199254740993.0000000000000000000001 2.2250738585072011e-308 "
                   "2.2250738585072014e-308 4.9e-324 2.4703282292062327e-324 1e-400 1e400 "
                   "1.7976931348623157e308 1.7976931348623159e308 18446744073709551616 .5 5. +7 "
                   "0.000000000000000000000000000012345678901234567 9999999999999999999 "
                   "1.99999999999999999 1e-99999999999999999999999";
    for (char *text = strtok(cases, " "); text; text = strtok(NULL, " "))
        check_reading(text);
    char distant[2000];
    snprintf(distant, sizeof distant, "9007199254740993.%01500d", 1);
    check_reading(distant);
}

static void reads_any_count_of_digits(void **state) {
    (void)state;
    for (int64_t i = 0; i < TRIALS; i++) {
        char text[64];
        snprintf(text, sizeof text, "%.*g", (int)(i % 23) + 1, any_double(1, i));
        check_reading(text);
    }
}

static void reads_what_lies_near_a_tie(void **state) {
    (void)state;
    for (int64_t i = 0; i < TRIALS; i++) {
        char text[64];
        double low = any_double(2, i);
        snprintf(text, sizeof text, "%.18Le", ((long double)low + nextafter(low, 0)) / 2);
        check_reading(text);
        unsigned long long tie = (random_bits(3, i) >> 10 | 1ULL << 53 | 1) << i % 10;
        snprintf(text, sizeof text, "%llu.0", tie);
        check_reading(text);
    }
}

static void knows_other_notations(void **state) {
    (void)state;
    const char *fortran = "-1.25D-3", *german = "12,5";
    double value = 0;
    assert_true(decimal_read(fortran, fortran + 8, '.', &value) && value == -1.25e-3);
    assert_true(decimal_read(german, german + 4, ',', &value) && value == 12.5);
    static const char *const wrong[] = {"",    "-",     ".",   "e5",  "1e",  "1e+",   "0x10",
                                        "1,5", "1.2.3", "--1", "1 2", "nan", "1e5.5", "1_000"};
    for (int64_t i = 0; i < COUNT_OF(wrong); i++)
        assert_false(decimal_read(wrong[i], wrong[i] + strlen(wrong[i]), '.', &value));
}

static void writes_what_reads_back(void **state) {
    (void)state;
    for (int64_t i = 0; i < TRIALS; i++) {
        double value = i <= 2097 ? ldexp(1, (int)i - 1074) : any_double(4, i);
        if (strtod(written(value), NULL) != value)
            fail_msg("%a was written as %s", value, written(value));
    }
    assert_true(strtod(written(-DBL_MAX), NULL) == -DBL_MAX);
}

static void writes_short_numbers_short(void **state) {
    (void)state;
    char cases[] = "0 -0 1 -2.5 0.1 100 0.0001 1e-05 1.5e-300 123456.789 1e+22 9007199254740991 "
                   "0.30000000000000004 0.3333333333333333 nan inf -inf";
    for (char *text = strtok(cases, " "); text; text = strtok(NULL, " "))
        assert_string_equal(written(strtod(text, NULL)), text);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_hard_cases),           cmocka_unit_test(reads_any_count_of_digits),
        cmocka_unit_test(reads_what_lies_near_a_tie), cmocka_unit_test(knows_other_notations),
        cmocka_unit_test(writes_what_reads_back),     cmocka_unit_test(writes_short_numbers_short)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
