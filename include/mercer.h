/* mercer: distributed kernel methods.
 *
 * Every call is collective over the context's communicator unless marked "Local", takes the same
 * arguments on all ranks apart from each rank's own rows, and returns one status on all of them.
 * Call from the thread that initialised MPI, or from one thread at a time if it granted
 * MPI_THREAD_SERIALIZED. Under MPI_THREAD_SINGLE each rank uses one thread. The library never
 * exits, prints unasked or installs a signal handler, and only mercer_context_create_alone
 * initialises MPI.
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

/* Tells apart the failures that share a status. */
typedef enum mercer_reason {
    MERCER_REASON_NONE = 0,         /* the status says it all */
    MERCER_REASON_MEMORY = 1,       /* MERCER_ERROR_RESOURCE: the job is too large for its ranks */
    MERCER_REASON_FILE = 2,         /* MERCER_ERROR_RESOURCE: a file or folder cannot be written */
    MERCER_REASON_TIME_LIMIT = 3,   /* MERCER_STOPPED: "time-limit" was near */
    MERCER_REASON_STOP_REQUEST = 4, /* MERCER_STOPPED: the progress callback asked for it */
    MERCER_REASON_DEVICE = 5 /* MERCER_ERROR_RESOURCE: the GPU is missing, is full or has failed */
} mercer_reason;

typedef struct mercer_context mercer_context;
typedef struct mercer_options mercer_options;
typedef struct mercer_table mercer_table;
typedef struct mercer_model mercer_model;

/* Local. The library's version, such as "1.0.0". */
MERCER_API const char *mercer_version(void);

/* Local. NULL, unless OpenBLAS has taken this processor for a much older one. Then it is the value
 * that OPENBLAS_CORETYPE needs when the program starts, for the BLAS to run at full speed. */
MERCER_API const char *mercer_blas_coretype(void);

/* Local. Removes the running call's unfinished files. For a signal handler that interrupts the
 * calling thread and then ends the process. */
MERCER_API void mercer_remove_temporaries(void);

/* ---- Context: a communicator, the last error and the last report ---- */

/* Duplicates `comm`, which may be any intra-communicator. Destroy the context last. */
MERCER_API mercer_status mercer_context_create(MPI_Comm comm, mercer_context **context);
MERCER_API void mercer_context_destroy(mercer_context *context);

/* The same from a Fortran handle, or from mpi4py's comm.py2f(). */
MERCER_API mercer_status mercer_context_create_fortran(MPI_Fint comm, mercer_context **context);

/* Local. A context of this process alone, which needs no launcher. If MPI is not running, this
 * starts it outside any launcher's job, as MPI_THREAD_SERIALIZED, and finalises it at exit. So a
 * program that has its own use for MPI initialises it first. */
MERCER_API mercer_status mercer_context_create_alone(mercer_context **context);

/* Local. Declares that the process exists for this context's calls, as the command's does. Then all
 * its memory counts against "memory" and its age against "time-limit"; otherwise only a call's. */
MERCER_API void mercer_context_own_process(mercer_context *context);

/* Local. Why the last call failed, for people; valid until the next call. */
MERCER_API const char *mercer_context_message(const mercer_context *context);

/* Local. The same for programs. Like the status, it is the same on all ranks. */
MERCER_API mercer_reason mercer_context_reason(const mercer_context *context);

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

/* Local. That whole report as JSON, or NULL; valid until this is called again. */
MERCER_API const char *mercer_context_report(mercer_context *context);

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

/* Local. Appends a column of labels in UTF-8, borrowed likewise. They are read as a file's cells
 * are, so NULL, "" and "NA" are missing. */
MERCER_API mercer_status mercer_table_add_text(mercer_table *table, const char *name,
                                               const char *const *texts);

/* Local. Gives the table `count` features without names, borrowed likewise and matched by position.
 * Its named columns are then never features: they hold targets, weights and the like, as those of
 * a "target-file" do. Under the kernel "precomputed", the features are this rank's rows of
 * K(train, train) to fit, and of K(test, train) to predict. */
MERCER_API mercer_status mercer_table_set_features(mercer_table *table, int64_t count,
                                                   const double *values, int64_t row_stride,
                                                   int64_t column_stride);

/* Local. The same in compressed rows: row i has the entries [starts[i], starts[i + 1]), whose
 * indices ascend and count from 0. A model fitted to either form predicts from both. */
MERCER_API mercer_status mercer_table_set_sparse_features(mercer_table *table, int64_t count,
                                                          const int64_t *starts,
                                                          const int64_t *indices,
                                                          const double *values);

/* ---- Models ---- */

/* The model keeps no reference to the options or the table. It predicts with the fit's threads,
 * memory and seed. */
MERCER_API mercer_status mercer_model_fit(const mercer_options *options, const mercer_table *table,
                                          mercer_model **model);
MERCER_API mercer_status mercer_model_load(mercer_context *context, const char *path,
                                           mercer_model **model);
MERCER_API mercer_status mercer_model_save(const mercer_model *model, const char *path);
MERCER_API void mercer_model_destroy(mercer_model *model);

/* A model file's bytes, on rank 0; the others get NULL and 0. They are the caller's, to destroy. */
MERCER_API mercer_status mercer_model_save_buffer(const mercer_model *model, void **bytes,
                                                  int64_t *size);
MERCER_API void mercer_buffer_destroy(void *bytes);

/* Every rank passes all the bytes. The model keeps no reference to them. */
MERCER_API mercer_status mercer_model_load_buffer(mercer_context *context, const void *bytes,
                                                  int64_t size, mercer_model **model);

/* Local. Copies a text of the caller's own in UTF-8, such as JSON, which the model's file then
 * keeps and the library never interprets. Rank 0's is the one that is saved. NULL removes it. */
MERCER_API mercer_status mercer_model_set_attachment(mercer_model *model, const char *text);

/* Local. That text, or NULL; valid until it is set again. A loaded model has it on every rank. */
MERCER_API const char *mercer_model_attachment(const mercer_model *model);

/* Copies options of the command "predict", other than its files, in place of all that the model has
 * predicted with so far. They may change its outputs. After a failure the earlier ones stand. */
MERCER_API mercer_status mercer_model_set_options(mercer_model *model,
                                                  const mercer_options *options);

/* Local. The output columns, as the command writes them. */
MERCER_API int64_t mercer_model_output_count(const mercer_model *model);
MERCER_API const char *mercer_model_output_name(const mercer_model *model, int64_t column);

/* Local. A classifier predicts a class's index; this is its label, or NULL past the last. */
MERCER_API const char *mercer_model_class_label(const mercer_model *model, int64_t index);

/* Writes a row of outputs for each of this rank's rows. Columns are matched by name. */
MERCER_API mercer_status mercer_model_predict(mercer_model *model, const mercer_table *table,
                                              double *outputs, int64_t row_stride,
                                              int64_t column_stride);

/* The same for the values of the model's functions, sum_i a_i k(x_i, x) + b. For `svc` they are one
 * for each pair of classes, (0, 1), (0, 2), ..., (1, 2), ..., and positive for the later class. */
MERCER_API mercer_status mercer_model_decisions(mercer_model *model, const mercer_table *table,
                                                double *decisions, int64_t row_stride,
                                                int64_t column_stride);

/* The same for a Gaussian process's posterior covariance, with a column for each row of any rank.
 */
MERCER_API mercer_status mercer_model_covariance(mercer_model *model, const mercer_table *table,
                                                 double *covariance, int64_t row_stride,
                                                 int64_t column_stride);

/* ---- A model's parts. All are local. The centres are shared out in order, and each rank reads its
 * own. Numbers are copied into the caller's arrays; texts are the model's, and last as long. ----
 */

typedef enum mercer_size {
    MERCER_SIZE_FEATURES = 0,    /* with a column of "one-hot" counted as its indicators */
    MERCER_SIZE_FUNCTIONS = 1,   /* columns of coefficients */
    MERCER_SIZE_DECISIONS = 2,   /* columns of decisions, and offsets */
    MERCER_SIZE_CLASSES = 3,     /* 0 unless it classifies */
    MERCER_SIZE_CENTERS = 4,     /* on all ranks */
    MERCER_SIZE_OWN_CENTERS = 5, /* on this one */
    MERCER_SIZE_OWN_ENTRIES = 6  /* of those, if they are sparse; otherwise -1 */
} mercer_size;

MERCER_API int64_t mercer_model_size(const mercer_model *model, mercer_size size);

/* A row for each centre. An `svc` centre has a coefficient against each other class, in order. */
MERCER_API mercer_status mercer_model_coefficients(const mercer_model *model, double *coefficients,
                                                   int64_t row_stride, int64_t column_stride);
MERCER_API mercer_status mercer_model_offsets(const mercer_model *model, double *offsets);

/* A row for each centre, in the input's units. Only wide rows with few entries stay sparse. */
MERCER_API mercer_status mercer_model_centers(const mercer_model *model, double *centers,
                                              int64_t row_stride, int64_t column_stride);
MERCER_API mercer_status mercer_model_sparse_centers(const mercer_model *model, int64_t *starts,
                                                     int64_t *indices, double *values);

/* Each centre's row among all ranks' training rows, from 0: an SVM's support. A loaded model knows
 * them only if its kernel is precomputed. */
MERCER_API mercer_status mercer_model_center_rows(const mercer_model *model, int64_t *rows);

/* For `svc`: the index of each centre's class. */
MERCER_API mercer_status mercer_model_center_classes(const mercer_model *model, int64_t *classes);

/* One of the settings that its file keeps ("lambda", "eigenvalues"), as the report's are read. The
 * texts include "command" and "kernel", and are NULL where there is none. */
MERCER_API mercer_status mercer_model_number(const mercer_model *model, const char *key,
                                             int64_t index, double *value);
MERCER_API const char *mercer_model_text(const mercer_model *model, const char *key);

/* Its file's "command", "kernel", "settings" and "schema" as a JSON object, or NULL. */
MERCER_API const char *mercer_model_metadata(mercer_model *model);

/* ---- Whole commands ---- */

/* For the commands that make no model. `spectral` writes the cluster of each of this rank's rows,
 * or NaN for one that was left out. `psd` writes nothing, and answers by its status and report. */
MERCER_API mercer_status mercer_run_table(const mercer_options *options, const mercer_table *table,
                                          double *outputs, int64_t row_stride,
                                          int64_t column_stride);

/* Does what the `mercer` command does, from files to files. `arguments` are the command's
 * positional ones (DATA, MODEL). */
MERCER_API mercer_status mercer_run(const mercer_options *options, int64_t argument_count,
                                    const char *const *arguments);

#ifdef __cplusplus
}
#endif

#endif
