#include "select/selection.h"

const struct option tuning_options[] = {{"optimize", OPTION_FLAG, "", "", GROUP_CHOOSING,
                                         .help = "tune every parameter not in fixed()"},
                                        {"tune-rows", OPTION_COUNT, "N", "", GROUP_CHOOSING,
                                         "tune on N seeded rows, then fit all", .with = "optimize"},
                                        {"tune-steps", OPTION_COUNT, "N", "", GROUP_CHOOSING,
                                         "the most evaluations to spend", .with = "optimize"},
                                        {0}};

const struct option fold_options[] = {
    {"folds", OPTION_COUNT, "N", "", GROUP_CHOOSING, "cross-validate on N seeded folds",
     .without = "fold-column", .both = "folds"},
    {"fold-column", OPTION_TEXT, "COL", "", GROUP_CHOOSING,
     .help = "cross-validate on the groups in this column"},
    {"tune-once", OPTION_FLAG, "", "", GROUP_CHOOSING,
     "do not tune again without each fold: faster, but the held-out scores are optimistic",
     .flags = OPTION_INCIDENTAL},
    {"cv-out", OPTION_TEXT, "FILE", "", GROUP_CHOOSING, "write the held-out predictions",
     .flags = OPTION_OUTPUT | OPTION_RUN_ONLY},
    {0}};

struct selection selection_from(const options *opts) {
    struct selection selection = {.tunes = option_given(opts, "optimize"),
                                  .tune_rows = option_integer(opts, "tune-rows"),
                                  .tune_steps = option_integer(opts, "tune-steps"),
                                  .folds = option_integer(opts, "folds"),
                                  .fold_column = option_text(opts, "fold-column"),
                                  .writes = option_given(opts, "cv-out")};
    selection.has_folds = selection.folds || selection.fold_column;
    return selection;
}

const struct dataset *selection_sample(const struct dataset *all, int64_t most, const char *purpose,
                                       struct dataset *sample) {
    if (most >= all->layout.total)
        return all;
    if (!dataset_sample(all, most, purpose, sample))
        return NULL;
    return sample;
}
