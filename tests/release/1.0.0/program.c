/* A program written against mercer 1.0.0, which calls every function and checks what it gets.
 * It runs on any number of ranks, and takes a path at which it may save a model. */
#include <mercer.h>

#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

_Static_assert(MERCER_OK == 0 && MERCER_NOT_PSD == 1 && MERCER_ERROR_USAGE == 2 &&
                   MERCER_ERROR_INPUT == 3 && MERCER_ERROR_NUMERICAL == 4 &&
                   MERCER_ERROR_RESOURCE == 5 && MERCER_STOPPED == 75,
               "statuses keep their values");

enum { ROWS = 40 };
static const double LAMBDA = 0.5;

#define CHECK(condition) check(condition, #condition, __LINE__)

/* The last of several ranks has no rows. */
struct rows {
    int rank, first, count;
    double x[ROWS][2], y[ROWS], side[ROWS];
};

static void check(bool holds, const char *condition, int line) {
    if (!holds) {
        fprintf(stderr, "program.c:%d: failed: %s\n", line, condition);
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
}

static bool same(const char *text, const char *expected) {
    return text && strcmp(text, expected) == 0;
}

static bool near(double value, double expected) {
    return fabs(value - expected) <= 1e-7 * (1 + fabs(expected));
}

static double number(mercer_context *context, const char *key, int64_t index) {
    double value = NAN;
    CHECK(mercer_context_number(context, key, index, &value) == MERCER_OK);
    return value;
}

static void make_rows(struct rows *rows) {
    int ranks = 1;
    MPI_Comm_rank(MPI_COMM_WORLD, &rows->rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    int owners = ranks > 1 ? ranks - 1 : 1;
    rows->first = rows->rank < owners ? ROWS * rows->rank / owners : 0;
    rows->count = rows->rank < owners ? ROWS * (rows->rank + 1) / owners - rows->first : 0;
    for (int i = 0; i < ROWS; i++) {
        rows->x[i][0] = (i % 2 ? 2 : -2) + sin(i);
        rows->x[i][1] = cos(3.0 * i);
        rows->y[i] = rows->x[i][0] - 2 * rows->x[i][1] + sin(7.0 * i);
        rows->side[i] = i % 2 ? 7 : 3;
    }
}

/* The weights of ridge regression with a linear kernel, from the 2 x 2 normal equations. */
static void solve_ridge(const struct rows *rows, double weights[2]) {
    double aa = LAMBDA, ab = 0, bb = LAMBDA, ay = 0, by = 0;
    for (int i = 0; i < ROWS; i++) {
        double a = rows->x[i][0], b = rows->x[i][1];
        aa += a * a;
        ab += a * b;
        bb += b * b;
        ay += a * rows->y[i];
        by += b * rows->y[i];
    }
    weights[0] = (bb * ay - ab * by) / (aa * bb - ab * ab);
    weights[1] = (aa * by - ab * ay) / (aa * bb - ab * ab);
}

static mercer_table *make_table(mercer_context *context, const struct rows *rows,
                                const double *target) {
    mercer_table *table = NULL;
    CHECK(mercer_table_create(context, rows->count, &table) == MERCER_OK);
    CHECK(mercer_table_add(table, "x", 2, rows->x[rows->first], 2, 1) == MERCER_OK);
    if (target)
        CHECK(mercer_table_add(table, "y", 1, target + rows->first, 1, 1) == MERCER_OK);
    return table;
}

static mercer_options *linear_options(mercer_context *context, const char *command) {
    mercer_options *options = NULL;
    CHECK(mercer_options_create(context, command, &options) == MERCER_OK);
    CHECK(mercer_options_set(options, "kernel", "linear") == MERCER_OK);
    CHECK(mercer_options_set(options, "lambda", "0.5") == MERCER_OK);
    return options;
}

/* Destroys the options and its table, which the model must outlive. */
static mercer_model *fit(mercer_context *context, mercer_options *options, const struct rows *rows,
                         const double *target) {
    mercer_table *table = make_table(context, rows, target);
    mercer_model *model = NULL;
    CHECK(mercer_model_fit(options, table, &model) == MERCER_OK);
    mercer_table_destroy(table);
    mercer_options_destroy(options);
    return model;
}

static void predict(mercer_context *context, mercer_model *model, const struct rows *rows,
                    double *outputs, int64_t row_stride, int64_t column_stride) {
    mercer_table *table = make_table(context, rows, NULL);
    CHECK(mercer_model_predict(model, table, outputs, row_stride, column_stride) == MERCER_OK);
    mercer_table_destroy(table);
}

static void check_descriptions(void) {
    CHECK(strtol(mercer_version(), NULL, 10) >= 1);
    int found = 0;
    for (int64_t i = 0; mercer_command_describe(i, MERCER_FIELD_NAME); i++)
        if (same(mercer_command_describe(i, MERCER_FIELD_NAME), "predict")) {
            found++;
            CHECK(same(mercer_command_describe(i, MERCER_FIELD_ARGUMENT), "MODEL DATA"));
            CHECK(strstr(mercer_command_describe(i, MERCER_FIELD_HELP), "model") != NULL);
            CHECK(strstr(mercer_command_describe(i, MERCER_FIELD_EXAMPLE), "predict") != NULL);
        }
    for (int64_t i = 0; mercer_option_describe("svr", i, MERCER_FIELD_NAME); i++)
        if (same(mercer_option_describe("svr", i, MERCER_FIELD_NAME), "epsilon")) {
            found++;
            CHECK(same(mercer_option_describe("svr", i, MERCER_FIELD_ARGUMENT), "V"));
            CHECK(same(mercer_option_describe("svr", i, MERCER_FIELD_DEFAULT), ""));
            CHECK(same(mercer_option_describe("svr", i, MERCER_FIELD_GROUP), "Method"));
        }
    CHECK(found == 2);
}

static void check_ridge(mercer_context *context, const struct rows *rows, const char *path) {
    double weights[2], outputs[ROWS];
    solve_ridge(rows, weights);
    mercer_model *model = fit(context, linear_options(context, "krr"), rows, rows->y);
    CHECK(number(context, "n", 0) == ROWS);
    CHECK(near(number(context, "rkhs_norm", 0), hypot(weights[0], weights[1])));
    CHECK(number(context, "seconds.total", 0) > 0);
    CHECK(same(mercer_context_text(context, "solver"), "cholesky"));
    CHECK(mercer_context_text(context, "absent") == NULL);
    CHECK(mercer_model_save(model, path) == MERCER_OK);
    mercer_model_destroy(model);

    CHECK(mercer_model_load(context, path, &model) == MERCER_OK);
    CHECK(mercer_model_output_count(model) == 1);
    CHECK(same(mercer_model_output_name(model, 0), "prediction"));
    CHECK(mercer_model_class_label(model, 0) == NULL);
    predict(context, model, rows, outputs, 1, 1);
    for (int i = 0; i < rows->count; i++) {
        const double *x = rows->x[rows->first + i];
        CHECK(near(outputs[i], weights[0] * x[0] + weights[1] * x[1]));
    }
    mercer_model_destroy(model);
}

static void count_line(void *user, mercer_log_kind kind, const char *line) {
    int *lines = user;
    if (kind <= MERCER_LOG_WARNING && *line)
        lines[kind]++;
}

/* `path` holds the model of check_ridge. */
static void check_run(mercer_context *context, const struct rows *rows, const char *path) {
    double weights[2];
    solve_ridge(rows, weights);
    int lines[3] = {0};
    const char *arguments[] = {path, path};
    mercer_options *options = NULL;
    CHECK(mercer_options_create(context, "inner", &options) == MERCER_OK);
    mercer_context_set_log(context, count_line, lines);
    CHECK(mercer_run(options, 2, arguments) == MERCER_OK);
    mercer_context_set_log(context, NULL, NULL);
    CHECK((lines[MERCER_LOG_ANSWER] > 0) == (rows->rank == 0));
    CHECK(lines[MERCER_LOG_WARNING] == 0);
    CHECK(near(number(context, "inner_product", 0), pow(hypot(weights[0], weights[1]), 2)));
    CHECK(mercer_run(options, 1, arguments) == MERCER_ERROR_USAGE);
    mercer_options_destroy(options);
}

static void check_classes(mercer_context *context, const struct rows *rows) {
    double outputs[3][ROWS];
    mercer_model *model = fit(context, linear_options(context, "logistic"), rows, rows->side);
    CHECK(mercer_model_output_count(model) == 3);
    CHECK(same(mercer_model_output_name(model, 2), "probability_7"));
    CHECK(same(mercer_model_class_label(model, 0), "3"));
    CHECK(same(mercer_model_class_label(model, 1), "7"));
    CHECK(mercer_model_class_label(model, 2) == NULL);
    predict(context, model, rows, (double *)outputs, 1, ROWS);
    for (int i = 0; i < rows->count; i++) {
        int side = (rows->first + i) % 2;
        CHECK(outputs[0][i] == side);
        CHECK(outputs[1 + side][i] > 0.5);
        CHECK(near(outputs[1][i] + outputs[2][i], 1));
    }
    mercer_model_destroy(model);
}

static double shifted_square(void *user, double target, double value, double *slope,
                             double *curvature) {
    double error = value - target - *(const double *)user;
    *slope = 2 * error;
    *curvature = 2;
    return error * error;
}

/* The square of an error less a shift gives ridge regression with an intercept, plus that shift. */
static void check_own_loss(mercer_context *context, const struct rows *rows) {
    double shift = 3, own[ROWS], ridge[ROWS];
    mercer_options *options = linear_options(context, "huber");
    CHECK(mercer_options_set_loss(options, shifted_square, &shift) == MERCER_OK);
    mercer_model *model = fit(context, options, rows, rows->y);
    predict(context, model, rows, own, 1, 1);
    mercer_model_destroy(model);

    options = linear_options(context, "krr");
    CHECK(mercer_options_set(options, "intercept", NULL) == MERCER_OK);
    model = fit(context, options, rows, rows->y);
    predict(context, model, rows, ridge, 1, 1);
    mercer_model_destroy(model);
    for (int i = 0; i < rows->count; i++)
        CHECK(near(own[i], ridge[i] + shift));
}

static int stop_on_rank_0(void *user, const char *phase, double fraction) {
    CHECK(phase && fraction >= 0 && fraction <= 1);
    return ((const struct rows *)user)->rank == 0;
}

static void check_failures(mercer_context *context, struct rows *rows) {
    mercer_options *options = NULL;
    mercer_model *model = NULL;
    CHECK(mercer_options_create(context, "absent", &options) == MERCER_ERROR_USAGE);
    CHECK(strstr(mercer_context_message(context), "absent") != NULL);
    CHECK(mercer_model_load(context, "absent/model.h5", &model) == MERCER_ERROR_INPUT);
    CHECK(mercer_model_save(NULL, "absent/model.h5") == MERCER_ERROR_USAGE);

    options = linear_options(context, "krr");
    mercer_table *table = make_table(context, rows, rows->y);
    CHECK(mercer_options_set(options, "absent", "1") == MERCER_ERROR_USAGE);
    mercer_context_set_progress(context, stop_on_rank_0, rows);
    CHECK(mercer_model_fit(options, table, &model) == MERCER_STOPPED);
    mercer_context_set_progress(context, NULL, NULL);
    CHECK(mercer_model_fit(options, table, &model) == MERCER_OK);
    CHECK(mercer_model_save(model, "absent/model.h5") == MERCER_ERROR_RESOURCE);
    mercer_model_destroy(model);
    CHECK(mercer_options_set(options, "lambda", "0") == MERCER_OK);
    CHECK(mercer_model_fit(options, table, &model) == MERCER_ERROR_NUMERICAL);
    mercer_table_destroy(table);
    mercer_options_destroy(options);
}

int main(int argc, char **argv) {
    int provided = 0;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    CHECK(argc == 2);
    struct rows rows;
    make_rows(&rows);
    mercer_context *context = NULL;
    CHECK(mercer_context_create(MPI_COMM_WORLD, &context) == MERCER_OK);
    check_descriptions();
    check_failures(context, &rows);
    check_ridge(context, &rows, argv[1]);
    check_run(context, &rows, argv[1]);
    check_classes(context, &rows);
    check_own_loss(context, &rows);
    mercer_context_destroy(context);
    if (rows.rank == 0)
        CHECK(remove(argv[1]) == 0);
    MPI_Finalize();
    return EXIT_SUCCESS;
}
