#include "model/score.h"

#include "core/collective.h"
#include "core/random.h"
#include "core/report.h"

#include <stdlib.h>
#include <string.h>

bool score_create(const model *m, const char *title, struct score *score) {
    int64_t classes = m->schema.class_count;
    const json_t *tau = json_object_get(m->settings, "tau");
    *score = (struct score){.pool = {.ctx = m->ctx},
                            .m = m,
                            .title = title,
                            .deviation = model_find_output(m, "std_noisy"),
                            .probability = -1,
                            .decision = -1,
                            .tau = json_is_number(tau) ? json_number_value(tau) : NAN};
    struct pool *pool = &score->pool;
    if (classes > 0)
        score->probability = model_find_output(m, "probability_");
    if (classes == 2)
        score->decision = model_find_output(m, "decision");
    score->deviation_per_target =
        score->deviation >= 0 && strcmp(m->outputs[score->deviation].name, "std_noisy") != 0;
    score->tallies = NEW(pool, m->schema.target_count, struct tally);
    if (classes > 0 && classes <= SCORE_CONFUSED_CLASSES)
        score->confusion = NEW(pool, classes * classes, double);
    pool_allocate_each(pool, classes, (double **[]){&score->class_rows, &score->class_hits, NULL});
    pool_allocate_each(pool, SCORE_KEPT_ROWS,
                       (double **[]){&score->observed, &score->predicted, &score->deviations,
                                     &score->feature, NULL});
    return agree(m->ctx);
}

void score_release(struct score *score) {
    pool_release(&score->pool);
    *score = (struct score){0};
}

static void add_number(struct tally *tally, double tau, double target, double output,
                       double deviation) {
    double error = output - target;
    double step = target - tally->mean;
    tally->rows++;
    tally->mean += step / tally->rows;
    tally->spread += step * (target - tally->mean);
    tally->squared += error * error;
    tally->absolute += fabs(error);
    if (error == 0)
        tally->correct++;
    bool covered = target <= output;
    if (isnan(tau))
        covered = fabs(error) <= NORMAL_95 * deviation;
    if (covered)
        tally->covered++;
    tally->pinball += score_pinball(tau, target, output);
    if (!isnan(deviation))
        tally->log_loss += 0.5 * (log(2 * M_PI) + pow(error / deviation, 2)) + log(deviation);
}

/* A class of -1 is one that the model never saw. */
static void add_class(struct score *score, int64_t truth, const double *outputs, int64_t stride) {
    int64_t classes = score->m->schema.class_count;
    int64_t predicted = (int64_t)outputs[0];
    const double *p = NULL;
    if (score->probability >= 0) {
        p = outputs + score->probability * stride;
        score->tallies->log_loss += score_log_loss(truth < 0 ? 0 : p[truth * stride]);
    }
    if (truth < 0)
        return;
    score->class_rows[truth]++;
    if (predicted == truth)
        score->class_hits[truth]++;
    if (score->confusion)
        score->confusion[truth * classes + predicted]++;
    double value = NAN;
    if (score->decision >= 0)
        value = outputs[score->decision * stride];
    else if (p && classes == 2) /* the odds tell rows apart where a probability has rounded to 1 */
        value = p[stride] / p[0];
    if (!isnan(value))
        ranking_add(&score->pool, &score->ranking, value, truth == 1);
}

/* Reservoir sampling, in a random order, so that any leading part is a fair sample too. */
static void keep_row(struct score *score, const struct dataset *batch, int64_t row, double output,
                     double deviation) {
    const struct schema *schema = &score->m->schema;
    int64_t seen = (int64_t)score->tallies->rows;
    uint64_t stream = random_stream(score->m->ctx->seed, "scored rows");
    int64_t place = (int64_t)(random_bits(stream, seen) % (uint64_t)seen);
    if (place >= SCORE_KEPT_ROWS)
        return;
    double *columns[] = {score->observed, score->predicted, score->deviations, score->feature};
    double values[] = {batch->targets[row], output, deviation, NAN};
    const struct points *points = &batch->points;
    if (schema_named_features(schema) > 0 && points->kind->named_columns)
        values[3] = schema_original_value(schema, 0, point_value(points, row, 0));
    for (int64_t k = 0; k < COUNT_OF(columns); k++) {
        if (seen <= SCORE_KEPT_ROWS)
            columns[k][seen - 1] = columns[k][place];
        columns[k][place] = values[k];
    }
    score->kept = min64(seen, SCORE_KEPT_ROWS);
}

void score_add(struct score *score, const struct dataset *batch, const double *outputs) {
    const struct schema *schema = &score->m->schema;
    int64_t count = batch->layout.count;
    for (int64_t t = 0; t < min64(batch->target_count, schema->target_count); t++)
        for (int64_t i = 0; i < count; i++) {
            double target = batch->targets[i + t * count];
            double output = outputs[i + t * count];
            if (isnan(target) || isnan(output))
                continue;
            double deviation = NAN;
            if (score->deviation_per_target)
                deviation = outputs[i + (score->deviation + t) * count];
            else if (score->deviation >= 0)
                deviation = outputs[i + score->deviation * count];
            add_number(&score->tallies[t], score->tau, target, output, deviation);
            if (schema->class_count > 0)
                add_class(score, (int64_t)target, outputs + i, count);
            if (t == 0)
                keep_row(score, batch, i, output, deviation);
        }
}

static double avoided(double loss, double constant_loss) {
    return constant_loss > 0 ? 1 - loss / constant_loss : NAN;
}

/* By mistakes, with the classes counting by their rows or equally; and by log loss. */
static double skill_at_classes(const struct score *score) {
    double rows = score->tallies->rows;
    double present = 0;
    double recall = 0;
    double largest = 0;
    double entropy = 0;
    for (int64_t c = 0; c < score->m->schema.class_count; c++)
        if (score->class_rows[c] > 0) {
            present++;
            recall += score->class_hits[c] / score->class_rows[c];
            largest = fmax(largest, score->class_rows[c]);
            entropy -= score->class_rows[c] * log(score->class_rows[c] / rows);
        }
    double skill = fmax(avoided(present - recall, present - 1),
                        avoided(rows - score->tallies->correct, rows - largest));
    if (score->probability >= 0)
        skill = fmax(skill, avoided(score->tallies->log_loss, entropy));
    return skill;
}

static int ascending(const void *a, const void *b) {
    double left = *(const double *)a;
    double right = *(const double *)b;
    return (left > right) - (left < right);
}

/* By the pinball loss of the kept rows. Unless the model is a quantile's, also by each target's
 * squared error. */
static double skill_at_numbers(struct score *score) {
    double tau = isnan(score->tau) ? 0.5 : score->tau;
    double *sorted = NEW(&score->pool, score->kept, double);
    double loss = 0;
    double constant_loss = 0;
    if (sorted && score->kept > 0) {
        memcpy(sorted, score->observed, (size_t)score->kept * sizeof *sorted);
        qsort(sorted, (size_t)score->kept, sizeof *sorted, ascending);
        double constant = sorted[min64((int64_t)(tau * (double)score->kept), score->kept - 1)];
        for (int64_t i = 0; i < score->kept; i++) {
            loss += score_pinball(tau, score->observed[i], score->predicted[i]);
            constant_loss += score_pinball(tau, score->observed[i], constant);
        }
    }
    double skill = avoided(loss, constant_loss);
    if (!isnan(score->tau))
        return skill;
    for (int64_t t = 0; t < score->m->schema.target_count; t++)
        skill = fmax(skill, avoided(score->tallies[t].squared, score->tallies[t].spread));
    return skill;
}

bool score_finish(struct score *score) {
    context *ctx = score->pool.ctx;
    const struct schema *schema = &score->m->schema;
    int64_t classes = schema->class_count;
    score->auc = ranking_finish(&score->ranking);
    if (classes > 0)
        score->skill = skill_at_classes(score);
    else
        score->skill = skill_at_numbers(score);
    broadcast(ctx, &score->auc, sizeof score->auc, 0);
    broadcast(ctx, &score->skill, sizeof score->skill, 0);
    broadcast(ctx, score->tallies, schema->target_count * (int64_t)sizeof *score->tallies, 0);
    sum_across(ctx, score->class_rows, classes);
    sum_across(ctx, score->class_hits, classes);
    if (score->confusion)
        sum_across(ctx, score->confusion, classes * classes);
    return agree(ctx);
}

int64_t score_rows(const struct score *score) {
    if (!score->tallies)
        return 0;
    double rows = 0;
    for (int64_t t = 0; t < score->m->schema.target_count; t++)
        rows = fmax(rows, score->tallies[t].rows);
    return (int64_t)rows;
}
