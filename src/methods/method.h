/* A method says which coefficients it wants and asks a solver for them. Reading, predicting,
 * saving and reporting are done around it, the same for all. */
#ifndef MERCER_METHODS_METHOD_H
#define MERCER_METHODS_METHOD_H

#include "data/training.h"
#include "model/model.h"
#include "operator/gram.h"

struct fit {
    context *ctx;
    const options *opts;
    struct pool pool; /* lasts until the outputs are written */
    struct grid grid;
    struct training training;
    const struct dataset *rows; /* to fit */
    model *model;               /* its schema is read, and its kernel bound */
    struct gram gram; /* over `rows`, after fit_gram(); released once the method returns */

    /* Optional, from the method: the model's outputs over `rows`, where fitting gives them better
     * than predicting; and the held-out outputs for --cv-out. */
    const double *fitted, *cross_validated;
    void *state; /* the method's own, for its plot */
};

struct method {
    struct model_kind kind;
    enum target_kind targets; /* --classify makes it TARGET_CLASS */
    bool transductive;        /* has outputs for the fitted rows only */

    /* Optional, and not collective. Refuses options that do not go together, before any reading. */
    bool (*check)(const options *opts);

    /* Collective, and optional. Fills the schema and `training` where there is no DATA. */
    bool (*synthesize)(struct fit *fit);

    /* Collective. Fills the model's expansion and settings, the report, and notes the results. */
    bool (*fit)(struct fit *fit);

    /* Collective. Draws --plot from the finished model. */
    bool (*plot)(struct fit *fit, const char *path);
};

/* Not collective. The check of a method that has --tune. */
bool fit_check_tuning(const options *opts);

/* Collective. Makes `fit->gram` afresh, for the kernel's present parameters. */
bool fit_gram(struct fit *fit);

/* Collective. Makes the rows marked in `keep` (NULL for all) the model's centres. `offsets` may be
 * NULL. */
bool fit_set_expansion(struct fit *fit, const bool *keep, int64_t width, const double *coefficients,
                       const double *offsets);

/* Reports a figure that exists per target, keeps it in the model's settings, and returns it as text
 * for the summary: the number, or the range of several. */
const char *fit_record(struct fit *fit, const char *key, const double *values, int64_t count);

#endif
