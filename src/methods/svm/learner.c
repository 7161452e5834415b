/* A machine as tuning and cross-validation see it. */
#include "methods/svm/svm.h"
#include "methods/svm/vote.h"

#include <math.h>
#include <string.h>

/* The outputs are the prediction, then any probabilities as the model has them, and last the
 * decision or the margin. */
static int64_t output_width(const struct svm_task *task) {
    if (task->class_count == 0)
        return 1;
    if (!task->calibrates_folds)
        return 2;
    if (task->class_count == 2) /* the model has its decision ahead of the probabilities */
        return 5;
    return 2 + task->class_count;
}

static bool vote_held_out(struct pool *pool, const struct svm_task *task,
                          const struct svm_machine *machine, const bool *held_out,
                          double *outputs) {
    const struct dataset *rows = task->rows;
    int64_t all = rows->layout.count;
    int64_t width = output_width(task);
    int64_t *chosen = NEW(pool, all, int64_t);
    double *truth = NEW(pool, all, double);
    if (!agree(task->ctx))
        return false;
    int64_t count = 0;
    for (int64_t i = 0; i < all; i++)
        if (held_out[i]) {
            chosen[count] = i;
            truth[count++] = rows->targets[i];
        }
    double *results = NEW(pool, width * count, double);
    if (!agree(task->ctx))
        return false;

    struct svm_voters voters = {0};
    struct points points;
    struct layout layout;
    if (points_pick(pool, &rows->points, count, chosen, &points))
        svm_voters_create(pool, task->kernel, &rows->points, rows->targets, task->class_count,
                          machine->coefficients, machine->offsets, &voters);
    voters.sigmoids = machine->sigmoids;
    struct svm_votes votes = {.winners = results,
                              .truth = truth,
                              .margins = results + (width - 1) * count,
                              .probabilities = results + count};
    if (!layout_from_count(pool, count, &layout) || !svm_vote(&voters, &layout, &points, votes))
        return false;
    for (int64_t j = 0; j < width; j++)
        for (int64_t k = 0; k < count; k++)
            outputs[chosen[k] + j * all] = results[k + j * count];
    return true;
}

/* One programme has left its function at every row, held out or not. */
static void copy_held_out(const struct svm_task *task, const struct svm_machine *machine,
                          const bool *held_out, double *outputs) {
    int64_t count = task->rows->layout.count;
    for (int64_t i = 0; i < count; i++) {
        if (!held_out[i])
            continue;
        outputs[i + (output_width(task) - 1) * count] = machine->fitted[i];
        if (task->class_count == 2)
            svm_two_class_outputs(machine->sigmoids, machine->fitted[i], outputs + i, count);
    }
}

/* Only a search starts warm, so that what is reported does not depend on the way to it. */
static bool predict_fold(void *state, const struct learner_fold *fold, double *outputs) {
    struct svm_task task = *(const struct svm_task *)state;
    struct pool pool = {.ctx = task.ctx};
    struct svm_machine machine;
    task.rows = fold->rows;
    task.calibrates = task.calibrates_folds && !fold->searching;
    if (fold->searching) {
        task.guess = fold->warm;
        task.settings.tolerance = fmax(task.settings.tolerance, task.searching_tolerance);
    }
    bool ok = svm_train(&pool, &task, fold->held_out, &machine);
    if (ok && task.guess)
        memcpy(fold->warm, machine.coefficients,
               (size_t)(machine.width * task.rows->layout.count) * sizeof(double));
    if (ok && machine.count == 1)
        copy_held_out(&task, &machine, fold->held_out, outputs);
    else if (ok)
        ok = vote_held_out(&pool, &task, &machine, fold->held_out, outputs);
    pool_release(&pool);
    return ok;
}

struct learner svm_learner(struct svm_task *task) {
    return (struct learner){.predict = predict_fold,
                            .state = task,
                            .width = output_width(task),
                            .warm_columns = max64(1, task->class_count - 1)};
}
