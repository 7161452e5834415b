/* mercer: distributed kernel methods.
 *
 * Every call is collective over the context's communicator unless marked "Local", takes the same
 * arguments on all ranks apart from each rank's own rows, and returns one status on all of them.
 * Call from the thread that initialised MPI (MPI_THREAD_FUNNELED or higher). The library never
 * initialises MPI, exits, prints unasked or installs a signal handler.
 *
 * Element (i, j) of an array is at values[i * row_stride + j * column_stride]. */
#ifndef MERCER_H
#define MERCER_H

#include <mpi.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#if defined(__GNUC__)
#define MERCER_API __attribute__((visibility("default")))
#else
#define MERCER_API
#endif

/* The values are the command's exit statuses. */
typedef enum mercer_status {
    MERCER_OK = 0,
    MERCER_NOT_PSD = 1,         /* the answer of `psd` is no */
    MERCER_ERROR_USAGE = 2,     /* a bad option or argument */
    MERCER_ERROR_INPUT = 3,     /* a bad file or table */
    MERCER_ERROR_NUMERICAL = 4, /* not positive definite, or no convergence */
    MERCER_ERROR_RESOURCE = 5,  /* not enough memory or disk, or an unwritable file */
    MERCER_STOPPED = 75         /* stopped on request; run again to resume from a checkpoint */
} mercer_status;

typedef struct mercer_context mercer_context;
typedef struct mercer_options mercer_options;
typedef struct mercer_table mercer_table;
typedef struct mercer_model mercer_model;

/* Local. The library's version, such as "1.0.0". */
MERCER_API const char *mercer_version(void);

/* ---- Context: a communicator, the last error and the last report ---- */

/* Duplicates `comm`, which may be any intra-communicator. Destroy the context last. */
MERCER_API mercer_status mercer_context_create(MPI_Comm comm, mercer_context **context);
MERCER_API void mercer_context_destroy(mercer_context *context);

/* Local. Why the last call failed; valid until the next call. */
MERCER_API const char *mercer_context_message(const mercer_context *context);

typedef enum mercer_log_kind {
    MERCER_LOG_ANSWER = 0, /* a line of what `info`, `psd` or `inner` was asked for */
    MERCER_LOG_NOTE = 1,   /* a choice that was made, or a line of the closing summary */
    MERCER_LOG_WARNING = 2
} mercer_log_kind;

/* Called on rank 0 with one line, without its newline. */
typedef void (*mercer_log_fn)(void *user, mercer_log_kind kind, const char *line);

/* Called on every rank as `phase` advances; `fraction` is in [0, 1]. A non-zero return on any rank
 * ends the running call with MERCER_STOPPED at its next safe point. */
typedef int (*mercer_progress_fn)(void *user, const char *phase, double fraction);

/* Local. NULL turns a callback off. */
MERCER_API void mercer_context_set_log(mercer_context *context, mercer_log_fn log, void *user);
MERCER_API void mercer_context_set_progress(mercer_context *context, mercer_progress_fn progress,
                                            void *user);

/* Local. A figure from the report of the last fit or run, by its key ("residual", "test.rmse").
 * `index` picks from a list and is 0 for a single number. */
MERCER_API mercer_status mercer_context_number(mercer_context *context, const char *key,
                                               int64_t index, double *value);

/* Local. A text from that report ("kernel", "solver"), or NULL; valid until the next fit or run. */
MERCER_API const char *mercer_context_text(const mercer_context *context, const char *key);

/* ---- Options: a command and its settings, under the command line's names ---- */

/* Local. `command` is "krr", "kpca" and so on. */
MERCER_API mercer_status mercer_options_create(mercer_context *context, const char *command,
                                               mercer_options **options);
MERCER_API void mercer_options_destroy(mercer_options *options);

/* Local. `name` has no leading dashes; `value` is copied, and is NULL for a flag. */
MERCER_API mercer_status mercer_options_set(mercer_options *options, const char *name,
                                            const char *value);

/* Local. A smooth convex loss in place of the one of `huber`. Returns the loss of predicting
 * `value` for `target`, and writes its first two derivatives with respect to `value`. */
typedef double (*mercer_loss_fn)(void *user, double target, double value, double *slope,
                                 double *curvature);
MERCER_API mercer_status mercer_options_set_loss(mercer_options *options, mercer_loss_fn loss,
                                                 void *user);

typedef enum mercer_field {
    MERCER_FIELD_NAME = 0,
    MERCER_FIELD_ARGUMENT = 1, /* "DATA", "FILE"; empty for a flag */
    MERCER_FIELD_HELP = 2,
    MERCER_FIELD_EXAMPLE = 3, /* commands only */
    MERCER_FIELD_DEFAULT = 4, /* options only; empty where there is none */
    MERCER_FIELD_GROUP = 5    /* options only */
} mercer_field;

/* Local. Static text on the index-th command, or option of a command; NULL past the last. */
MERCER_API const char *mercer_command_describe(int64_t index, mercer_field field);
MERCER_API const char *mercer_option_describe(const char *command, int64_t index,
                                              mercer_field field);

/* Local. The index-th family that a kernel expression can name; NULL past the last. */
MERCER_API const char *mercer_kernel_name(int64_t index);

/* ---- Tables: each rank's own rows, in memory. Rank order is row order. ---- */

/* Local. `rows` is this rank's count and may be 0. */
MERCER_API mercer_status mercer_table_create(mercer_context *context, int64_t rows,
                                             mercer_table **table);
MERCER_API void mercer_table_destroy(mercer_table *table);

/* Local. Appends one column `name`, or several: `name1`, `name2`, ... The values are borrowed for
 * as long as the table is used. Options such as "target" and "weights" give columns their roles. */
MERCER_API mercer_status mercer_table_add(mercer_table *table, const char *name, int64_t columns,
                                          const double *values, int64_t row_stride,
                                          int64_t column_stride);

/* ---- Models ---- */

/* The model keeps no reference to the options or the table. */
MERCER_API mercer_status mercer_model_fit(const mercer_options *options, const mercer_table *table,
                                          mercer_model **model);
MERCER_API mercer_status mercer_model_load(mercer_context *context, const char *path,
                                           mercer_model **model);
MERCER_API mercer_status mercer_model_save(const mercer_model *model, const char *path);
MERCER_API void mercer_model_destroy(mercer_model *model);

/* Local. The output columns, as the command writes them. */
MERCER_API int64_t mercer_model_output_count(const mercer_model *model);
MERCER_API const char *mercer_model_output_name(const mercer_model *model, int64_t column);

/* Local. A classifier predicts a class's index; this is its label, or NULL past the last. */
MERCER_API const char *mercer_model_class_label(const mercer_model *model, int64_t index);

/* Writes a row of outputs for each of this rank's rows. Columns are matched by name. */
MERCER_API mercer_status mercer_model_predict(mercer_model *model, const mercer_table *table,
                                              double *outputs, int64_t row_stride,
                                              int64_t column_stride);

/* ---- Whole commands ---- */

/* Does what the `mercer` command does, from files to files. `arguments` are the command's
 * positional ones (DATA, MODEL). */
MERCER_API mercer_status mercer_run(const mercer_options *options, int64_t argument_count,
                                    const char *const *arguments);

#ifdef __cplusplus
}
#endif

#endif
