#include "methods/gp/problem.h"

#include "core/memory/memory.h"
#include "methods/gp/fit.h"

struct gp_problem gp_problem_of_fit(const struct gp_fit *f) {
    const struct fit *fit = f->fit;
    return (struct gp_problem){.settings = &f->settings,
                               .kernel = &fit->model->kernel,
                               .rows = fit->rows->layout.total,
                               .targets = fit->rows->target_count,
                               .trend_count = fit->rows->trend_count,
                               .patterns = f->observations.pattern_count,
                               .place = fit->grid.place,
                               .room = memory_available(fit->ctx),
                               .searchable = fit->rows->layout.total};
}

struct gp_problem gp_problem_of_plan(const struct forecast *f, const struct gp_settings *settings) {
    const struct workload *w = f->workload;
    return (struct gp_problem){.settings = settings,
                               .kernel = w->kernel,
                               .rows = w->rows,
                               .targets = w->columns,
                               .trend_count = w->trend_count,
                               .patterns = max64(w->patterns, 1),
                               .place = f->place,
                               .room = f->room,
                               .searchable = w->rows,
                               .missing = w->missing};
}

int64_t gp_searched_rows(const struct gp_problem *problem) {
    return gp_likelihood_rows(problem->settings, problem->searchable, problem->targets);
}

int64_t gp_search_count(const struct gp_problem *problem) {
    return gp_separates(problem->settings, problem->targets) ? problem->targets : 1;
}

int64_t gp_group_count(const struct gp_problem *problem) {
    return max64(gp_search_count(problem), problem->patterns);
}

int64_t gp_largest_group(const struct gp_problem *problem) {
    return problem->targets - gp_group_count(problem) + 1;
}

int64_t gp_basis_count(const struct gp_problem *problem) {
    return problem->settings->mean == MEAN_ESTIMATED ? 1 + problem->trend_count : 0;
}

static double column_bytes(const struct gp_problem *problem, int64_t columns) {
    return (double)grid_share(problem->place, problem->rows) * (double)columns * sizeof(double);
}

double gp_held_bytes(const struct gp_problem *problem) {
    int64_t observations = problem->targets + problem->patterns;
    int64_t extras = gp_group_count(problem) + problem->trend_count;
    return column_bytes(problem, observations + problem->targets + extras);
}

double gp_validation_bytes(const struct gp_problem *problem) {
    int64_t groups = gp_group_count(problem);
    int64_t deviations = groups > 1 ? problem->targets : 1;
    return column_bytes(problem, 2 * problem->targets + 2 * deviations + groups + 1);
}

struct estimate *gp_forecast_expansion(struct forecast *f, const struct gp_problem *problem) {
    struct estimate *step = forecast_prediction(f, problem->rows);
    step->bytes -= column_bytes(problem, problem->targets);
    return step;
}
