/* Kernel ridge regression through the C API: learns sin(x) from rows spread over the ranks.
 *
 *     mpicc ridge.c $(pkg-config --cflags --libs mercer) -lm -o ridge \
 *         -Wl,-rpath,"$(pkg-config --variable=libdir mercer)"
 *     mpirun -np 2 ./ridge
 */
#include <mercer.h>

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { ROWS = 600 };

static void check(mercer_context *context, mercer_status status) {
    if (status != MERCER_OK) {
        fprintf(stderr, "ridge: %s\n", mercer_context_message(context));
        MPI_Abort(MPI_COMM_WORLD, (int)status);
    }
}

/* Each rank passes its own rows, and may have none. */
static mercer_model *fit(mercer_context *context, int rank, int ranks) {
    double x[ROWS], y[ROWS];
    int first = ROWS * rank / ranks, count = ROWS * (rank + 1) / ranks - first;
    for (int i = 0; i < count; i++) {
        x[i] = 0.01 * (first + i);
        y[i] = sin(x[i]);
    }
    mercer_table *table = NULL;
    check(context, mercer_table_create(context, count, &table));
    check(context, mercer_table_add(table, "x", 1, x, 1, 1));
    check(context, mercer_table_add(table, "y", 1, y, 1, 1));

    /* A kernel or a penalty that is left out is chosen from the rows. */
    mercer_options *options = NULL;
    check(context, mercer_options_create(context, "krr", &options));
    check(context, mercer_options_set(options, "target", "y"));
    check(context, mercer_options_set(options, "kernel", "rbf(l=1)"));
    check(context, mercer_options_set(options, "lambda", "0.01"));

    mercer_model *model = NULL;
    check(context, mercer_model_fit(options, table, &model));
    mercer_options_destroy(options);
    mercer_table_destroy(table);
    return model;
}

/* All ranks take part, and each gets the predictions for the rows that it supplied. */
static void predict(mercer_context *context, mercer_model *model, int rank) {
    const double x[] = {0.5, 1.5, 4.0};
    double f[3];
    int count = rank == 0 ? 3 : 0;
    mercer_table *table = NULL;
    check(context, mercer_table_create(context, count, &table));
    check(context, mercer_table_add(table, "x", 1, x, 1, 1));
    check(context, mercer_model_predict(model, table, f, 1, 1));
    mercer_table_destroy(table);
    for (int i = 0; i < count; i++)
        printf("f(%g) = %.9f, and sin is %.9f\n", x[i], f[i], sin(x[i]));
}

int main(int argc, char **argv) {
    int provided = 0, rank = 0, ranks = 1;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);

    mercer_context *context = NULL;
    mercer_status status = mercer_context_create(MPI_COMM_WORLD, &context);
    check(context, status);
    mercer_model *model = fit(context, rank, ranks);

    double norm = 0;
    check(context, mercer_context_number(context, "rkhs_norm", 0, &norm));
    if (rank == 0)
        printf("norm = %.9f\n", norm);
    predict(context, model, rank);

    mercer_model_destroy(model);
    mercer_context_destroy(context);
    MPI_Finalize();
    return EXIT_SUCCESS;
}
