/* Reading a training table: roles, missing values, the split and preprocessing. */
#ifndef MERCER_DATA_TRAINING_H
#define MERCER_DATA_TRAINING_H

#include "core/options.h"
#include "data/dataset.h"
#include "data/matrix_check.h"
#include "data/schema.h"
#include "io/matrix_file.h"
#include "io/table.h"

enum target_kind {
    TARGET_NONE,    /* columns that --target names are only left out */
    TARGET_NUMBER,  /* exactly one column */
    TARGET_NUMBERS, /* one or more */
    TARGET_CLASS    /* one column with two or more classes */
};

struct training_request {
    const char *path; /* or else */
    const mercer_table *table;
    bool takes_edges; /* a sparse precomputed table may stay as it is; see `edges` */
    enum target_kind targets;
    bool precomputed;                 /* the input is K itself */
    bool may_standardize;             /* after reading; see standardize.h */
    const char *unscaled;             /* COLS that --standardize must skip, or NULL */
    const char *const *named;         /* the COLS of the kernel's terms, ending in NULL; or NULL */
    bool holds_rows_out;              /* so identical ones must be known */
    bool named_only;                  /* no term sees features that it does not name */
    enum matrix_demand matrix_demand; /* of that matrix, and of further ones */
    int64_t lookup_count;
    const struct lookup_request *lookups;
};

/* A table's named columns are one, if it also has features. */
static inline bool training_has_target_file(const options *opts,
                                            const struct training_request *request) {
    return option_given(opts, "target-file") || table_has_companion(request->table);
}

struct training {
    struct dataset all;         /* one row per input row, evenly spread */
    struct dataset *rows;       /* those to fit, evenly spread: `&all` or `&subset` */
    struct dataset subset;      /* without unusable, weightless, targetless and held-out rows */
    struct dataset repeated;    /* where a join gave rows several records: a row for each */
    bool *held_out;             /* per local row of `all`; NULL without --holdout */
    double *point_buffer;       /* for point_edit(), where the features are named columns */
    struct matrix_file *matrix; /* if precomputed: square, finite and symmetric */
    const mercer_table *edges;  /* if that is this table, unchecked, and has no entries to read */
};

/* Collective. Applies every option of the group "Data" and the columns that other options name.
 * There is at least one row to fit. Release both results even after a failure. */
bool training_load(const options *opts, const struct training_request *request,
                   struct schema *schema, struct training *training);
void training_release(struct training *training);

/* `all`, with a row repeated for each of its records. Repeats share their origin and their rank. */
static inline const struct dataset *training_observations(const struct training *training) {
    return training->repeated.layout.total > 0 ? &training->repeated : &training->all;
}

/* Collective. The observations of the held-out rows. Release them even after a failure. */
bool training_held_out(const struct training *training, struct dataset *held);

#endif
