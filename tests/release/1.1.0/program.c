/* A program written against mercer 1.1.0, which calls every function that is new in it and checks
 * what it gets. It runs on any number of ranks. */
#include <mercer.h>

#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

_Static_assert(MERCER_SIZE_FEATURES == 0 && MERCER_SIZE_FUNCTIONS == 1 &&
                   MERCER_SIZE_DECISIONS == 2 && MERCER_SIZE_CLASSES == 3 &&
                   MERCER_SIZE_CENTERS == 4 && MERCER_SIZE_OWN_CENTERS == 5 &&
                   MERCER_SIZE_OWN_ENTRIES == 6,
               "sizes keep their values");

enum { ROWS = 20, WIDE = 1000000 };
static const double SHIFT = 0.5; /* lambda, or the noise */

#define CHECK(condition) check(condition, #condition, __LINE__)
#define OK(call) check((call) == MERCER_OK, #call, __LINE__)

/* One feature, so that a linear kernel has closed forms. The last of several ranks has no rows. */
struct rows {
    int rank, first, count;
    double x[ROWS], y[ROWS];
    double xx, xy; /* sums over all rows */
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

static bool mentions(const char *text, const char *part) {
    return text && strstr(text, part);
}

static bool near(double value, double expected) {
    return fabs(value - expected) <= 1e-7 * (1 + fabs(expected));
}

/* Even rows lie at -2 and below, and odd ones at 2 and above. */
static struct rows make_rows(MPI_Comm comm) {
    struct rows rows = {0};
    int ranks = 1;
    MPI_Comm_rank(comm, &rows.rank);
    MPI_Comm_size(comm, &ranks);
    int owners = ranks > 1 ? ranks - 1 : 1;
    rows.first = rows.rank < owners ? ROWS * rows.rank / owners : 0;
    rows.count = rows.rank < owners ? ROWS * (rows.rank + 1) / owners - rows.first : 0;
    for (int i = 0; i < ROWS; i++) {
        rows.x[i] = (i % 2 ? 1 : -1) * (2 + 0.05 * (i - i % 2));
        rows.y[i] = 3 * rows.x[i] + sin(7.0 * i);
        rows.xx += rows.x[i] * rows.x[i];
        rows.xy += rows.x[i] * rows.y[i];
    }
    return rows;
}

static mercer_table *make_table(mercer_context *context, const struct rows *rows) {
    mercer_table *table = NULL;
    OK(mercer_table_create(context, rows->count, &table));
    OK(mercer_table_set_features(table, 1, rows->x + rows->first, 1, 1));
    return table;
}

/* `settings` has names and values in turn, and then NULL. */
static mercer_options *make_options(mercer_context *context, const char *command,
                                    const char *const *settings) {
    mercer_options *options = NULL;
    OK(mercer_options_create(context, command, &options));
    for (; *settings; settings += 2)
        OK(mercer_options_set(options, settings[0], settings[1]));
    return options;
}

#define OPTIONS(command, ...) make_options(context, command, (const char *[]){__VA_ARGS__, NULL})

/* Destroys the options. */
static mercer_model *fit(mercer_options *options, const mercer_table *table) {
    mercer_model *model = NULL;
    OK(mercer_model_fit(options, table, &model));
    mercer_options_destroy(options);
    return model;
}

static void check_ridge(mercer_context *context, const struct rows *rows) {
    double slope = rows->xy / (rows->xx + SHIFT), lambda = 0, offset = 1;
    double alpha[ROWS], centers[ROWS];
    int64_t places[ROWS];
    mercer_table *table = make_table(context, rows);
    OK(mercer_table_add(table, "y", 1, rows->y + rows->first, 1, 1));
    mercer_model *model = fit(OPTIONS("krr", "kernel", "linear", "lambda", "0.5"), table);
    CHECK(mentions(mercer_context_report(context), "\"rkhs_norm\""));
    CHECK(mentions(mercer_model_metadata(model), "\"schema\""));
    CHECK(same(mercer_model_text(model, "command"), "krr"));
    OK(mercer_model_number(model, "lambda", 0, &lambda));
    CHECK(lambda == SHIFT);
    CHECK(mercer_model_size(model, MERCER_SIZE_CENTERS) == ROWS);
    CHECK(mercer_model_size(model, MERCER_SIZE_OWN_ENTRIES) == -1);
    OK(mercer_model_offsets(model, &offset));
    CHECK(offset == 0);
    OK(mercer_model_coefficients(model, alpha, 1, 1));
    OK(mercer_model_centers(model, centers, 1, 1));
    OK(mercer_model_center_rows(model, places));
    for (int64_t i = 0; i < mercer_model_size(model, MERCER_SIZE_OWN_CENTERS); i++) {
        CHECK(centers[i] == rows->x[places[i]]);
        CHECK(near(alpha[i], (rows->y[places[i]] - slope * centers[i]) / SHIFT));
    }
    mercer_model_destroy(model);
    mercer_table_destroy(table);
}

static void check_classes(mercer_context *context, const struct rows *rows) {
    const char *labels[ROWS];
    double decisions[ROWS];
    int64_t places[ROWS], classes[ROWS];
    for (int i = 0; i < ROWS; i++)
        labels[i] = i % 2 ? "right" : "left";
    mercer_table *table = make_table(context, rows);
    OK(mercer_table_add_text(table, "side", labels + rows->first));
    mercer_model *model = fit(OPTIONS("svc", "kernel", "linear", "tolerance", "1e-10"), table);
    CHECK(same(mercer_model_class_label(model, 1), "right"));
    CHECK(mercer_model_size(model, MERCER_SIZE_CENTERS) == 2);
    OK(mercer_model_center_rows(model, places));
    OK(mercer_model_center_classes(model, classes));
    for (int64_t i = 0; i < mercer_model_size(model, MERCER_SIZE_OWN_CENTERS); i++)
        CHECK(places[i] < 2 && classes[i] == places[i]);
    OK(mercer_model_decisions(model, table, decisions, 1, 1));
    for (int i = 0; i < rows->count; i++)
        CHECK(near(decisions[i], rows->x[rows->first + i] / 2));
    mercer_model_destroy(model);
    mercer_table_destroy(table);
}

/* The feature is the last of WIDE. */
static void check_sparse(mercer_context *context, const struct rows *rows) {
    int64_t starts[ROWS + 1], indices[ROWS], kept_starts[ROWS + 1], kept_indices[ROWS];
    int64_t places[ROWS];
    double values[ROWS];
    for (int i = 0; i < ROWS; i++) {
        starts[i] = i;
        indices[i] = WIDE - 1;
    }
    starts[ROWS] = ROWS;
    mercer_table *table = NULL;
    OK(mercer_table_create(context, rows->count, &table));
    OK(mercer_table_set_sparse_features(table, WIDE, starts, indices, rows->x + rows->first));
    OK(mercer_table_add(table, "y", 1, rows->y + rows->first, 1, 1));
    mercer_model *model = fit(OPTIONS("krr", "kernel", "linear", "lambda", "0.5"), table);
    int64_t own = mercer_model_size(model, MERCER_SIZE_OWN_CENTERS);
    CHECK(mercer_model_size(model, MERCER_SIZE_OWN_ENTRIES) == own);
    OK(mercer_model_center_rows(model, places));
    OK(mercer_model_sparse_centers(model, kept_starts, kept_indices, values));
    for (int64_t i = 0; i < own; i++)
        CHECK(kept_starts[i] == i && kept_indices[i] == WIDE - 1 &&
              values[i] == rows->x[places[i]]);
    mercer_model_destroy(model);
    mercer_table_destroy(table);
}

/* Destroys the model, and returns its copy. */
static mercer_model *through_buffer(mercer_context *context, int rank, mercer_model *model) {
    void *bytes = NULL;
    int64_t size = 0;
    OK(mercer_model_save_buffer(model, &bytes, &size));
    mercer_model_destroy(model);
    CHECK((size > 0) == (rank == 0));
    MPI_Bcast(&size, 1, MPI_INT64_T, 0, MPI_COMM_WORLD);
    void *room = malloc((size_t)size);
    CHECK(room != NULL);
    MPI_Bcast(rank == 0 ? bytes : room, (int)size, MPI_BYTE, 0, MPI_COMM_WORLD);
    OK(mercer_model_load_buffer(context, rank == 0 ? bytes : room, size, &model));
    mercer_buffer_destroy(bytes);
    free(room);
    return model;
}

static void check_process(mercer_context *context, const struct rows *rows) {
    double covariance[ROWS][ROWS], means[ROWS];
    mercer_table *table = make_table(context, rows);
    OK(mercer_table_add(table, "y", 1, rows->y + rows->first, 1, 1));
    mercer_options *options = OPTIONS("gp", "kernel", "1*linear", "noise", "0.5", "mean", "zero");
    mercer_model *model = through_buffer(context, rows->rank, fit(options, table));
    CHECK(mercer_model_output_count(model) == 3);
    OK(mercer_model_covariance(model, table, (double *)covariance, ROWS, 1));
    options = OPTIONS("predict", "mean-only", NULL);
    OK(mercer_model_set_options(model, options));
    mercer_options_destroy(options);
    CHECK(mercer_model_output_count(model) == 1);
    OK(mercer_model_predict(model, table, means, 1, 1));
    for (int i = 0; i < rows->count; i++) {
        double scaled = rows->x[rows->first + i] / (rows->xx + SHIFT);
        CHECK(near(means[i], scaled * rows->xy));
        for (int j = 0; j < ROWS; j++)
            CHECK(near(covariance[i][j], scaled * SHIFT * rows->x[j]));
    }
    mercer_model_destroy(model);
    mercer_table_destroy(table);
}

static void check_alone(void) {
    struct rows rows = make_rows(MPI_COMM_SELF);
    double clusters[ROWS];
    mercer_context *context = NULL;
    OK(mercer_context_create_alone(&context));
    mercer_context_own_process(context);
    mercer_table *table = make_table(context, &rows);
    mercer_options *options = OPTIONS("spectral", "kernel", "rbf(l=1)", "clusters", "2");
    OK(mercer_run_table(options, table, clusters, 1, 1));
    CHECK(clusters[0] != clusters[1]);
    for (int i = 0; i < ROWS; i++)
        CHECK(clusters[i] == clusters[i % 2]);
    mercer_options_destroy(options);
    mercer_table_destroy(table);
    mercer_context_destroy(context);
}

static void check_kernel_names(void) {
    int found = 0;
    for (int64_t i = 0; mercer_kernel_name(i); i++)
        found += same(mercer_kernel_name(i), "spherical");
    CHECK(found == 1);
}

int main(int argc, char **argv) {
    int provided = 0;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    struct rows rows = make_rows(MPI_COMM_WORLD);
    mercer_context *context = NULL;
    OK(mercer_context_create_fortran(MPI_Comm_c2f(MPI_COMM_WORLD), &context));
    mercer_remove_temporaries(); /* harmless between calls */
    check_kernel_names();
    check_ridge(context, &rows);
    check_classes(context, &rows);
    check_sparse(context, &rows);
    check_process(context, &rows);
    mercer_context_destroy(context);
    check_alone();
    MPI_Finalize();
    return EXIT_SUCCESS;
}
