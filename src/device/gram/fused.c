/* Writes the program of fused.cu for a kernel's expression, and launches it. The program holds the
 * expression's form but none of its numbers, so a search for parameters compiles it once. */
#include "device/arrays.h"
#include "device/gram/product.h"
#include "device/program.h"
#include "kernel/embedding.h"

#include <string.h>

/* A thread's rows take up to ROW_BYTES of registers. A launch has about LAUNCH_BLOCKS blocks, which
 * fills a large card many times over, and yet ends soon on a small one. */
enum { WIDEST = 48, MOST_TERMS = 16, ROW_BYTES = 384, LAUNCH_BLOCKS = 8192 };

static int64_t parameter_count(const struct kernel *kernel, const struct node *node) {
    if (node->kind == NODE_NUMBER)
        return 1;
    if (node->kind == NODE_TERM)
        return TERM_WEIGHTS + term_coordinates(&kernel->terms[node->term]);
    return parameter_count(kernel, node->left) + parameter_count(kernel, node->right);
}

bool device_fuses(const struct kernel *kernel) {
    return device_width(kernel) <= WIDEST && kernel->term_count <= MOST_TERMS &&
           parameter_count(kernel, kernel->root) <= FUSED_PARAMETERS;
}

struct fused_program {
    struct pool pool;
    const struct device_kernel *kernel;
    enum precision precision;
    int64_t count;
    double parameters[FUSED_PARAMETERS]; /* or floats, in their place */
};

/* Returns its place. */
static long long add_parameter(struct fused_program *program, double value) {
    if (program->precision == SINGLE)
        memcpy((char *)program->parameters + program->count * SINGLE, &(float){(float)value},
               SINGLE);
    else
        program->parameters[program->count] = value;
    return program->count++;
}

static const char *write_term(struct fused_program *program, int64_t index) {
    const struct kernel *kernel = program->kernel->kernel;
    const struct term *term = &kernel->terms[index];
    long long at = add_parameter(program, term->profile.scale);
    add_parameter(program, term->profile.offset);
    add_parameter(program, term->profile.power);
    for (int64_t k = 0; k < term_coordinates(term); k++)
        add_parameter(program, term_weight(term, k));
    return pool_format(&program->pool, "TERM(%lld, %d, %d, %lld, %lld, %d, %d, %lld)",
                       (long long)table_index(kernel, index), (int)term->family->metric,
                       (int)term->profile.shape, (long long)program->kernel->firsts[index],
                       (long long)term_coordinates(term), term->weights != NULL,
                       term->family->jaccard, at);
}

/* NULL on failure. */
static const char *write_node(struct fused_program *program, const struct node *node) {
    if (node->kind == NODE_NUMBER)
        return pool_format(&program->pool, "NUMBER(%lld)",
                           add_parameter(program, node->number.value));
    if (node->kind == NODE_TERM)
        return write_term(program, node->term);
    const char *left = write_node(program, node->left);
    const char *right = write_node(program, node->right);
    if (!left || !right)
        return NULL;
    return pool_format(&program->pool, "(%s %c %s)", left, node->kind == NODE_SUM ? '+' : '*',
                       right);
}

static int64_t rows_per_thread(struct device_array points, int64_t vectors) {
    int64_t rows = points.precision == SINGLE ? 8 : 4;
    while (rows > 1 && rows * (points.columns + 2 * vectors) * points.precision > ROW_BYTES)
        rows /= 2;
    return rows;
}

/* The tile columns that this part takes: of a symmetric K, the diagonals up to halfway round. */
static int64_t own_steps(const struct device_product *p, int64_t tile) {
    int64_t tiles = ceil_div(p->b.values.rows, tile);
    int64_t all = p->symmetric ? tiles / 2 + 1 : tiles;
    return ceil_div(all - p->part, p->parts);
}

static void add_vectors(struct fused_program *program, const char *expression,
                        const struct device_product *p, struct device_array in, double unit,
                        struct device_array out) {
    context *ctx = program->pool.ctx;
    struct device_array a = p->a.values;
    struct device_array b = p->b.values;
    int64_t rows = rows_per_thread(a, in.columns);
    int64_t steps = own_steps(p, rows * FUSED_THREADS);
    if (steps == 0)
        return;
    struct pool pool = {.ctx = ctx};
    const char *text = pool_format(
        &pool,
        "#define REAL %s\n#define WIDTH %lld\n#define ROWS %lld\n#define VECTORS %lld\n"
        "#define SYMMETRIC %d\n#define EXPRESSION %s\n#include \"device/gram/fused.cu\"\n",
        a.precision == SINGLE ? "float" : "double", (long long)a.columns, (long long)rows,
        (long long)in.columns, p->symmetric, expression);
    int64_t down = ceil_div(a.rows, rows * FUSED_THREADS);

    /* Each block across has sums of its own, and as many again for the mirrored tiles. */
    int64_t sides = p->symmetric ? 2 : 1;
    double bytes_each = (double)(sides * a.rows * in.columns) * sizeof(double);
    int64_t affordable = max64(1, (int64_t)(device_room(ctx) / 4 / bytes_each));
    int64_t across = min64(min64(steps, affordable), ceil_div(LAUNCH_BLOCKS, down));
    struct device_array sums = device_zeros(&pool, a.rows * in.columns, sides * across, DOUBLE);
    struct device_array mirrored = device_columns(sums, (sides - 1) * across, across);
    for (int64_t done = 0; text && done < steps; done += across) {
        struct launch_grid grid = {
            .down = down, .across = min64(across, steps - done), .threads = FUSED_THREADS};
        program_launch(
            ctx, text, "fused_product", grid,
            (void *[]){POINTER(a.data), INTEGER(a.rows), INTEGER(a.stride), POINTER(b.data),
                       INTEGER(b.rows), INTEGER(b.stride), POINTER(in.data), INTEGER(in.stride),
                       REAL(unit), program->parameters, POINTER(program->kernel->tables),
                       INTEGER(p->part + done * p->parts), INTEGER(p->parts), POINTER(sums.data),
                       POINTER(mirrored.data), INTEGER(sums.stride), NULL});
    }
    for (int64_t c = 0; c < in.columns; c++)
        device_reduce_rows(ctx, REDUCE_SUM, device_rows(sums, c * a.rows, a.rows),
                           (struct device_array){0}, device_columns(out, c, 1));
    pool_release(&pool);
}

void fused_add(context *ctx, const struct device_product *product, struct device_array in,
               double largest, struct device_array out) {
    struct fused_program program = {.pool = {.ctx = ctx},
                                    .kernel = product->a.kernel,
                                    .precision = product->a.values.precision};
    const char *expression = write_node(&program, program.kernel->kernel->root);
    double unit = isnormal(largest) ? ldexp(1, -ilogb(largest)) : 1; /* for the range of floats */
    for (int64_t first = 0, count = 4; expression && first < in.columns; first += count) {
        while (count > in.columns - first)
            count /= 2;
        add_vectors(&program, expression, product, device_columns(in, first, count), unit,
                    device_columns(out, first, count));
    }
    pool_release(&program.pool);
}
