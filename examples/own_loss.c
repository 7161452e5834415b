/* A loss of your own through the C API: Poisson regression, where f is the logarithm of a rate.
 *
 *     mpicc own_loss.c $(pkg-config --cflags --libs mercer) -lm -o own_loss \
 *         -Wl,-rpath,"$(pkg-config --variable=libdir mercer)"
 *     mpirun -np 2 ./own_loss
 */
#include <mercer.h>

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { DAYS = 365 };

/* Minus the log likelihood of a count, up to a constant, and its derivatives in the log rate. */
static double poisson(void *user, double count, double log_rate, double *slope, double *curvature) {
    (void)user;
    double rate = exp(log_rate);
    *slope = rate - count;
    *curvature = rate;
    return rate - count * log_rate;
}

static double true_rate(double day) {
    return 20 * exp(sin(day / 58));
}

static void check(mercer_context *context, mercer_status status) {
    if (status != MERCER_OK) {
        fprintf(stderr, "own_loss: %s\n", mercer_context_message(context));
        MPI_Abort(MPI_COMM_WORLD, (int)status);
    }
}

/* Rank 0 supplies every row here; the library spreads the work over all the ranks. */
static void fit_and_print(mercer_context *context, int rows) {
    double days[DAYS], counts[DAYS], log_rates[DAYS];
    for (int i = 0; i < rows; i++) {
        days[i] = i;
        counts[i] = round(true_rate(i)) + i % 5 - 2;
    }
    mercer_table *table = NULL;
    check(context, mercer_table_create(context, rows, &table));
    check(context, mercer_table_add(table, "day", 1, days, 1, 1));
    check(context, mercer_table_add(table, "count", 1, counts, 1, 1));

    mercer_options *options = NULL;
    check(context, mercer_options_create(context, "huber", &options));
    check(context, mercer_options_set(options, "kernel", "rbf(l=60)"));
    check(context, mercer_options_set(options, "lambda", "1"));
    check(context, mercer_options_set_loss(options, poisson, NULL));

    mercer_model *model = NULL;
    check(context, mercer_model_fit(options, table, &model));
    check(context, mercer_model_predict(model, table, log_rates, 1, 1));
    for (int i = 30; i < rows; i += 60)
        printf("day %3d: rate %.2f, truly %.2f\n", i, exp(log_rates[i]), true_rate(i));
    mercer_model_destroy(model);
    mercer_options_destroy(options);
    mercer_table_destroy(table);
}

int main(int argc, char **argv) {
    int provided = 0, rank = 0;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    mercer_context *context = NULL;
    mercer_status status = mercer_context_create(MPI_COMM_WORLD, &context);
    check(context, status);
    fit_and_print(context, rank == 0 ? DAYS : 0);
    mercer_context_destroy(context);
    MPI_Finalize();
    return EXIT_SUCCESS;
}
