/* The Gram matrix as a model: its outputs are the kernel's values against each centre. */
#include "kernel/simd/simd.h"
#include "methods/method.h"
#include "operator/cross.h"

#include <math.h>

static bool describe(model *m, const options *opts) {
    (void)opts;
    return model_add_numbered(m, "k_", m->layout.total);
}

/* Each rank's columns for the owner's rows are contiguous in its output. */
static bool fill_rows_of(model *m, const struct dataset *batch, int owner, double *outputs) {
    context *ctx = m->ctx;
    int64_t first = batch->layout.starts[owner];
    int64_t count = batch->layout.starts[owner + 1] - first;
    struct pool pool = {.ctx = ctx};
    double *own = NEW(&pool, count * m->layout.count, double);
    struct route route;
    int64_t wanted = ctx->rank == owner ? m->layout.total : 0;
    const struct cross *cross = model_cross(m, &pool, batch, first, count);
    if (cross && own)
        cross_fill(cross, own, count);
    bool ok = agree(ctx) && route_create_run(&pool, &m->layout, 0, wanted, &route) &&
              route_fetch(&route, (size_t)count * sizeof *own, own, outputs);
    pool_release(&pool);
    return ok;
}

static bool predict(model *m, const struct dataset *batch, double *outputs) {
    bool ok = true;
    for (int owner = 0; ok && owner < m->ctx->ranks; owner++)
        if (batch->layout.starts[owner + 1] > batch->layout.starts[owner])
            ok = fill_rows_of(m, batch, owner, outputs);
    return ok;
}

/* The rows of K(batch, centres) are the columns of K(centres, batch). */
static bool predict_by_rows(model *m, const struct dataset *batch, double *rows, int64_t stride) {
    struct pool pool = {.ctx = m->ctx};
    struct prepared_points *centers = model_centers(m);
    struct prepared_points *others = prepare_like(&pool, centers, &batch->points);
    bool ok = cross_fill(cross_create(&pool, centers, others), rows, stride);
    pool_release(&pool);
    return ok;
}

static bool keep_rows(struct fit *fit) {
    return fit_set_expansion(fit, fit->rows, 0, NULL, NULL);
}

/* Each rank fills its columns of a batch and sends them. The first receives and holds it all. */
static void forecast(struct forecast *f) {
    enum { BATCH_VALUES = 1 << 20, NAME_BYTES = 200 };
    forecast_hold(f, NAME_BYTES * (double)f->workload->rows);
    struct estimate *step = forecast_prediction(f, f->workload->rows);
    step->work.written = step->work.entries;
    double values = fmax(BATCH_VALUES, PANEL * (double)f->workload->rows);
    double batch = fmin(step->work.entries, values) * sizeof(double);
    double own = batch / grid_ranks(f->place);
    step->bytes += own + route_buffer_bytes(grid_ranks(f->place), own);
    if (f->place.row == 0 && f->place.column == 0)
        step->bytes += batch + route_buffer_bytes(grid_ranks(f->place), batch);
    step->assumes = "20 million values written a second";
}

DEFINE_METHOD(gram, keep_rows, forecast, .kind.describe = describe, .kind.predict = predict,
              .kind.predict_by_rows = predict_by_rows,
              .usage = {"the kernel matrix K, or K(test, DATA)",
                        "mercer gram points.csv --kernel 'matern(nu=2.5)' --out K.npy",
                        .takes = TAKES_KERNEL | TAKES_TEST | TAKES_STANDARD_OUT},
              .targets = TARGET_NONE);
