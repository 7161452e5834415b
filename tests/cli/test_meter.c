#include "support/support.h"

#include "cli/meter.h"

struct update {
    const char *phase;
    double fraction, now;
};

static void check_shown(bool terminal, const struct update *updates, const char *expected) {
    char text[1024] = "";
    struct meter meter = {.out = fmemopen(text, sizeof text, "w"), .terminal = terminal};
    for (; updates->phase; updates++)
        meter_update(&meter, updates->phase, updates->fraction, updates->now);
    fclose(meter.out);
    assert_string_equal(text, expected);
}

static void short_phases_show_nothing(void **state) {
    (void)state;
    const struct update updates[] = {{"reading", 0, 100},   {"reading", 0.9, 101.5},
                                     {"solving", 0.9, 103}, {"solving", 0.95, 104},
                                     {"solving", 0, 105.5}, {"solving", 0.5, 107},
                                     {"solving", 1, 108},   {0}};
    check_shown(false, updates, "");
    check_shown(true, updates, "");
}

static void a_log_gets_plain_lines_now_and_then(void **state) {
    (void)state;
    const struct update updates[] = {{"factoring", 0, 0},       {"factoring", 0, 2},
                                     {"factoring", 0.0625, 4},  {"factoring", 0.125, 10},
                                     {"factoring", 0.25, 4000}, {"factoring", 0.26, 4200},
                                     {"factoring", 1, 9000},    {0}};
    check_shown(false, updates,
                "factoring: 0%, 2 s so far\n"
                "factoring: 12%, 1 min 10 s left\n"
                "factoring: 25%, 3 h 20 min left\n");
}

static void a_terminal_gets_one_line_that_is_erased(void **state) {
    (void)state;
    const struct update updates[] = {{"tuning", 0, 0},   {"tuning", 0.25, 3}, {"tuning", 0.3, 3.1},
                                     {"tuning", 0.5, 4}, {"solving", 0, 5},   {0}};
    check_shown(true, updates,
                "\rtuning: 25% of its limit, 3 s so far\033[K"
                "\rtuning: 50% of its limit, 4 s so far\033[K\r\033[K");
}

static void a_resumed_phase_is_timed_from_where_it_resumed(void **state) {
    (void)state;
    const struct update updates[] = {{"factoring", 0.5, 0}, {"factoring", 0.75, 10}, {0}};
    check_shown(false, updates, "factoring: 75%, 10 s left\n");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(short_phases_show_nothing),
        cmocka_unit_test(a_log_gets_plain_lines_now_and_then),
        cmocka_unit_test(a_terminal_gets_one_line_that_is_erased),
        cmocka_unit_test(a_resumed_phase_is_timed_from_where_it_resumed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
