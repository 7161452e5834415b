#include "methods/forecast.h"

#include "operator/gram.h"
#include "select/learner.h"
#include "select/tuning.h"
#include "solve/linear/linear.h"

#include <math.h>
#include <stdio.h>

enum { BATCH_BYTES = 16 << 20 };

/* What is held is known only roughly, so a solver that barely fits is not counted on. */
static const double choice_margin = 0.97;

struct estimate *forecast_add(struct forecast *f, const char *name, struct estimate estimate) {
    f->steps[f->step_count] = (struct forecast_step){name, estimate};
    return &f->steps[f->step_count++].estimate;
}

void forecast_hold(struct forecast *f, double bytes) {
    f->held += bytes;
    f->room -= bytes;
}

struct operator_traits forecast_gram(struct forecast *f) {
    const struct workload *w = f->workload;
    forecast_hold(f, gram_bytes(f->place, w->rows, w->point_bytes, w->packed_bytes, f->room));
    return gram_traits(w->kernel, w->kind, w->rows);
}

/* The model's own copy of the centres, and a batch of rows. */
struct estimate *forecast_prediction(struct forecast *f, int64_t centers) {
    const struct workload *w = f->workload;
    double entries = (double)centers * (double)w->predicted;
    double batch = fmin(BATCH_BYTES, 2 * (double)w->predicted * w->point_bytes);
    return forecast_add(
        f, "predict",
        (struct estimate){.bytes = batch + (double)grid_share(f->place, centers) *
                                               (w->point_bytes + w->packed_bytes +
                                                (double)(2 * w->columns + 3) * sizeof(double)),
                          .work = {.flops = 2 * entries * (double)w->columns, .entries = entries}});
}

static struct estimate repeated(int64_t times, struct estimate estimate) {
    estimate.work = work_times((double)times, estimate.work);
    estimate.saved *= (double)min64(times, 2); /* the last fit's factor may still be there */
    return estimate;
}

struct estimate *forecast_learner(struct forecast *f,
                                  struct estimate (*fit)(struct forecast *f, int64_t rows)) {
    struct selection selection = selection_from(f->opts);
    const struct workload *all = f->workload;
    if (selection.tunes) {
        struct workload sample = *all;
        sample.rows = selection_rows(&selection, all->rows);
        f->workload = &sample;
        struct estimate round = repeated(learner_tuning_fits(&selection), fit(f, sample.rows));
        f->workload = all;
        forecast_add(f, "tune", tuning_estimate(&selection, round));
    }
    int64_t fits = 1 + learner_validation_fits(&selection) + learner_lambda_fits(f->opts);
    return forecast_add(f, "solve", repeated(fits, fit(f, all->rows)));
}

/* Without a look at the spectrum, the last resort is the dearest that may be needed. */
struct estimate forecast_linear(struct forecast *f, struct linear_settings settings,
                                int64_t columns) {
    const struct workload *w = f->workload;
    struct linear_problem problem =
        linear_problem(gram_traits(w->kernel, w->kind, w->rows), f->place, choice_margin * f->room,
                       &settings, columns);
    const char *objection = NULL;
    struct linear_order order = linear_choose(&problem, settings.solver, &objection);
    const struct linear_choice *seen = w->choice.solver ? &w->choice : NULL;
    int last = order.solvers[order.count - 1];
    const struct linear_solver *solver = seen ? seen->solver : linear_solvers[last];

    struct estimate estimate = solver->estimate(&problem, seen);
    estimate.bytes += saddle_point_bytes(f->place, w->rows, columns);
    estimate.bound |= !seen && order.count > 1;
    estimate.cramped |= !seen && !settings.solver && last > 0;
    f->solver = solver->name;

    const char *remark =
        settings.solver
            ? (estimate.bound ? "at its largest; a smooth kernel may need half the memory" : "")
        : seen            ? "as auto chooses on this data"
        : order.count > 1 ? "the dearest that fits; auto may choose"
        : solver->factors ? ""
                          : "as no factor fits";
    int used = snprintf(f->remark, sizeof f->remark, "%s", remark);
    for (int k = order.count - 2; !seen && k >= 0; k--)
        used += snprintf(f->remark + used, sizeof f->remark - (size_t)used, "%s %s",
                         k < order.count - 2 ? " or" : "", linear_solvers[order.solvers[k]]->name);
    return estimate;
}
