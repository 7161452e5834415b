/* Reading a training table: roles, missing values, the split and preprocessing. */
#ifndef MERCER_DATA_TRAINING_H
#define MERCER_DATA_TRAINING_H

#include "core/options.h"
#include "data/dataset.h"
#include "data/schema.h"
#include "io/matrix_file.h"

enum target_kind {
    TARGET_NONE,    /* columns that --target names are only left out */
    TARGET_NUMBER,  /* exactly one column */
    TARGET_NUMBERS, /* one or more */
    TARGET_CLASS    /* one column with two or more classes */
};

struct training_request {
    const char *path; /* or else */
    const mercer_table *table;
    enum target_kind targets;
    bool precomputed;     /* the input is K itself */
    const char *unscaled; /* COLS that --standardize must skip, or NULL */
};

struct training {
    struct dataset all;         /* one row per input row, evenly spread */
    struct dataset *rows;       /* those to fit, evenly spread: `&all` or `&subset` */
    struct dataset subset;      /* without unusable, weightless, targetless and held-out rows */
    bool *held_out;             /* per local row of `all`; NULL without --holdout */
    struct matrix_file *matrix; /* if precomputed: square, finite and symmetric */
};

/* Collective. Applies every option of the group "Data" and the columns that other options name.
 * There is at least one row to fit. Release both results even after a failure. */
bool training_load(const options *opts, const struct training_request *request,
                   struct schema *schema, struct training *training);
void training_release(struct training *training);

#endif
