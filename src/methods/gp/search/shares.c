#include "methods/gp/search/shares.h"

#include "core/collective.h"
#include "operator/gram.h"
#include "solve/gp/information.h"
#include "solve/gp/missing.h"

#include <math.h>

static const double DIFFERENCE_STEP = 1e-5;

/* The summands, and the fitted rows of one target or a sample of them. */
struct share_job {
    struct gp_tuning *t;
    int64_t count;
    const struct summand *summands;
    const struct dataset *rows;
    double *present;     /* 1 where the target is observed, and else 0 */
    double seen, fitted; /* the number of such rows here, and in the whole fit */
    double *image;       /* room for a column */
};

/* The weights take one pass over K, which is negligible beside an exact search on all the rows or
 * the reading of a matrix. Any other fit would notice it, and weighs a sample. */
static int64_t rows_to_weigh(const struct gp_fit *f) {
    const model *m = f->fit->model;
    int64_t n = m->layout.total;
    bool searches_all =
        gp_likelihood_rows(&f->settings, n, m->width) == n && !gp_approximates(&f->settings, n);
    if (searches_all || !kernel_sees_features(&m->kernel, false))
        return n;
    return min64(n, GP_SAMPLE_ROWS);
}

/* The weight is (n - 1) / n times the mean of the diagonal less that of the other entries, and a
 * sample estimates this difference without bias. */
static bool weigh_summand(const struct share_job *w, const struct kernel *kernel,
                          const struct summand *summand, double *weight) {
    context *ctx = w->t->f->fit->ctx;
    const struct layout *layout = &w->rows->layout;
    *weight = 0;
    if (!summand->bare || w->seen < 2)
        return true;
    struct kernel view = kernel_view(kernel, summand->bare);
    struct linear_operator *gram =
        gram_create(&w->t->f->fit->grid, &view, layout, &w->rows->points);
    bool ok = gram && operator_diagonal(gram, w->image);
    double trace = 0;
    if (ok)
        trace = accurate_total(ctx, layout->count, w->present, w->image);
    ok = ok && operator_apply(gram, CHECKING, 1, w->present, w->image);
    gram_release(&gram);
    if (!ok)
        return false;
    double sum = accurate_total(ctx, layout->count, w->present, w->image);
    double difference = (trace - sum / w->seen) / (w->seen - 1);
    *weight = fmax(0, difference * (w->fitted - 1) / w->fitted);
    return true;
}

static bool is_amplitude(const struct share_job *w, const double *parameter) {
    bool scales = parameter == &w->t->noise;
    for (int64_t k = 0; k < w->count; k++)
        scales = scales || summand_is_scaled_by(&w->summands[k], parameter);
    return scales;
}

/* A standard error needs few digits, so a forward difference will do. */
static bool find_slopes(const struct share_job *w, const double *parameter, const double *weights,
                        double *slopes) {
    struct pool pool = {.ctx = w->t->f->fit->ctx};
    const struct kernel *moved = kernel_with_step(&pool, w->t->kernel, parameter, DIFFERENCE_STEP);
    const struct summand *summands = NULL;
    int64_t count = 0;
    if (moved)
        summands = kernel_summands(&pool, moved, &count);
    bool ok = agree(pool.ctx);
    for (int64_t k = 0; ok && k < count; k++) {
        ok = weigh_summand(w, moved, &summands[k], &slopes[k]);
        slopes[k] = (slopes[k] - weights[k]) / DIFFERENCE_STEP;
    }
    pool_release(&pool);
    return ok;
}

static bool create_weights(struct pool *pool, const struct share_job *w,
                           struct share_weights *found) {
    *found = (struct share_weights){.weights = NEW(pool, w->count, double),
                                    .slopes = NEW(pool, w->count * w->t->tuning.count, double)};
    return agree(pool->ctx);
}

static void count_rows(struct share_job *w, int64_t target, double *row_noise) {
    const struct dataset *all = w->t->f->fit->rows;
    enum { SEEN, FITTED, NOISE, SUM_COUNT };
    double sums[SUM_COUNT] = {0};
    for (int64_t i = 0; i < w->rows->layout.count; i++) {
        w->present[i] = missing_has_value(w->rows, target, i);
        sums[SEEN] += w->present[i];
    }
    for (int64_t i = 0; i < all->layout.count; i++) {
        if (!missing_has_value(all, target, i))
            continue;
        sums[FITTED]++;
        sums[NOISE] += all->noise ? all->noise[i] : 0;
    }
    sum_across(w->t->f->fit->ctx, sums, SUM_COUNT);
    w->seen = sums[SEEN];
    w->fitted = sums[FITTED];
    *row_noise = sums[NOISE] / sums[FITTED];
}

static bool weigh_target(struct pool *pool, struct share_job w, int64_t target,
                         struct share_weights *found) {
    const struct gp_tuning *t = w.t;
    const struct dataset *all = t->f->fit->rows;
    struct pool scratch = {.ctx = pool->ctx};
    struct dataset sample = {0};
    int64_t size = rows_to_weigh(t->f);
    bool sampled = size < all->layout.total;
    bool ok = !sampled || dataset_sample(all, size, "tuning", &sample);
    w.rows = sampled ? &sample : all;
    w.present = NEW(&scratch, w.rows->layout.count, double);
    w.image = NEW(&scratch, w.rows->layout.count, double);
    ok = ok && create_weights(pool, &w, found);
    if (ok)
        count_rows(&w, target, &found->row_noise);
    for (int64_t k = 0; ok && k < w.count; k++)
        ok = weigh_summand(&w, t->kernel, &w.summands[k], &found->weights[k]);
    for (int64_t p = 0; ok && p < t->tuning.count; p++) {
        const double *parameter = t->tuning.parameters[p].value;
        if (t->information && !is_amplitude(&w, parameter))
            ok = find_slopes(&w, parameter, found->weights, found->slopes + p * w.count);
    }
    dataset_release(&sample);
    pool_release(&scratch);
    return ok;
}

/* Targets whose kernels differ only by a factor have the same weights on the same rows. */
static bool weigh_separate_target(const struct share_job *w, struct share_weights *found) {
    struct gp_tuning *t = w->t;
    struct pool *lasting = &t->f->fit->pool;
    if (t->f->gp->own_kernels)
        return weigh_target(&t->tuning.pool, *w, t->target, found);
    if (!t->searches->share_weights)
        t->searches->share_weights = NEW(lasting, t->f->gp->pattern_count, struct share_weights);
    if (!create_weights(&t->tuning.pool, w, found))
        return false;
    struct share_weights *known = &t->searches->share_weights[t->f->gp->groups[t->target].pattern];
    if (!known->weights && !weigh_target(lasting, *w, t->target, known))
        return false;
    found->weights = known->weights;
    found->row_noise = known->row_noise;
    return true;
}

/* Targets that share their parameters may still have different rows. */
static bool average_over_targets(const struct share_job *w, struct share_weights *found) {
    struct gp_tuning *t = w->t;
    const struct observations *all = &t->f->observations;
    if (!create_weights(&t->tuning.pool, w, found))
        return false;
    for (int64_t g = 0; g < all->group_count; g++) {
        struct share_weights one;
        if (!weigh_target(&t->tuning.pool, *w, all->groups[g].targets[0], &one))
            return false;
        double part = (double)all->groups[g].count / (double)all->rows->target_count;
        for (int64_t k = 0; k < w->count; k++)
            found->weights[k] += part * one.weights[k];
        for (int64_t i = 0; i < w->count * t->tuning.count; i++)
            found->slopes[i] += part * one.slopes[i];
        found->row_noise += part * one.row_noise;
    }
    return true;
}

bool gp_share_weights(struct gp_tuning *t, int64_t count, const struct summand *summands,
                      struct share_weights *found) {
    struct share_job w = {.t = t, .count = count, .summands = summands};
    kernel_refresh(t->kernel);
    if (t->f->gp->separate)
        return weigh_separate_target(&w, found);
    return average_over_targets(&w, found);
}
