/* Every row of the solver tables, and the factors, against dense references. */
#include "support/operator_fixture.h"

#include "linalg/entries.h"
#include "solve/eigen/spectrum.h"
#include "solve/linear/factor.h"
#include "solve/linear/linear.h"
#include "solve/linear/preconditioner/preconditioner.h"

enum { COLUMNS = 3, MOST_ROWS = 101 };

/* Gauss-Jordan elimination with row pivoting. Overwrites `a`, turns `y` into A^-1 y, and returns
 * log |det A|. */
static double eliminate(int64_t n, double *a, int64_t columns, double *y) {
    double log_determinant = 0;
    for (int64_t k = 0; k < n; k++) {
        double *pivots = a + k * n;
        int64_t best = k;
        for (int64_t i = k; i < n; i++)
            best = fabs(pivots[i]) > fabs(pivots[best]) ? i : best;
        double pivot = pivots[best];
        pivots[best] = pivots[k];
        log_determinant += log(fabs(pivot));
        for (int64_t j = k + 1; j < n + columns; j++) {
            double *column = j < n ? a + j * n : y + (j - n) * n;
            double multiple = column[best] / pivot;
            column[best] = column[k];
            for (int64_t i = 0; i < n; i++)
                column[i] -= multiple * pivots[i];
            column[k] = multiple;
        }
    }
    return log_determinant;
}

/* Solves [A H; H^T 0] [x; b] = [y; 0]. Each column of the result has x above b. */
static double *plain_saddle_point(struct scene *s, const double *a, int64_t q, const double *y) {
    int64_t n = s->n;
    int64_t m = n + q;
    const double *h = plain_basis(s, q);
    double *bordered = zeros(s, m * m);
    double *answer = zeros(s, m * COLUMNS);
    for (int64_t i = 0; i < n; i++) {
        for (int64_t j = 0; j < n; j++)
            bordered[i + j * m] = a[i + j * n];
        for (int64_t j = 0; j < q; j++)
            bordered[i + (n + j) * m] = bordered[n + j + i * m] = h[i + j * n];
        for (int64_t j = 0; j < COLUMNS; j++)
            answer[i + j * m] = y[i + j * n];
    }
    eliminate(m, bordered, COLUMNS, answer);
    return answer;
}

static void check_constraint(struct scene *s, int64_t q, const double *own) {
    const double *x = all_rows(s, 1, own);
    const double *h = plain_basis(s, q);
    for (int64_t k = 0; k < q; k++, h += s->n) {
        double cosine = plain_dot(s->n, h, x) / sqrt(plain_dot(s->n, h, h) * plain_dot(s->n, x, x));
        expect(s, "H^T x", 1, &cosine, &(double){0}, 1e-10);
    }
}

static void check_system(struct scene *s, const double *scale, const double *shift, int64_t q) {
    const double tolerance = 1e-10;
    const double error = 1e-6;
    const double *y = uniform(s, "targets", s->n * COLUMNS, -1, 2);
    const double *answer = plain_saddle_point(s, plain_scaled(s, s->k, scale, shift), q, y);
    const double *unshifted = plain_scaled(s, s->k, scale, NULL);
    struct linear_system system = {.kernel = s->gram,
                                   .scale = own_rows(s, 1, scale),
                                   .shift = own_rows(s, 1, shift),
                                   .basis_count = q,
                                   .basis = q ? own_rows(s, q, plain_basis(s, q)) : NULL};
    for (int i = 0; i < LINEAR_SOLVER_COUNT + PRECONDITIONER_COUNT; i++) {
        struct linear_settings settings = {.solver = &cg_solver, .tolerance = tolerance};
        if (i < LINEAR_SOLVER_COUNT)
            settings.solver = linear_solvers[i];
        else
            settings.preconditioner = preconditioners[i - LINEAR_SOLVER_COUNT];
        struct linear_solution solution;

        snprintf(s->label, sizeof s->label, "%s (%d), scale %d, shift %d, basis %d",
                 settings.solver->name, i, scale != NULL, shift != NULL, (int)q);
        if (!linear_solution_create(&s->pool, s->layout.count, q, COLUMNS, &solution) ||
            !linear_solve(&system, &settings, COLUMNS, own_rows(s, COLUMNS, y), &solution))
            fail_msg("%s, %d rows: %s", s->label, (int)s->n, s->ctx->message);
        assert_ptr_equal(solution.effort.solver, settings.solver);
        assert_ptr_equal(linear_solver_named(settings.solver->name), settings.solver);
        for (int64_t j = 0; j < COLUMNS; j++) {
            const double *x = answer + j * (s->n + q);
            double energy = plain_dot(s->n, x, plain_product(s, unshifted, 1, x));
            expect_rows(s, "x", 1, solution.x + j * s->layout.count, x, error);
            expect(s, "b", q, solution.b + j * q, x + s->n, error);
            expect(s, "energy", 1, solution.energies + j, &energy, error);
            expect(s, "residual", 1, solution.residuals + j, &(double){0}, tolerance);
            check_constraint(s, q, solution.x + j * s->layout.count);
        }
        operator_forget(s->gram);
    }
}

static void check_systems(struct scene *s) {
    for (int64_t q = 0; q <= 2; q++) {
        check_system(s, NULL, s->shift, q);
        check_system(s, s->scale, s->shift, q);
        if (s->n < MOST_ROWS) { /* beyond that, K alone is too ill-conditioned to compare x */
            check_system(s, NULL, NULL, q);
            check_system(s, s->scale, NULL, q);
        }
    }
}

static void linear_solvers_match_elimination(void **state) {
    on_every_grid(*state, MOST_ROWS, check_systems);
}

static double damage(const void *state, int64_t row, int64_t column, double value) {
    const struct scene *s = state;
    return row == s->n - 1 && column == s->n / 2 ? value + 1e-3 : value;
}

static void check_factors(struct scene *s) {
    int64_t n = s->n;
    struct linear_system system = {
        .kernel = s->gram, .scale = own_rows(s, 1, s->scale), .shift = own_rows(s, 1, s->shift)};
    double *inverse = plain_scaled(s, zeros(s, n * n), NULL, plain_basis(s, 1));
    double log_determinant = eliminate(n, plain_scaled(s, s->k, s->scale, s->shift), n, inverse);
    const double *y = uniform(s, "targets", n * COLUMNS, -1, 2);
    const double *x = plain_product(s, inverse, COLUMNS, y);
    double *at_once = own_rows(s, COLUMNS, y);
    double *in_turn = own_rows(s, COLUMNS, y);
    double *diagonal = unwritten(s, s->layout.count);
    double value = NAN;
    struct factor factor;

    snprintf(s->label, sizeof s->label, "dense factor");
    assert_succeeds(s->ctx, factor_create(&dense_factor, &system, NULL, 1, &factor) &&
                                factor.definite && factor_verify(&factor, &system));
    assert_succeeds(s->ctx, dense_factor.solve(&factor, "NT", COLUMNS, at_once) &&
                                dense_factor.solve(&factor, "N", COLUMNS, in_turn) &&
                                dense_factor.solve(&factor, "T", COLUMNS, in_turn) &&
                                dense_factor.log_determinant(&factor, &value) &&
                                dense_factor.inverse_diagonal(&factor, diagonal));
    expect_rows(s, "solve", COLUMNS, at_once, x, 1e-10);
    expect_rows(s, "half solves", COLUMNS, in_turn, x, 1e-10);
    expect(s, "log determinant", 1, &value, &log_determinant, 1e-10);
    expect_rows(s, "inverse diagonal", 1, diagonal, plain_diagonal(s, inverse), 1e-10);
    factor_release(&factor);

    assert_succeeds(s->ctx, factor_create(&dense_factor, &system, NULL, 1, &factor));
    matrix_map(factor.lower, STORE_LOWER, damage, s);
    assert_fails(s->ctx, factor_verify(&factor, &system), MERCER_ERROR_NUMERICAL,
                 "fails its check");
    factor_release(&factor);

    /* This one is of an unstated multiple of the matrix. */
    snprintf(s->label, sizeof s->label, "single factor");
    double *rough = own_rows(s, COLUMNS, y);
    assert_succeeds(s->ctx, factor_create(&single_factor, &system, NULL, 1, &factor) &&
                                factor.definite &&
                                single_factor.solve(&factor, "NT", COLUMNS, rough));
    rough = all_rows(s, COLUMNS, rough);
    double multiple = plain_dot(n * COLUMNS, rough, x) / plain_dot(n * COLUMNS, x, x);
    assert_true(multiple > 0);
    for (int64_t i = 0; i < n * COLUMNS; i++)
        rough[i] /= multiple;
    expect(s, "solve", n * COLUMNS, rough, x, 1e-3);
    factor_release(&factor);
}

static void factors_match_elimination(void **state) {
    on_every_grid(*state, MOST_ROWS, check_factors);
}

static void rotate(int64_t n, double *x, double *y, int64_t stride, double cosine, double sine) {
    for (int64_t i = 0; i < n * stride; i += stride) {
        double old = x[i];
        x[i] = cosine * old - sine * y[i];
        y[i] = sine * old + cosine * y[i];
    }
}

/* By Jacobi's method, in descending order. */
static double *plain_eigenvalues(struct scene *s, const double *matrix) {
    int64_t n = s->n;
    double *a = copied(s, n * n, matrix);
    for (bool moved = true; moved;) {
        moved = false;
        for (int64_t p = 0; p < n; p++)
            for (int64_t q = p + 1; q < n; q++) {
                if (!(fabs(a[p + q * n]) > 1e-12))
                    continue;
                double angle = atan(2 * a[p + q * n] / (a[q + q * n] - a[p + p * n])) / 2;
                rotate(n, a + p * n, a + q * n, 1, cos(angle), sin(angle));
                rotate(n, a + p, a + q, n, cos(angle), sin(angle));
                moved = true;
            }
    }
    double *values = plain_diagonal(s, a);
    for (int64_t i = 1; i < n; i++)
        for (int64_t j = i; j > 0; j--) {
            if (values[j] <= values[j - 1])
                break;
            double larger = values[j];
            values[j] = values[j - 1];
            values[j - 1] = larger;
        }
    return values;
}

static void check_vectors(struct scene *s, const double *a, const struct spectrum *found) {
    int64_t n = s->n;
    const double *vectors = all_rows(s, found->count, found->vectors);
    for (int64_t j = 0; j < found->count; j++) {
        const double *v = vectors + j * n;
        double *multiple = zeros(s, n);
        double largest = 0;
        for (int64_t i = 0; i < n; i++) {
            multiple[i] = found->values[j] * v[i];
            largest = fabs(v[i]) > fabs(largest) ? v[i] : largest;
        }
        assert_true(largest > 0);
        expect(s, "A v", n, plain_product(s, a, 1, v), multiple, 1e-8);
        for (int64_t k = 0; k <= j; k++)
            assert_close(plain_dot(n, v, vectors + k * n), j == k, WORST_ORTHOGONALITY);
    }
}

static void check_spectrum(struct scene *s, const char *name, struct linear_operator *op,
                           const double *a) {
    const double *values = plain_eigenvalues(s, a);
    int64_t count = min64(s->n / 2, 4);
    for (const struct eigen_solver *const *solver = eigen_solvers; *solver; solver++) {
        struct spectrum_settings settings = {.solver = *solver, .tolerance = 1e-10};
        struct spectrum found;
        snprintf(s->label, sizeof s->label, "%s, %s", (*solver)->name, name);
        bool ok = spectrum_find(&s->pool, op, &settings, count, &found);
        if (strcmp((*solver)->name, "lobpcg") == 0) { /* it takes sparse graphs alone */
            assert_false(ok);
            assert_int_equal(s->ctx->status, MERCER_ERROR_USAGE);
            clear_error(s->ctx);
            continue;
        }
        if (!ok)
            fail_msg("%s, %d rows: %s", s->label, (int)s->n, s->ctx->message);
        assert_ptr_equal(found.solver, *solver);
        assert_true(found.converged);
        assert_int_equal(found.count, count);
        assert_in_range(found.known, (*solver)->complete ? s->n : count, s->n);
        expect(s, "values", found.known, found.values, values, 1e-9);
        expect(s, "norm", 1, &found.norm, values, 1e-9);
        assert_true(found.lowest >= values[s->n - 1] - 1e-9);
        check_vectors(s, a, &found);
        operator_forget(op);
    }
}

static void check_spectra(struct scene *s) {
    struct basis ones;
    check_spectrum(s, "gram", s->gram, s->k);
    assert_succeeds(s->ctx, basis_create(&s->pool, s->layout.count, 1, NULL, &ones));
    struct linear_operator *centred =
        operator_projected(&s->pool, s->gram, &ones, 0, zeros(s, s->layout.count));
    assert_succeeds(s->ctx, centred);
    check_spectrum(s, "centred", centred, plain_projected(s, s->k, 1, 0));
}

static void eigensolvers_match_jacobi(void **state) {
    on_every_grid(*state, MOST_ROWS, check_spectra);
}

static void every_reason_has_words(void **state) {
    context *ctx = *state;
    memory_set_budget(ctx, 0);
    advise_for(ctx, NULL);
    for (enum reason_code code = 0; code < REASON_COUNT; code++) {
        char text[MESSAGE_SIZE] = "";
        ctx->adviser.explain(ctx, &BECAUSE(code, .solver = "some", .bytes = 1e15), text);
        if (!*text || strstr(text, "(null)"))
            fail_msg("reason %d lacks words: '%s'", (int)code, text);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(linear_solvers_match_elimination),
                                       cmocka_unit_test(factors_match_elimination),
                                       cmocka_unit_test(eigensolvers_match_jacobi),
                                       cmocka_unit_test(every_reason_has_words)};
    return RUN_WITH_CONTEXT(tests);
}
