/* Every kind of operator passes the same checks against a dense matrix. */
#include "checks.h"

static struct subject scaled(struct scene *s, struct subject t, const double *scale,
                             const double *shift) {
    t.op = operator_scaled(&s->pool, t.op, own_rows(s, 1, scale), own_rows(s, 1, shift));
    assert_succeeds(s->ctx, t.op);
    t.a = plain_scaled(s, t.a, scale, shift);
    for (int p = 0; p < 2 && t.slopes[p]; p++)
        t.slopes[p] = plain_scaled(s, t.slopes[p], scale, NULL);
    return t;
}

static struct subject projected(struct scene *s, struct subject t, int64_t count, double c) {
    struct basis *basis = NEW(&s->pool, 1, struct basis);
    const double *h = count > 1 ? own_rows(s, count, plain_basis(s, count)) : NULL;
    double *images = unwritten(s, s->layout.count * count);
    assert_succeeds(s->ctx, basis && basis_create(&s->pool, s->layout.count, count, h, basis));
    struct linear_operator *op = operator_projected(&s->pool, t.op, basis, c, images);
    assert_succeeds(s->ctx, op);
    expect_rows(s, "images", count, images,
                plain_product(s, t.a, count, all_rows(s, count, basis->vectors)), ROUNDING);
    return (struct subject){.op = op, .a = plain_projected(s, t.a, count, c)};
}

/* The letters are wrappers from the inside out: S scales, D shifts, B does both, C centres, and P
 * projects off two columns. */
static struct subject wrapped(struct scene *s, const char *letters) {
    struct subject t = plain(s);
    for (const char *at = letters; *at; at++)
        if (*at == 'C')
            t = projected(s, t, 1, 0);
        else if (*at == 'P')
            t = projected(s, t, 2, 0.7);
        else if (*at == 'S')
            t = scaled(s, t, s->scale, NULL);
        else
            t = scaled(s, t, *at == 'B' ? s->scale : NULL, s->shift);
    return t;
}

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
