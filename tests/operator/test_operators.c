/* Every kind of operator passes the same checks against a dense matrix. */
#include "checks.h"

/* A byte short of all the tiles leaves out the last strip. */
static void store(struct scene *s, struct linear_operator *op, enum precision precision,
                  bool part) {
    assert_succeeds(s->ctx, operator_store(op, precision, INFINITY));
    struct stored_tiles all = operator_stored(op);
    assert_int_equal(all.precision, precision);
    assert_close(all.share, 1, 0);
    if (!part)
        return;
    double room = fmax(all.bytes - 1, 0);
    assert_succeeds(s->ctx, operator_store(op, precision, room));
    struct stored_tiles some = operator_stored(op);
    assert_true(some.bytes <= room);
    if (s->n > TILE && s->grid.place.columns == 1)
        assert_true(any_across(s->ctx, some.share > 0 && some.share < 1));
}

static void check_operators(struct scene *s) {
    static const struct {
        const char *wrappers;
        enum precision stored;
        bool part;
    } cases[] = {{.wrappers = ""},     {"", DOUBLE, false},   {"", DOUBLE, true},
                 {"", SINGLE, false},  {"", SINGLE, true},    {.wrappers = "S"},
                 {.wrappers = "D"},    {.wrappers = "B"},     {.wrappers = "C"},
                 {.wrappers = "P"},    {"BB", DOUBLE, false}, {"BP", SINGLE, false},
                 {"CBP", DOUBLE, true}};
    for (int64_t c = 0; c < COUNT_OF(cases); c++) {
        if (s->n > TILE && !cases[c].stored)
            continue; /* the others take each wrapper across several tiles */
        snprintf(s->label, sizeof s->label, "case %d, wrappers '%s'", (int)c, cases[c].wrappers);
        struct subject t = wrapped(s, cases[c].wrappers);
        if (cases[c].stored)
            store(s, t.op, cases[c].stored, cases[c].part);
        assert_int_equal(operator_traits(t.op).order, s->n);
        check_apply(s, t);
        check_listed(s, t);
        check_triangle(s, t);
        check_sums(s, t);
        if (t.slopes[0])
            check_contract(s, t);
        operator_forget(t.op);
        assert_int_equal(operator_stored(s->gram).precision, 0);
    }
}

static void operators_match_their_matrices(void **state) {
    on_every_grid(*state, TILE + 45, check_operators);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(operators_match_their_matrices)};
    return RUN_WITH_CONTEXT(tests);
}
