/* K on the GPU: against a dense matrix through every wrapper, and against the CPU for every family.
 */
#include "operator/checks.h"

#include "device/card.h"
#include "operator/cross.h"

/* A card so small that blocks of K have 32 or 64 rows. */
static const double SMALL_CARD = 3e6;

static void enter(context *ctx, enum device_wish wish, double bytes) {
    device_leave(ctx);
    assert_succeeds(ctx, device_enter(ctx, wish));
    if (bytes > 0)
        ctx->device->call.rates.bytes = bytes;
}

struct columns_seen {
    context *ctx;
    int64_t rows;
    double *values;
};

static void keep_tile(const struct device_tile *tile, void *state) {
    const struct columns_seen *seen = state;
    device_download(seen->ctx, tile->values, seen->values + tile->row + tile->column * seen->rows,
                    seen->rows);
}

static void check_columns_on_device(struct scene *s, struct subject t) {
    const int64_t columns[] = {s->n - 1, 0, s->n / 2};
    struct columns_seen seen = {s->ctx, s->layout.count, unwritten(s, 3 * s->layout.count)};
    assert_succeeds(s->ctx, operator_sweep_on_device(t.op, 3, columns, keep_tile, &seen));
    for (int64_t j = 0; j < 3; j++)
        expect_rows(s, "column", 1, seen.values + j * seen.rows, t.a + columns[j] * s->n, ROUNDING);
}

static void check_wrappers(struct scene *s) {
    const char *const cases[] = {"", "B", "C", "CBP"};
    for (int64_t c = 0; c < COUNT_OF(cases); c++) {
        snprintf(s->label, sizeof s->label, "wrappers '%s'", cases[c]);
        struct subject t = wrapped(s, cases[c]);
        assert_true(operator_is_on_device(t.op));
        if (c == 1)
            assert_succeeds(s->ctx, operator_store(t.op, SINGLE, 0));
        check_apply(s, t);
        check_columns_on_device(s, t);
        check_triangle(s, t);
        if (t.slopes[0])
            check_contract(s, t);
        operator_forget(t.op);
    }
}

static void wrappers_match_their_matrices(void **state) {
    context *ctx = *state;
    memory_set_budget(ctx, 0);
    advise_for(ctx, NULL);
    enter(ctx, WISH_GPU, SMALL_CARD);
    run_scene(ctx, (struct design){.rows = 3, .block = 4}, check_wrappers);
    run_scene(ctx, (struct design){.rows = 77, .block = 5, .gaps = true}, check_wrappers);
}

/* The ranks must share out the same tiles, whatever else their cards hold. */
static void check_with_a_fuller_rank(struct scene *s) {
    if (s->ctx->rank == 1)
        assert_non_null(device_try(&s->pool, (int64_t)device_room(s->ctx) - 40000));
    check_apply(s, plain(s));
}

static void a_fuller_card_takes_its_part(void **state) {
    context *ctx = *state;
    memory_set_budget(ctx, 0);
    enter(ctx, WISH_GPU, SMALL_CARD);
    run_scene(ctx, (struct design){.rows = 150}, check_with_a_fuller_rank);
}

struct family_case {
    const char *kernel;
    int64_t features, rows;
    bool single;    /* floats must be taken, and show in the product */
    double spacing; /* every second point lies this near the one before; or 0 */
};

/* What both sides compute. */
struct results {
    double *products, *rough, *rectangle, *normal, *gradient;
    int64_t parameters;
};

enum { VECTORS = 3, NEW_ROWS = 41, MOST_PARAMETERS = 128 };

static void compute_rectangles(struct scene *s, const struct points *all, struct results *r) {
    struct points few = *all;
    few.count = NEW_ROWS;
    struct prepared_points *a = prepare_points(&s->pool, &s->kernel, &few);
    struct cross *cross = cross_create_mixed(&s->pool, a, prepare_like(&s->pool, a, all));
    r->rectangle = zeros(s, NEW_ROWS);
    r->normal = zeros(s, padded(NEW_ROWS));
    struct normal_product normal = {.precision = DOUBLE,
                                    .columns = 1,
                                    .weights = uniform(s, "weights", s->n, 0, 0.01),
                                    .added = uniform(s, "added", s->n, -1, 1),
                                    .in = zeros(s, padded(NEW_ROWS)),
                                    .out = r->normal,
                                    .stride = padded(NEW_ROWS)};
    memcpy((double *)normal.in, normal.added, NEW_ROWS * sizeof(double));
    assert_succeeds(s->ctx, cross_multiply(cross, 1, normal.added, r->rectangle) &&
                                cross_normal(cross, &normal));
}

static struct results compute(struct scene *s, const struct points *all, bool on_device) {
    double *parameters[MOST_PARAMETERS];
    struct results r = {.products = unwritten(s, VECTORS * s->layout.count),
                        .rough = unwritten(s, s->layout.count),
                        .gradient = unwritten(s, MOST_PARAMETERS),
                        .parameters = kernel_tunables(&s->kernel, parameters)};
    const double *in = own_rows(s, VECTORS, uniform(s, "vectors", VECTORS * s->n, -1, 1));
    struct linear_operator *op = gram_create(&s->grid, &s->kernel, &s->layout, &s->own);
    assert_succeeds(s->ctx, op && operator_apply(op, CHECKING, VECTORS, in, r.products) &&
                                operator_store(op, SINGLE, 0));
    assert_int_equal(operator_is_on_device(op), on_device);
    for (int pass = 0; pass < 2; pass++) /* the second reads any blocks that the first stored */
        assert_succeeds(s->ctx, operator_apply(op, AS_STORED, 1, in, r.rough));
    operator_forget(op);
    struct pool pool = {.ctx = s->ctx};
    struct matrix *weights = operator_matrix(&pool, op, DOUBLE, STORE_LOWER);
    assert_succeeds(s->ctx, weights);
    matrix_map(weights, STORE_LOWER, weight, NULL);
    if (s->n < 200)
        assert_succeeds(s->ctx,
                        operator_contract(op, weights, r.parameters, parameters, r.gradient));
    pool_release(&pool);
    gram_release(&op);
    compute_rectangles(s, all, &r);
    return r;
}

static void compare(struct scene *s, const struct family_case *own, struct results gpu,
                    struct results cpu) {
    int64_t count = s->layout.count;
    expect(s, "products", VECTORS * count, gpu.products, cpu.products, ROUNDING);
    expect(s, "as stored", count, gpu.rough, cpu.products,
           own->single ? SINGLE_ROUNDING : ROUNDING);
    double difference = 0;
    for (int64_t i = 0; i < count; i++)
        difference = fmax(difference, fabs(gpu.rough[i] - cpu.products[i]));
    assert_int_equal(largest_across(s->ctx, difference) > 1e-9, own->single);
    expect(s, "rectangle", NEW_ROWS, gpu.rectangle, cpu.rectangle, ROUNDING);
    expect(s, "normal", NEW_ROWS, gpu.normal, cpu.normal, ROUNDING);
    if (s->n < 200)
        expect(s, "gradient", cpu.parameters, gpu.gradient, cpu.gradient, 100 * ROUNDING);
}

static void check_family(context *ctx, const struct family_case *own) {
    int64_t width = own->features;
    struct scene s = {.ctx = ctx, .pool = {.ctx = ctx}, .n = own->rows};
    struct schema schema = {.kind = &dense_points, .feature_count = width};
    snprintf(s.label, sizeof s.label, "%s", own->kernel);
    s.points = uniform(&s, "points", s.n * width, 0, 1);
    for (int64_t at = width; own->spacing > 0 && at < s.n * width; at++)
        if (at / width % 2 == 1)
            s.points[at] = s.points[at - width] + own->spacing * s.points[at];
    assert_succeeds(ctx, layout_even(&s.pool, s.n, &s.layout));
    struct points all = points_of_doubles(s.n, width, s.points);
    s.own = points_of_doubles(s.layout.count, width, s.points + s.layout.first * width);
    enter(ctx, WISH_CPU, 0);
    assert_succeeds(ctx, grid_create(ctx, &s.grid) && kernel_parse(ctx, own->kernel, &s.kernel) &&
                             kernel_bind(&s.kernel, &schema, &s.layout, &s.own));
    struct results cpu = compute(&s, &all, false);
    enter(ctx, WISH_GPU, s.n < 200 ? SMALL_CARD : 0);
    compare(&s, own, compute(&s, &all, true), cpu);
    kernel_release(&s.kernel);
    grid_destroy(&s.grid);
    pool_release(&s.pool);
}

static void families_match_the_cpu(void **state) {
    static const struct family_case cases[] = {
        {"2*rbf(l=[1,2,3]) + matern(nu=2.5,l=2)*laplacian(l=[2,1,3]) + 0.5 + "
         "exponential(l=1)*rq(l=1,"
         "alpha=2) + 3*spherical(l=1)*matern(l=0.5) + periodic(l=[1,2,3],period=fixed(0.7))",
         3, 90, true, 0},
        {"matern(nu=free(0.3),l=2) + matern(nu=free(3.2),l=[1,2],angle=30) + rbf(gamma=2)*linear + "
         "poly(degree=3,gamma=0.5,coef0=2) + sigmoid(gamma=0.3,coef0=1)*cosine + chi2(gamma=2) + "
         "tanimoto*brownian + laplacian(gamma=2)",
         2, 90, false, 1e-10},
        {"2*exponential(l=ard)*tanimoto + laplacian(l=30) + poly(degree=2)", 50, 150, false, 1e-6},
        /* Four tiles of doubles and two of floats; then five and three. */
        {"1.5*rbf(l=0.4)", 3, 1600, true, 0},
        {"1.5*rbf(l=0.4)", 3, 2100, true, 0}};
    context *ctx = *state;
    memory_set_budget(ctx, 0);
    advise_for(ctx, NULL);
    for (int64_t c = 0; c < COUNT_OF(cases); c++)
        check_family(ctx, &cases[c]);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(wrappers_match_their_matrices),
                                       cmocka_unit_test(a_fuller_card_takes_its_part),
                                       cmocka_unit_test(families_match_the_cpu)};
    return RUN_WITH_CONTEXT(tests);
}
