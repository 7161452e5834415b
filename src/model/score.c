#include "model/score.h"

#include "core/collective.h"
#include "core/report.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

enum { TABLE_CLASSES = 30, LISTED_TARGETS = 8, LABEL_WIDTH = 12 };

/* Sums over rows, but for the targets' running mean, about which `spread` is taken. */
struct tally {
    double rows, squared, absolute, log_loss, correct, spread, mean;
};

static int64_t table_classes(const model *m) {
    return m->schema.class_count <= TABLE_CLASSES ? m->schema.class_count : 0;
}

bool score_create(struct pool *pool, const model *m, struct score *score) {
    *score = (struct score){m, -1, false, NEW(pool, m->schema.target_count, struct tally),
                            NEW(pool, table_classes(m) * table_classes(m), double)};
    for (int64_t j = m->output_count - 1; j >= 0; j--)
        if (strncmp(m->outputs[j].name, "std_noisy", strlen("std_noisy")) == 0) {
            score->deviation = j;
            score->deviation_per_target = strcmp(m->outputs[j].name, "std_noisy") != 0;
        }
    return agree(pool->ctx);
}

static void add_row(struct tally *tally, double target, double output, double deviation) {
    double error = output - target;
    double step = target - tally->mean;
    tally->rows++;
    tally->mean += step / tally->rows;
    tally->spread += step * (target - tally->mean);
    tally->squared += error * error;
    tally->absolute += fabs(error);
    tally->correct += error == 0;
    if (!isnan(deviation))
        tally->log_loss += 0.5 * (log(2 * M_PI) + pow(error / deviation, 2)) + log(deviation);
}

void score_add(struct score *score, const struct dataset *batch, const double *outputs) {
    int64_t count = batch->layout.count;
    int64_t classes = table_classes(score->m);
    for (int64_t t = 0; t < min64(batch->target_count, score->m->schema.target_count); t++)
        for (int64_t i = 0; i < count; i++) {
            double target = batch->targets[i + t * count];
            double output = outputs[i + t * count];
            if (isnan(target) || isnan(output))
                continue;
            add_row(
                &score->tallies[t], target, output,
                score->deviation < 0
                    ? NAN
                    : outputs[i + (score->deviation + t * score->deviation_per_target) * count]);
            if (classes > 0 && target >= 0)
                score->confusion[(int64_t)target * classes + (int64_t)output]++;
        }
}

static struct tally merged(context *ctx, struct tally own) {
    double sums[] = {own.rows,     own.squared, own.absolute,
                     own.log_loss, own.correct, own.rows * own.mean};
    sum_across(ctx, sums, COUNT_OF(sums));
    double mean = sums[5] / fmax(sums[0], 1);
    double spread = total_across(ctx, own.spread + own.rows * pow(own.mean - mean, 2));
    return (struct tally){sums[0], sums[1], sums[2], sums[3], sums[4], spread, mean};
}

static void note_confusion(const struct score *score) {
    const struct schema *schema = &score->m->schema;
    int64_t classes = table_classes(score->m);
    int width = 1;
    for (int64_t i = 0; i < classes * classes; i++)
        width = (int)max64(width, snprintf(NULL, 0, "%.0f", score->confusion[i]));
    for (int64_t c = 0; c < classes; c++)
        width = (int)max64(width, (int64_t)strnlen(schema->class_labels[c], LABEL_WIDTH));
    note(score->m->ctx, "confusion table, with a row for each true class:");
    for (int64_t row = -1; row < classes; row++) {
        char line[(TABLE_CLASSES + 2) * 24];
        int used = snprintf(line, sizeof line, "  %*.*s", width, width,
                            row < 0 ? "" : schema->class_labels[row]);
        for (int64_t c = 0; c < classes; c++)
            used += row < 0 ? snprintf(line + used, sizeof line - (size_t)used, " %*.*s", width,
                                       width, schema->class_labels[c])
                            : snprintf(line + used, sizeof line - (size_t)used, " %*.0f", width,
                                       score->confusion[row * classes + c]);
        note(score->m->ctx, "%s", line);
    }
}

static void report_classes(struct score *score, const char *title) {
    context *ctx = score->m->ctx;
    struct tally tally = merged(ctx, score->tallies[0]);
    int64_t classes = table_classes(score->m);
    sum_across(ctx, score->confusion, classes * classes);
    report_integer(ctx, "test.rows", (int64_t)tally.rows);
    report_number(ctx, "test.accuracy", tally.correct / tally.rows);
    note(ctx, "%s: accuracy %.2f%% (%.0f of %.0f rows)", title, 100 * tally.correct / tally.rows,
         tally.correct, tally.rows);
    if (classes > 0)
        note_confusion(score);
}

bool score_report(struct score *score, struct pool *pool, const char *title) {
    context *ctx = pool->ctx;
    const struct schema *schema = &score->m->schema;
    int64_t targets = schema->target_count;
    double *rmse = NEW(pool, targets, double);
    double *mae = NEW(pool, targets, double);
    double *r2 = NEW(pool, targets, double);
    double *nll = NEW(pool, targets, double);
    if (!agree(ctx))
        return false;
    double scored = 0;
    for (int64_t t = 0; t < targets; t++)
        scored += score->tallies[t].rows;
    if (total_across(ctx, scored) == 0) {
        warning(ctx, "%s: no row has both a target and a prediction to score", title);
        return true;
    }
    if (schema->class_count > 0) {
        report_classes(score, title);
        return true;
    }
    double rows = 0;
    for (int64_t t = 0; t < targets; t++) {
        struct tally tally = merged(ctx, score->tallies[t]);
        rows = fmax(rows, tally.rows);
        rmse[t] = sqrt(tally.squared / tally.rows);
        mae[t] = tally.absolute / tally.rows;
        r2[t] = tally.spread > 0 ? 1 - tally.squared / tally.spread : NAN;
        nll[t] = tally.log_loss / tally.rows;
        char likelihood[48] = "";
        if (score->deviation >= 0)
            snprintf(likelihood, sizeof likelihood, ", NLL %.6g", nll[t]);
        if (t < LISTED_TARGETS)
            note(ctx, "%s%s%s: RMSE %.6g, MAE %.6g, R2 %.6g%s (%.0f rows)", title,
                 targets > 1 ? ", " : "", targets > 1 ? schema->target_names[t] : "", rmse[t],
                 mae[t], r2[t], likelihood, tally.rows);
    }
    if (targets > LISTED_TARGETS)
        note(ctx, "%s: --report has all %lld targets", title, (long long)targets);
    report_integer(ctx, "test.rows", (int64_t)rows);
    report_per_target(ctx, "test.rmse", rmse, targets);
    report_per_target(ctx, "test.mae", mae, targets);
    report_per_target(ctx, "test.r2", r2, targets);
    if (score->deviation >= 0)
        report_per_target(ctx, "test.nll", nll, targets);
    return true;
}
