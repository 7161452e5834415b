#include "methods/forecast.h"

#include "operator/gram.h"
#include "select/learner.h"
#include "select/tuning.h"
#include "solve/linear/linear.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

/* A fit that predicts nothing still scores itself on a sample. */
enum { SCORED_ROWS = 400, MOST_OUTPUT_BYTES = 8 << 20 };

/* What is held is known only roughly, so a solver that barely fits is not counted on. */
static const double choice_margin = 0.97;

struct estimate *forecast_add(struct forecast *f, const char *name, struct estimate estimate) {
    struct forecast_step *step = &f->steps[f->step_count];
    f->step_count++;
    *step = (struct forecast_step){.name = name, .held = f->held, .estimate = estimate};
    return &step->estimate;
}

void forecast_hold(struct forecast *f, double bytes) {
    f->held += bytes;
    f->room -= bytes;
}

struct operator_traits forecast_gram(struct forecast *f) {
    const struct workload *w = f->workload;
    f->gram_held = gram_bytes(f->place, w->rows, w->point_bytes, w->packed_bytes, f->room);
    forecast_hold(f, f->gram_held);
    return gram_traits(w->kernel, w->kind, w->rows);
}

/* Every rank gets the rows and packs them. The first has also read them, and holds the outputs. */
static double batch_bytes(const struct forecast *f) {
    const struct workload *w = f->workload;
    double rows = (double)min64(w->batch_rows, max64(w->predicted, min64(w->rows, SCORED_ROWS)));
    double outputs = fmin(MOST_OUTPUT_BYTES, rows * (double)w->columns * sizeof(double));
    double bytes = rows * w->packed_bytes + outputs;
    if (grid_ranks(f->place) > 1)
        bytes += rows * w->point_bytes;
    if (f->place.row == 0 && f->place.column == 0)
        bytes += 2 * rows * w->point_bytes + outputs;
    return bytes;
}

/* The model's own copy of the centres, and a batch of rows. */
struct estimate *forecast_prediction(struct forecast *f, int64_t centers) {
    const struct workload *w = f->workload;
    struct operator_traits traits = gram_traits(w->kernel, w->kind, w->rows);
    double entries = (double)centers * (double)w->predicted;
    double center_bytes =
        w->point_bytes + w->packed_bytes + (double)(2 * w->columns + 3) * sizeof(double);
    struct estimate estimate = {.bytes = batch_bytes(f) +
                                         (double)grid_share(f->place, centers) * center_bytes,
                                .work = entries_work(&traits, entries)};
    if (estimate.work.entries > 0)
        estimate.work.flops += 2 * entries * (double)w->columns;
    forecast_hold(f, -f->gram_held);
    f->gram_held = 0;
    struct estimate *added = forecast_add(f, "predict", estimate);
    f->steps[f->step_count - 1].after_fit = true;
    return added;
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
        struct forecast on_sample = *f;
        on_sample.workload = &sample;
        struct estimate round =
            repeated(learner_tuning_fits(&selection), fit(&on_sample, sample.rows));
        forecast_add(f, "tune", tuning_estimate(&selection, round));
    }
    int64_t fits = 1 + learner_validation_fits(&selection) + learner_lambda_fits(f->opts);
    return forecast_add(f, "solve", repeated(fits, fit(f, all->rows)));
}

static void set_remark(struct forecast *f, const char *remark) {
    snprintf(f->remark, sizeof f->remark, "%s", remark);
}

/* Names the solvers that come before the last resort. */
static void remark_on_alternatives(struct forecast *f, const struct linear_order *order) {
    set_remark(f, "the dearest that fits; auto may choose");
    const char *separator = " ";
    for (int k = order->count - 2; k >= 0; k--) {
        size_t used = strlen(f->remark);
        snprintf(f->remark + used, sizeof f->remark - used, "%s%s", separator,
                 linear_solvers[order->solvers[k]]->name);
        separator = " or ";
    }
}

/* Without a look at the spectrum, the last resort is the dearest that may be needed. */
struct estimate forecast_linear(struct forecast *f, struct linear_settings settings,
                                int64_t columns) {
    const struct workload *w = f->workload;
    struct linear_problem problem =
        linear_problem(gram_traits(w->kernel, w->kind, w->rows), f->place, choice_margin * f->room,
                       &settings, columns);
    const char *reason = NULL;
    struct linear_order order = linear_choose(&problem, settings.solver, &reason);
    const struct linear_choice *seen = w->choice.solver ? &w->choice : NULL;
    int last = order.solvers[order.count - 1];
    const struct linear_solver *solver = seen ? seen->solver : linear_solvers[last];

    struct estimate estimate = solver->estimate(&problem, seen);
    estimate.bytes += saddle_point_bytes(f->place, w->rows, columns);
    estimate.bound |= !seen && order.count > 1;
    estimate.short_of_memory |= !seen && !settings.solver && last > 0;
    f->solver = solver->name;
    if (settings.solver)
        set_remark(f, estimate.bound ? "at its largest; a smooth kernel may need half the memory"
                                     : "");
    else if (seen)
        set_remark(f, "as auto chooses on this data");
    else if (order.count > 1)
        remark_on_alternatives(f, &order);
    else
        set_remark(f, solver->factors ? "" : "as no factor fits");
    return estimate;
}
