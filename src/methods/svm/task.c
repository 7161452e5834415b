/* What the commands ask of a machine, and the memory that it gets. */
#include "core/collective.h"
#include "core/memory/memory.h"
#include "methods/svm/svm.h"

const struct option svm_options[] = {
    {"cost", OPTION_TUNABLE_POSITIVE, "C", "", GROUP_METHOD,
     .help = "the cost of a margin error; left out, it is set from the data"},
    {0}};

struct svm_task svm_task_from(const struct fit *fit) {
    const options *opts = fit->opts;
    return (struct svm_task){
        .ctx = fit->ctx,
        .kernel = &fit->model->kernel,
        .rows = fit->rows,
        .class_count = fit->model->schema.class_count,
        .class_labels = fit->model->schema.class_labels,
        .below = -1,
        .above = 1,
        .settings = {.tolerance = option_number(opts, "tolerance"),
                     .max_iterations = option_integer(opts, "max-iterations")}};
}

/* A ridge's coefficients are its errors over lambda, and the cost is the bound on coefficients.
 *
 * The solver's steps for each row grow with the cost times the free rows, which are about as many
 * as the fit's degrees of freedom. So the cost shrinks where those may outnumber the pilot's rows.
 */
double svm_regression_cost(const struct fit *fit) {
    const struct pilot_estimate *pilot = &fit->pilot;
    if (pilot->lambda == 0)
        return 0;
    double free_rows = (1 - pilot->slack) * (double)fit->rows->layout.total;
    return pilot->error / pilot->lambda / fmax(1, free_rows / PILOT_ROWS);
}

bool svm_budget(context *ctx, double bytes, double *cache_bytes) {
    if (!memory_require(ctx, bytes, "training", "use more nodes, or fewer rows (--train-rows)"))
        return false;
    *cache_bytes = qp_cache_bytes(memory_available(ctx) - largest_across(ctx, bytes));
    return true;
}
