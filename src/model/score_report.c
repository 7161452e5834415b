/* A finished score, in the report and in the summary. */
#include "model/score.h"

#include "core/report.h"

#include <stdio.h>
#include <string.h>

enum { TABLE_CLASSES = 30, LISTED_TARGETS = 8, LABEL_WIDTH = 12 };

static void note_confusion(const struct score *score) {
    const struct schema *schema = &score->m->schema;
    int64_t classes = schema->class_count;
    int width = 1;
    for (int64_t i = 0; i < classes * classes; i++)
        width = (int)max64(width, snprintf(NULL, 0, "%.0f", score->confusion[i]));
    for (int64_t c = 0; c < classes; c++)
        width = (int)max64(width, (int64_t)strnlen(schema->class_labels[c], LABEL_WIDTH));
    note(score->m->ctx, "confusion table, with a row for each true class:");
    char line[(TABLE_CLASSES + 2) * 24];
    int used = snprintf(line, sizeof line, "  %*s", width, "");
    for (int64_t c = 0; c < classes; c++)
        used += snprintf(line + used, sizeof line - (size_t)used, " %*.*s", width, width,
                         schema->class_labels[c]);
    note(score->m->ctx, "%s", line);
    for (int64_t row = 0; row < classes; row++) {
        used = snprintf(line, sizeof line, "  %*.*s", width, width, schema->class_labels[row]);
        for (int64_t c = 0; c < classes; c++)
            used += snprintf(line + used, sizeof line - (size_t)used, " %*.0f", width,
                             score->confusion[row * classes + c]);
        note(score->m->ctx, "%s", line);
    }
}

static void report_confusion(const struct score *score) {
    const struct schema *schema = &score->m->schema;
    json_t *labels = json_array();
    json_t *table = json_array();
    for (int64_t row = 0; row < schema->class_count; row++) {
        const double *counts = score->confusion + row * schema->class_count;
        json_t *line = json_array();
        for (int64_t c = 0; c < schema->class_count; c++)
            json_array_append_new(line, json_integer((json_int_t)counts[c]));
        json_array_append_new(table, line);
        json_array_append_new(labels, json_from_text(schema->class_labels[row]));
    }
    report_set(score->m->ctx, "test.classes", labels);
    report_set(score->m->ctx, "test.confusion", table);
}

static void report_classes(const struct score *score) {
    context *ctx = score->m->ctx;
    const struct tally *tally = score->tallies;
    char auc[32] = "";
    char loss[48] = "";
    report_number(ctx, "test.accuracy", tally->correct / tally->rows);
    if (!isnan(score->auc)) {
        report_number(ctx, "test.auc", score->auc);
        snprintf(auc, sizeof auc, ", AUC %.4f", score->auc);
    }
    if (score->probability >= 0) {
        report_number(ctx, "test.log_loss", tally->log_loss / tally->rows);
        snprintf(loss, sizeof loss, ", log loss %.6g", tally->log_loss / tally->rows);
    }
    note(ctx, "%s: accuracy %.2f%% (%.0f of %.0f rows)%s%s", score->title,
         100 * tally->correct / tally->rows, tally->correct, tally->rows, auc, loss);
    if (score->confusion)
        report_confusion(score);
    if (score->confusion && score->m->schema.class_count <= TABLE_CLASSES)
        note_confusion(score);
}

/* Per target. */
struct figures {
    double *rmse, *mae, *r2, *nll, *pinball, *coverage;
};

static void note_target(const struct score *score, const struct figures *f, int64_t t) {
    const struct schema *schema = &score->m->schema;
    const char *comma = "";
    const char *target = "";
    if (schema->target_count > 1) {
        comma = ", ";
        target = schema->target_names[t];
    }
    char own[80] = "";
    if (score->deviation >= 0)
        snprintf(own, sizeof own, ", NLL %.6g, 95%% coverage %.3g", f->nll[t], f->coverage[t]);
    if (!isnan(score->tau))
        snprintf(own, sizeof own, ", pinball %.6g, coverage %.3g", f->pinball[t], f->coverage[t]);
    note(score->m->ctx, "%s%s%s: RMSE %.6g, MAE %.6g, R2 %.6g%s (%.0f rows)", score->title, comma,
         target, f->rmse[t], f->mae[t], f->r2[t], own, score->tallies[t].rows);
}

static bool report_numbers(struct score *score) {
    context *ctx = score->m->ctx;
    int64_t targets = score->m->schema.target_count;
    struct figures f;
    pool_allocate_each(
        &score->pool, targets,
        (double **[]){&f.rmse, &f.mae, &f.r2, &f.nll, &f.pinball, &f.coverage, NULL});
    if (!agree(ctx))
        return false;
    for (int64_t t = 0; t < targets; t++) {
        const struct tally *tally = &score->tallies[t];
        f.rmse[t] = sqrt(tally->squared / tally->rows);
        f.mae[t] = tally->absolute / tally->rows;
        f.r2[t] = tally->spread > 0 ? 1 - tally->squared / tally->spread : NAN;
        f.nll[t] = tally->log_loss / tally->rows;
        f.pinball[t] = tally->pinball / tally->rows;
        f.coverage[t] = tally->covered / tally->rows;
        if (t < LISTED_TARGETS)
            note_target(score, &f, t);
    }
    if (targets > LISTED_TARGETS)
        note(ctx, "%s: --report has all %lld targets", score->title, (long long)targets);
    report_per_target(ctx, "test.rmse", f.rmse, targets);
    report_per_target(ctx, "test.mae", f.mae, targets);
    report_per_target(ctx, "test.r2", f.r2, targets);
    if (score->deviation >= 0)
        report_per_target(ctx, "test.nll", f.nll, targets);
    if (!isnan(score->tau))
        report_per_target(ctx, "test.pinball", f.pinball, targets);
    if (score->deviation >= 0 || !isnan(score->tau))
        report_per_target(ctx, "test.coverage", f.coverage, targets);
    return true;
}

bool score_report(struct score *score) {
    context *ctx = score->m->ctx;
    if (score_rows(score) == 0) {
        warning(ctx, "%s: no row has both a target and a prediction to score", score->title);
        return true;
    }
    report_integer(ctx, "test.rows", score_rows(score));
    if (score->m->schema.class_count == 0)
        return report_numbers(score);
    report_classes(score);
    return true;
}
