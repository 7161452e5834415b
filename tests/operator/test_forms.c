/* A form that offers nothing but products, for `linear` summands. Its sum with the tiles, and its
 * fallback on them, pass the same checks against a dense matrix as the tiles alone. */
#include "checks.h"

#include "operator/cost.h"
#include "operator/forms.h"

static int products, preparations; /* the calls on the form so far */

static bool serves(const struct kernel *kernel, const struct summand *summand,
                   const struct point_kind *kind) {
    const struct node *bare = summand->bare;
    return kind->coordinates && bare && bare->kind == NODE_TERM &&
           strcmp(kernel->terms[bare->term].family->name, "linear") == 0;
}

static struct form_cost cheap(const struct kernel *kernel, const struct matrix_shape *shape) {
    (void)kernel;
    double points = (double)(shape->rows + shape->columns);
    return (struct form_cost){.product = points, .further = points};
}

static struct form_cost dear(const struct kernel *kernel, const struct matrix_shape *shape) {
    (void)kernel, (void)shape;
    return (struct form_cost){.product = 1e30};
}

struct features {
    context *ctx;
    struct points points;
    double amplitude;
};

static void *prepare(struct pool *pool, const struct kernel *kernel, const struct points *points,
                     const struct point_kind *partner) {
    (void)partner;
    int64_t count = 0;
    const struct summand *summands = kernel_summands(pool, kernel, &count);
    struct features *x = NEW(pool, 1, struct features);
    *x = (struct features){.ctx = pool->ctx, .points = *points};
    for (int64_t s = 0; s < count; s++)
        x->amplitude += summand_amplitude(&summands[s]);
    assert_int_equal(kernel->term_count, count);
    preparations++;
    return x;
}

/* out += A (B^T in), with B^T in summed over the ranks or not. */
static void add_product(const struct features *a, const struct features *b, bool across,
                        int64_t columns, const double *in, double *out) {
    for (int64_t c = 0; c < columns; c++)
        for (int64_t f = 0; f < FEATURES; f++) {
            double sum = 0;
            for (int64_t j = 0; j < b->points.count; j++)
                sum += point_value(&b->points, j, f) * in[j + c * b->points.count];
            if (across)
                sum = total_across(a->ctx, sum);
            for (int64_t i = 0; i < a->points.count; i++)
                out[i + c * a->points.count] += a->amplitude * point_value(&a->points, i, f) * sum;
        }
    products++;
}

static bool multiply(const struct operands *k, int64_t columns, const double *in, double *out) {
    add_product(k->a, k->b, false, columns, in, out);
    return true;
}

static bool apply(void *state, enum accuracy accuracy, int64_t columns, const double *in,
                  double *out) {
    (void)accuracy;
    const struct features *x = state;
    memset(out, 0, (size_t)(x->points.count * columns) * sizeof *out);
    add_product(x, x, true, columns, in, out);
    return true;
}

static struct linear_operator *square(const struct linear_operator *frame) {
    static const struct operator_type type = {.apply = apply};
    return operator_implement(
        frame, &type, prepare(frame->pool, frame->kernel, frame->points, frame->points->kind));
}

static const struct form cheap_form = {
    .serves = serves, .cost = cheap, .square = square, .prepare = prepare, .multiply = multiply};
static const struct form dear_form = {
    .serves = serves, .cost = dear, .square = square, .prepare = prepare, .multiply = multiply};
static const struct form *const cheap_table[] = {&cheap_form, &tile_form};
static const struct form *const dear_table[] = {&dear_form, &tile_form};

/* So much of the scene's kernel, of x.z and of 1. */
struct mixture {
    const char *text;
    double scene, linear, constant;
};

static const double *plain_mixture(struct scene *s, const struct mixture *mixture) {
    double *k = zeros(s, s->n * s->n);
    for (int64_t j = 0; j < s->n; j++)
        for (int64_t i = 0; i < s->n; i++) {
            double dot = plain_dot(FEATURES, s->points + i * FEATURES, s->points + j * FEATURES);
            k[i + j * s->n] =
                mixture->scene * s->k[i + j * s->n] + mixture->linear * dot + mixture->constant;
        }
    return k;
}

static void check_square(struct scene *s, const struct mixture *mixture, const double *k) {
    struct subject t = plain(s);
    t.op = gram_create_from(cheap_table, &s->grid, &s->kernel, &s->layout, &s->own);
    t.a = k;
    assert_succeeds(s->ctx, t.op);
    struct operator_traits traits = operator_traits(t.op);
    struct operator_traits tiles = gram_traits_from(dear_table, &s->kernel, &dense_points, s->n);
    bool has_tiles = mixture->scene > 0 || mixture->constant > 0;
    assert_int_equal(traits.product.has_tiles, has_tiles);
    assert_true(product_cost(&traits, DOUBLE, 0).product < product_cost(&tiles, DOUBLE, 0).product);
    assert_int_equal(product_estimate(&traits, s->grid.place, DOUBLE, 1e9, 1, 1).bytes > 0,
                     has_tiles);

    products = 0;
    check_apply(s, t);
    assert_true(products > 0);
    assert_succeeds(s->ctx, operator_store(t.op, SINGLE, INFINITY));
    assert_int_equal(operator_stored(t.op).share > 0, has_tiles);
    check_apply(s, t);
    check_listed(s, t);
    check_triangle(s, t);
    check_sums(s, t);
    if (mixture->scene > 0)
        check_contract(s, t);
    gram_release(&t.op);

    products = 0;
    t.op = gram_create_from(dear_table, &s->grid, &s->kernel, &s->layout, &s->own);
    assert_succeeds(s->ctx, t.op);
    check_apply(s, t);
    assert_int_equal(products, 0);
    gram_release(&t.op);
}

/* Between all the points and the first half of them. */
static void check_cross(struct scene *s, const struct form *const *table, const double *k) {
    int64_t n = s->n;
    int64_t half = (n + 1) / 2;
    struct points all = points_of_doubles(n, FEATURES, s->points);
    struct points some = points_slice(&all, 0, half);
    struct prepared_points *a = prepare_points_from(table, &s->pool, &s->kernel, &all);
    struct prepared_points *b = prepare_like(&s->pool, a, &some);
    products = 0;
    preparations = 0;
    assert_succeeds(s->ctx, cross_create(&s->pool, b, a));
    const struct cross *cross = cross_create_mixed(&s->pool, a, b);
    assert_int_equal(preparations, table == cheap_table ? 2 : 0);

    double *steps = uniform(s, "steps", n, -1, 1);
    for (int64_t j = half; j < n; j++)
        steps[j] = 0;
    const double *product = plain_product(s, k, 1, steps);
    double *out = zeros(s, n);
    assert_succeeds(s->ctx, cross_multiply(cross, 1, steps, out));
    expect(s, "product", n, out, product, ROUNDING);
    assert_int_equal(products, table == cheap_table);
    out = zeros(s, n);
    assert_succeeds(s->ctx, cross_update(a, &all, steps, out));
    expect(s, "update", n, out, product, ROUNDING);

    out = unwritten(s, n * half);
    assert_succeeds(s->ctx, cross_fill(cross, out, n));
    expect(s, "entries", n * half, out, k, ROUNDING);
    assert_succeeds(s->ctx, cross_columns(a, &all, 1, &(int64_t){n - 1}, out, n));
    expect(s, "column", n, out, k + (n - 1) * n, ROUNDING);
    assert_succeeds(s->ctx, cross_diagonal(a, NULL, out));
    expect(s, "diagonal", n, out, plain_diagonal(s, k), ROUNDING);

    struct normal_product normal = {.precision = DOUBLE,
                                    .columns = 1,
                                    .weights = s->scale,
                                    .added = s->shift,
                                    .in = steps,
                                    .out = zeros(s, n),
                                    .stride = n};
    double *middle = zeros(s, n);
    for (int64_t j = 0; j < half; j++)
        middle[j] = s->scale[j] * (product[j] + s->shift[j]);
    assert_succeeds(s->ctx, cross_normal(cross, &normal));
    expect(s, "normal product", n, normal.out, plain_product(s, k, 1, middle), ROUNDING);
}

/* The last summand alone, of a kernel that has other terms. */
static void check_view(struct scene *s) {
    struct kernel view = kernel_view(&s->kernel, s->kernel.root->right);
    struct subject t = {.op = gram_create_from(cheap_table, &s->grid, &view, &s->layout, &s->own),
                        .a = plain_mixture(s, &(struct mixture){.linear = 1})};
    assert_succeeds(s->ctx, t.op);
    check_apply(s, t);
    check_sums(s, t);
    gram_release(&t.op);
}

static void check_mixtures(struct scene *s) {
    static const struct mixture mixtures[] = {
        {"0.5*linear + linear", 0, 1.5, 0},
        {"2*(linear + 0.25)", 0, 2, 0.5},
        {"fixed(0.5)*linear + 1.5*rbf(l=0.4) + linear", 1, 1.5, 0}};
    struct schema schema = {.kind = &dense_points, .feature_count = FEATURES};
    gram_release(&s->gram);
    for (int64_t m = 0; m < COUNT_OF(mixtures); m++) {
        snprintf(s->label, sizeof s->label, "%s", mixtures[m].text);
        kernel_release(&s->kernel);
        assert_succeeds(s->ctx, kernel_parse(s->ctx, mixtures[m].text, &s->kernel) &&
                                    kernel_bind(&s->kernel, &schema, &s->layout, &s->own));
        const double *k = plain_mixture(s, &mixtures[m]);
        check_square(s, &mixtures[m], k);
        check_cross(s, cheap_table, k);
        check_cross(s, dear_table, k);
    }
    check_view(s);
}

static void forms_match_their_matrices(void **state) {
    on_every_grid(*state, TILE + 45, check_mixtures);
}

static void a_product_alone_refuses_its_entries(void **state) {
    context *ctx = *state;
    struct pool pool = {.ctx = ctx};
    struct layout layout;
    double entry = 0;
    assert_succeeds(ctx, layout_even(&pool, 1, &layout));
    struct linear_operator *op = operator_from_product(&pool, &layout, apply, NULL);
    assert_succeeds(ctx, op && operator_store(op, DOUBLE, INFINITY));
    assert_close(operator_stored(op).bytes, 0, 0);
    assert_false(operator_diagonal(op, &entry));
    assert_non_null(strstr(ctx->message, "does not offer"));
    assert_false(operator_columns(op, 1, &(int64_t){0}, &entry));
    assert_false(operator_block(op, 1, &(int64_t){0}, &entry));
    assert_false(operator_sweep(op, NULL, add_tile, NULL));
    assert_false(operator_squares(op, 1, &entry));
    assert_false(operator_contract(op, NULL, 0, NULL, &entry));
    assert_null(operator_matrix(&pool, op, DOUBLE, STORE_LOWER));
    pool_release(&pool);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(forms_match_their_matrices),
                                       cmocka_unit_test(a_product_alone_refuses_its_entries)};
    return RUN_WITH_CONTEXT(tests);
}
