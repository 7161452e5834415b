/* The expected iterations are fits to runs on maps, tables of 8 features and molecules. They only
 * steer the choice: an iteration that falls behind them is given up. */
#include "solve/linear/preconditioner/preconditioner.h"

#include <string.h>

/* Up to this many dimensions, a few neighbours screen a point from the rest. */
enum { MAP_DIMENSIONS = 3 };

static double per_usual_digits(const struct linear_problem *problem) {
    return problem_digits(problem) / log(1e8);
}

/* The preconditioned condition number is 1 + |what is left of K| / D, and that norm is a small
 * multiple of what one more column would remove. */
static double with_diagonal(const struct linear_problem *problem, double gain, double floor) {
    floor = fmax(floor, DBL_EPSILON * problem->conditioning->trace);
    return 0.5 * problem_digits(problem) * sqrt(0.1 + 1.5 * gain / floor);
}

/* E cannot be smaller than the rounding in L^T L. */
static double low_rank_iterations(const struct linear_problem *problem,
                                  const struct preconditioner_size *size,
                                  struct spectrum_hint hint) {
    const struct conditioning *c = problem->conditioning;
    double rounding = size->precision == SINGLE ? FLT_EPSILON * c->trace : 0;
    return with_diagonal(problem, hint.gain + (rounding < c->likely_floor ? 0 : 3 * rounding),
                         hint.floor);
}

/* Neighbours explain what a rough kernel leaves, however much that is, and less of a smooth one. */
static double blocks_iterations(const struct linear_problem *problem,
                                const struct preconditioner_size *size, struct spectrum_hint hint) {
    double digits = per_usual_digits(problem);
    double diagonal = with_diagonal(problem, hint.gain, hint.floor) / digits;
    double iterations = 1.5 * pow(diagonal, 0.68);
    double rough = roughness(problem, hint.floor);
    if (rough > 0)
        iterations = fmin(iterations, 36 / sqrt(rough) * pow(256 / fmax(hint.rank, 1), 0.2) *
                                          pow((double)problem->traits.order / 20000, 0.4));
    if (problem->traits.dimensions <= MAP_DIMENSIONS)
        iterations = fmin(iterations, 2.5 * pow(diagonal, 0.3));
    return digits * fmax(6, iterations * pow(640 / (double)size->pattern.neighbors, 0.55));
}

static double rows_iterations(const struct linear_problem *problem,
                              const struct preconditioner_size *size, struct spectrum_hint hint) {
    (void)size;
    double alone = with_diagonal(problem, problem->conditioning->trace, hint.floor);
    if (problem->traits.dimensions > MAP_DIMENSIONS)
        return alone;
    return per_usual_digits(problem) *
           (roughness(problem, hint.floor) > 0.5 ? 12 : fmax(24, 0.5 * sqrt(alone)));
}

static const struct preconditioner_type low_rank = {true, false, {{1, 0}}, low_rank_iterations};

static const struct preconditioner_type blocks = {true,
                                                  true,
                                                  {{32, 128},
                                                   {64, 256},
                                                   {96, 384},
                                                   {128, 512},
                                                   {192, 768},
                                                   {256, 1024},
                                                   {384, 1536},
                                                   {512, 2048}},
                                                  blocks_iterations};

static const struct preconditioner_type rows = {false, true, {{1, 31}}, rows_iterations};

#define PRECONDITIONER_ADDRESS(name, text) &(name),
const struct preconditioner_type *const preconditioners[] = {
    PRECONDITIONERS(PRECONDITIONER_ADDRESS)};

#define PRECONDITIONER_TEXT(name, text) text,
static const char *const names[] = {PRECONDITIONERS(PRECONDITIONER_TEXT)};

const struct preconditioner_type *preconditioner_named(const char *name) {
    for (int i = 0; name && i < PRECONDITIONER_COUNT; i++)
        if (strcmp(names[i], name) == 0)
            return preconditioners[i];
    return NULL;
}

const char *preconditioner_name(const struct preconditioner_type *type) {
    int i = 0;
    while (i < PRECONDITIONER_COUNT - 1 && preconditioners[i] != type)
        i++;
    return names[i];
}
