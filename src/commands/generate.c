/* Seeded example data. A row depends only on the seed and its number. */
#include "commands/commands.h"

#include "core/progress.h"
#include "core/random.h"
#include "core/report.h"

#include <math.h>
#include <string.h>

enum { BATCH_VALUES = 1 << 18, MOST_FEATURES = 1 << 20 };

struct draw {
    uint64_t stream; /* the row's own, beside those of its features */
    int64_t row;
    double noise;
};

/* Each gets features that are uniform on (0, 1), may change them, and returns y. */
static double friedman(struct draw draw, double *x) {
    return 10 * sin(M_PI * x[0] * x[1]) + 20 * (x[2] - 0.5) * (x[2] - 0.5) + 10 * x[3] + 5 * x[4] +
           draw.noise * random_normal(draw.stream, 0);
}

/* Four clouds at (+-1, +-1), labelled by whether the signs differ. */
static double exclusive_or(struct draw draw, double *x) {
    int64_t bits[] = {draw.row % 2, draw.row / 2 % 2};
    for (int k = 0; k < 2; k++)
        x[k] = (bits[k] ? 1 : -1) + draw.noise * random_normal(draw.stream, k);
    return bits[0] != bits[1];
}

/* Circles of radius 1 and 2. */
static double rings(struct draw draw, double *x) {
    double ring = (double)(draw.row % 2);
    double angle = 2 * M_PI * x[0];
    x[0] = (1 + ring) * cos(angle) + draw.noise * random_normal(draw.stream, 0);
    x[1] = (1 + ring) * sin(angle) + draw.noise * random_normal(draw.stream, 1);
    return ring;
}

static double sine(struct draw draw, double *x) {
    x[0] *= 2 * M_PI;
    return sin(x[0]) + draw.noise * random_normal(draw.stream, 0);
}

static const struct generator {
    const char *name;
    double (*make)(struct draw draw, double *x);
    int64_t least_features, features;
    double noise;
} generators[] = {{"friedman", friedman, .least_features = 5, .features = 10, .noise = 1},
                  {"xor", exclusive_or, .least_features = 2, .features = 2, .noise = 0.2},
                  {"rings", rings, .least_features = 2, .features = 2, .noise = 0.1},
                  {"sine", sine, .least_features = 1, .features = 1, .noise = 0.1}};

static bool write_rows(struct pool *pool, const struct generator *generator, int64_t total,
                       int64_t features, double noise, struct sink *sink) {
    int64_t step = max64(1, BATCH_VALUES / features);
    double *x = NEW(pool, features, double);
    double *batch = NEW(pool, (features + 1) * step, double);
    uint64_t stream = random_stream(pool->ctx->seed, generator->name);
    bool ok = x && batch;
    for (int64_t first = 0; ok && first < total; first += step) {
        int64_t count = min64(step, total - first);
        for (int64_t i = 0; i < count; i++) {
            uint64_t row = random_bits(stream, first + i);
            for (int64_t k = 0; k < features; k++)
                x[k] = random_uniform(row, k);
            struct draw draw = {.stream = random_bits(row, -1), .row = first + i, .noise = noise};
            batch[i + features * count] = generator->make(draw, x);
            for (int64_t k = 0; k < features; k++)
                batch[i + k * count] = x[k];
        }
        progress(pool->ctx, "generating", (double)first / (double)total);
        ok = sink_write(sink, count, NULL, batch);
    }
    return ok;
}

/* With the columns x1, x2, ... and y. NULL on failure. */
static struct sink *open_table(struct pool *pool, const char *path, int64_t features) {
    struct sink_column *columns = NEW(pool, features + 1, struct sink_column);
    if (!columns)
        return NULL;
    for (int64_t k = 0; k < features; k++)
        columns[k].name = pool_format(pool, "x%lld", (long long)k + 1);
    columns[features].name = "y";
    if (pool->ctx->status != MERCER_OK)
        return NULL;
    struct sink_shape shape = {.number_count = features + 1, .numbers = columns};
    return sink_open(pool->ctx, path, &shape);
}

static void write_table(const options *opts, const struct generator *generator, int64_t features) {
    struct pool pool = {.ctx = opts->pool.ctx};
    double noise = generator->noise;
    if (option_given(opts, "noise-std"))
        noise = option_number(opts, "noise-std");
    struct sink *sink = open_table(&pool, option_text(opts, "out"), features);
    if (sink) {
        bool ok = write_rows(&pool, generator, option_integer(opts, "rows"), features, noise, sink);
        sink_close(sink, ok);
    }
    pool_release(&pool);
}

static bool run(const struct invocation *call) {
    const options *opts = call->opts;
    context *ctx = opts->pool.ctx;
    const struct generator *generator = NULL;
    for (int64_t i = 0; i < COUNT_OF(generators); i++)
        if (strcmp(generators[i].name, call->arguments[0]) == 0)
            generator = &generators[i];
    if (!generator)
        return fail(ctx, MERCER_ERROR_USAGE,
                    "there is no data set '%s'; choose friedman, xor, rings or sine",
                    call->arguments[0]);
    int64_t features = generator->features;
    if (option_given(opts, "features"))
        features = option_integer(opts, "features");
    if (features < generator->least_features || features > MOST_FEATURES)
        return fail(ctx, MERCER_ERROR_USAGE, "%s takes --features from %lld to %d", generator->name,
                    (long long)generator->least_features, MOST_FEATURES);
    report_integer(ctx, "n", option_integer(opts, "rows"));
    report_integer(ctx, "d", features);
    if (ctx->rank == 0)
        write_table(opts, generator, features);
    return agree(ctx);
}

static const struct option own_options[] = {
    {"rows", OPTION_COUNT, "N", "1000", GROUP_METHOD, .help = "how many rows; fewer give a prefix"},
    {"features", OPTION_COUNT, "D", "", GROUP_METHOD,
     .help = "how many features; those that y does not use are noise"},
    {"noise-std", OPTION_NON_NEGATIVE, "V", "", GROUP_METHOD,
     .help = "the standard deviation of the noise"},
    {0}};

const struct command generate_command = {
    .name = "generate",
    .run = run,
    .usage = {.summary = "seeded data: friedman, xor, rings or sine",
              .example = "mercer generate friedman --rows 100000 --out train.npy",
              .takes = TAKES_STANDARD_OUT | TAKES_SEED,
              .options = {own_options},
              .arguments = "NAME"}};
