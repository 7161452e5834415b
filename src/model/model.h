/* The one model: f(x) = sum_i coefficients[i] k(centers[i], x) + offset c(x), for each of `width`
 * functions, with the preprocessing that makes x and a kind that turns f into outputs. c is
 * point_constant(), which is 1 for an ordinary point. */
#ifndef MERCER_MODEL_MODEL_H
#define MERCER_MODEL_MODEL_H

#include "core/options.h"
#include "data/dataset.h"
#include "io/sink.h"
#include "model/image.h"
#include "operator/cross.h"

typedef struct mercer_model model;

struct model_kind {
    const char *name; /* of the command that fits it */

    /* Not collective. Declares the outputs, after a fit and after loading; so it also checks that
     * the settings and shapes are ones that it can use (model_require()). */
    bool (*describe)(model *m, const options *opts);

    /* Collective. The outputs for a batch, as an array over its layout. NULL for f itself. */
    bool (*predict)(model *m, const struct dataset *batch, double *outputs);

    /* Optional, and for one rank. The same into row-major `rows`, which lie `stride` apart. */
    bool (*predict_by_rows)(model *m, const struct dataset *batch, double *rows, int64_t stride);

    /* Collective, and optional. As predict(), with what takes all the rows at once: the columns of
     * joint draws, and, if these are the rows of the output, the files that go with it. */
    bool (*predict_jointly)(model *m, const struct dataset *batch, bool is_output, double *outputs);

    /* Collective, and optional. The decisions between pairs of classes, of a `classed` model; and
     * the covariance of this rank's rows of a batch with all of them. */
    bool (*decide)(model *m, const struct dataset *batch, double *decisions);
    bool (*covariance)(model *m, const struct dataset *batch, double *covariance);

    /* Collective, and optional. Frees what `cache` holds outside the model's pool. */
    void (*release)(model *m);

    /* Optional. Drops what `cache` can make again, which a GPU's failure may have spoilt. */
    void (*forget)(model *m);

    bool logarithmic; /* its output is log f, up to a constant */
};

/* How the centres give predictions. */
enum model_form {
    MODEL_EXPANSION,         /* f, as above */
    MODEL_KERNEL_PER_TARGET, /* each function is an expansion in a kernel of its own */
    MODEL_NEIGHBORS          /* each row is kriged from the residuals of the centres near it */
};

struct mercer_model {
    struct pool pool;
    context *ctx;
    const struct model_kind *kind;
    const char *name; /* of its file, for messages */

    /* What is saved. Arrays with a row per centre are over `layout`. */
    struct schema schema;
    struct kernel kernel;
    struct layout layout;
    struct points centers;
    int64_t width;
    double *coefficients, *offsets;
    int64_t extra_count;
    double *extras; /* more columns per centre, whose meaning is the kind's */
    enum model_form form;
    double *residuals; /* MODEL_NEIGHBORS: in place of the coefficients, which are NULL */
    json_t *settings;  /* an object: whatever else the kind needs, or `info` should show */
    char *attachment;  /* a caller's own text, or NULL: mercer_model_set_attachment() */

    /* Scores compare the first outputs with the targets; "std_noisy" gives the likelihood. */
    int64_t output_count;
    struct sink_column *outputs;
    int64_t batch_rows; /* set by a kind that wants batches of another size than the usual */
    bool classed;       /* set by a kind whose first extra column is each centre's class */
    const double *trend_slopes; /* set by a kind that adds a trend to f: function by function */

    /* The kind's outputs may be followed by those of model_add_gradient(), which `output_count`
     * includes. This fills them in, given the kind's. */
    int64_t gradient_count;
    bool (*differentiate)(model *m, const struct dataset *batch, double *outputs);

    struct prepared_points *prepared; /* model_centers() */
    struct pool preparation;          /* holds that */
    void *cache;                      /* the kind's */
    int64_t *origins;                 /* each centre's row in the input; NULL once loaded */
    struct model_handle *handle;      /* the public interface's */
};

/* Collective. An empty model, or NULL. Destroy it with model_destroy(). */
model *model_create(context *ctx, const struct model_kind *kind);

/* Collective. Copies the rows marked in `keep` (NULL for all) as centres, evenly spread, with their
 * coefficients and extras. The offsets start as zeros. */
bool model_set_expansion(model *m, const struct dataset *rows, const bool *keep, int64_t width,
                         const double *coefficients, int64_t extra_count, const double *extras);

/* Not collective. Says that what was given or loaded as coefficients are residuals. */
void model_hold_residuals(model *m);

/* What is saved and listed as coefficients, which may be those residuals. */
static inline const double *model_saved_values(const model *m) {
    return m->form == MODEL_NEIGHBORS ? m->residuals : m->coefficients;
}

/* The outputs before those of the gradient. */
static inline int64_t model_plain_output_count(const model *m) {
    return m->output_count - m->gradient_count;
}

/* Why the model is not one expansion, to follow its name in a message; NULL if it is. */
const char *model_why_no_expansion(const model *m);

/* Not collective. Call after changing the parameters of a finished model's kernel. */
void model_refresh_kernel(model *m);

/* Collective. Binds the kernel to the schema, and tells the schema which features it sees. */
bool model_bind_kernel(model *m, const struct layout *layout, const struct points *points);

/* Harmless on NULL. */
void model_destroy(model *m);

/* Reports a figure that exists per target, keeps it in the settings, and returns it as text for the
 * summary: the number, or the range of several. */
const char *model_record(model *m, const char *key, const double *values, int64_t count);

/* So that describe() can declare them afresh. */
void model_clear_outputs(model *m);

/* Takes away the last. */
void model_drop_output(model *m);

/* For describe(). Each appends outputs. */
bool model_add_output(model *m, const char *format, ...) PRINTF_LIKE(2, 3);
bool model_add_class_output(model *m);   /* "prediction", the index of a class */
bool model_add_target_outputs(model *m); /* "prediction", or "prediction_<target>" each */
bool model_add_numbered(model *m, const char *prefix, int64_t count); /* from 1 */

/* The first output whose name starts with `prefix`, or -1. */
int64_t model_find_output(const model *m, const char *prefix);

/* For describe(): unless `holds`, fails saying that the file is inconsistent. */
bool model_require(const model *m, bool holds);

/* Collective. The `width` values of f on a batch, offsets included. */
bool model_evaluate(model *m, const struct dataset *batch, double *values);

/* Some of the functions, by a part of the kernel's expression. */
struct model_part {
    struct node *kernel;             /* NULL for the whole expression */
    struct prepared_points *centers; /* under a kernel of the caller's; NULL for model_centers() */
    const double *coefficients;      /* over the centres, in place of the model's; or NULL */
    int64_t first, width;
    bool with_offsets;
};

/* Collective. The part's `width` values on a batch. */
bool model_evaluate_part(model *m, struct model_part part, const struct dataset *batch,
                         double *values);

/* Collective. All the outputs, with NaN for rows that cannot be predicted. */
bool model_predict(model *m, const struct dataset *batch, double *outputs);

/* Collective. The same for the rows of the output, which also writes the files that go with it. */
bool model_predict_output(model *m, const struct dataset *batch, double *outputs);

/* Collective. For scores and pictures: model_plain_output_count() columns, of which those of draws
 * are left as they are. */
bool model_predict_plainly(model *m, const struct dataset *batch, double *outputs);

/* Collective. A kind's predict() that picks the class with the largest f; ties go to the first. */
bool model_predict_largest(model *m, const struct dataset *batch, double *outputs);

/* Not collective. This rank's centres under the model's kernel, kept until either changes. */
struct prepared_points *model_centers(model *m);

/* Collective. K(rows [first, first + count) of a batch, this rank's centres), or NULL on all. */
struct cross *model_cross(model *m, struct pool *pool, const struct dataset *batch, int64_t first,
                          int64_t count);

/* Not collective. How many rows to a batch keep its memory small. */
int64_t model_batch_rows(const model *m);

/* Collective. The format is described in docs/model-format.md. */
bool model_save(const model *m, const char *path);

/* Collective. The same bytes, on rank 0. Free them even after a failure. */
bool model_save_image(const model *m, struct archive_image *image);

/* Collective. From the image if there is one, which messages then call `path`. */
typedef const struct model_kind *kind_finder(const char *name);
model *model_load(const options *opts, const char *path, const struct archive_image *image,
                  kind_finder *find);

#endif
