#include "select/pilot/branch.h"

#include "core/collective.h"
#include "core/text/text.h"
#include "operator/cross.h"

#include <math.h>
#include <string.h>

enum { DISTANCE_ROWS = 600, SCALE_ROWS = 200 };

/* Lengths run from an eighth of the distance between neighbours to 32 times the median distance,
 * and lambda up to a thousand times the kernel's variance. */
enum { STEPS_BELOW_NEAREST = 6, LONGEST_STEP = 10, HIGHEST_LAMBDA_STEP = 6 };

/* As shares of K's trace: the least lambda to choose, and one that is lost in rounding. */
static const double safe_share = 1e-12;
static const double rounding_share = 1e-14;

/* Before any fit, errors are guessed at this share of the target's deviation. */
static const double guessed_error = 0.3;

/* Only rank 0 offers its rows, so that the rank count changes nothing. */
static bool bind_kernel(const struct pilot_request *request, struct branch *branch) {
    struct pool pool = {.ctx = branch->kernel.pool.ctx};
    int64_t count = pool.ctx->rank == 0 ? min64(branch->points.count, DISTANCE_ROWS) : 0;
    struct points points = points_slice(&branch->points, 0, count);
    struct layout layout;
    bool ok = layout_from_count(&pool, count, &layout) &&
              kernel_bind(&branch->kernel, request->schema, &layout, &points);
    pool_release(&pool);
    return ok;
}

static bool list_lengths(struct pool *pool, struct branch *branch) {
    const struct kernel *kernel = &branch->kernel;
    int64_t count = 0;
    for (int64_t t = 0; t < kernel->term_count; t++)
        count += kernel->terms[t].length_count;
    branch->medians = NEW(pool, count, double);
    if (!agree(pool->ctx))
        return false;
    double *next = branch->medians;
    for (int64_t t = 0; t < kernel->term_count; t++) {
        const struct term *term = &kernel->terms[t];
        if (!term->open_length)
            continue;
        for (int64_t k = 0; k < term->length_count; k++)
            *next++ = term->lengths[k].value;
        branch->smooth = branch->smooth && term_is_smooth(term);
        int nearest = (int)lround(2 * log2(term->nearest_length / term->median_length));
        if (branch->length_count < MOST_LENGTHS)
            branch->nearest_steps[branch->length_count++] = nearest;
    }
    return true;
}

/* The mean of k(x, x), and the variance of the points in feature space; both times the mean weight.
 */
struct kernel_size {
    double diagonal, variance;
    double weight; /* that mean */
};

static bool measure_kernel(const struct pilot_sample *sample, struct branch *branch,
                           struct kernel_size *size) {
    struct pool pool = {.ctx = branch->kernel.pool.ctx};
    int64_t n = min64(sample->count, SCALE_ROWS);
    double *matrix = NEW(&pool, n * n, double);
    bool ok = matrix && candidate_fill(&(struct pilot_candidate){.branch = branch}, n, matrix);
    double diagonal = 0;
    double entries = 0;
    double weight = 0;
    for (int64_t j = 0; ok && j < n; j++) {
        diagonal += matrix[j + j * n] / (double)n;
        entries += matrix[j + j * n] / (double)(n * n);
        for (int64_t i = j + 1; i < n; i++)
            entries += 2 * matrix[i + j * n] / (double)(n * n);
    }
    for (int64_t i = 0; i < sample->count; i++)
        weight += (sample->rows.weights ? sample->rows.weights[i] : 1) / (double)sample->count;
    pool_release(&pool);
    size->weight = weight;
    size->diagonal = isnormal(diagonal) ? fabs(diagonal) * weight : weight;
    size->variance = fabs(diagonal - entries) * weight;
    if (!(size->variance > safe_share * size->diagonal))
        size->variance = size->diagonal;
    broadcast(pool.ctx, size, sizeof *size, 0);
    return agree(pool.ctx);
}

static int lambda_step_of(const struct branch *branch, double lambda) {
    return (int)ceil(2 * log10(lambda / branch->lambda_unit) - 0.1);
}

/* The written penalty as a lambda; for a noise, beside a kernel of the target's own variance. */
static double written_lambda(const struct pilot_problem *problem, const struct pilot_sample *sample,
                             struct kernel_size size) {
    if (problem->written == LAMBDA_TIMES_ERROR)
        return problem->lambda * guessed_error * sample->unit;
    if (problem->written == LAMBDA_NOISE)
        return fmin(problem->lambda / (sample->unit * sample->unit), 1e9) * size.variance;
    return problem->lambda;
}

static void bound_lambda(const struct pilot_request *request, const struct pilot_sample *sample,
                         struct kernel_size size, struct branch *branch) {
    const struct pilot_problem *problem = &request->problem;
    double trace = size.diagonal * (double)request->rows->layout.total;
    double written = written_lambda(problem, sample, size);
    bool is_given = problem->written == LAMBDA_GIVEN || problem->written == LAMBDA_TIMES_ERROR;
    branch->interpolates = problem->written != LAMBDA_FREE && written < rounding_share * trace;
    if (is_given || branch->interpolates) {
        branch->lambda_unit = fmax(written, rounding_share * trace);
        return;
    }
    double least = fmax(problem->least_lambda * size.variance, safe_share * trace);
    if (problem->written == LAMBDA_NOISE) {
        least = fmin(least, written);
        branch->known_noise = problem->lambda / (sample->unit * sample->unit * size.weight);
    }
    branch->lambda_unit = size.variance;
    branch->least_lambda_step = lambda_step_of(branch, least);
    branch->most_lambda_step = (int)max64(HIGHEST_LAMBDA_STEP, branch->least_lambda_step);
}

bool branch_create(struct pool *pool, const struct pilot_request *request,
                   const struct pilot_sample *sample, const char *expression,
                   const struct points *points, struct branch *branch) {
    *branch = (struct branch){.points = *points, .smooth = true};
    kernel_parse(pool->ctx, expression, &branch->kernel);
    branch->kernel.matrix = request->kernel->matrix;
    struct kernel_size size;
    if (!agree(pool->ctx) || !bind_kernel(request, branch) || !list_lengths(pool, branch) ||
        !measure_kernel(sample, branch, &size))
        return false;
    bound_lambda(request, sample, size, branch);
    return true;
}

/* The lower triangle of the kernel among the first `count` points. */
static bool fill_lower(const struct kernel *kernel, const struct points *all, int64_t count,
                       double *matrix) {
    struct pool pool = {.ctx = kernel->pool.ctx};
    struct points points = points_slice(all, 0, count);
    bool ok = cross_fill_lower(cross_among(&pool, kernel, &points), matrix, count);
    pool_release(&pool);
    return ok;
}

static bool has_one_length(const struct kernel *kernel) {
    return kernel->root->kind == NODE_TERM && kernel->terms->open_length && !kernel->terms->ard;
}

bool branch_keep_distances(struct pool *pool, struct branch *branch, int count,
                           const struct branch *earlier) {
    if (!has_one_length(&branch->kernel))
        return true;
    struct term term = branch->kernel.terms[0];
    int64_t n = min64(branch->points.count, DISTANCE_ROWS);
    branch->distance_rows = n;
    for (int b = 0; b < count; b++)
        if (earlier[b].standardized == branch->standardized &&
            earlier[b].kernel.terms[0].family->metric == term.family->metric)
            branch->distances = earlier[b].distances;
    if (branch->distances)
        return true;
    term.profile = (struct profile){.shape = SHAPE_IDENTITY, .scale = 1};
    struct kernel metric = branch->kernel;
    metric.terms = &term;
    double *distances = NEW(pool, n * n, double);
    branch->distances = distances;
    return distances && fill_lower(&metric, &branch->points, n, distances);
}

static int clamp(int value, int least, int most) {
    return (int)max64(least, min64(value, most));
}

void candidate_confine(struct pilot_candidate *candidate) {
    const struct branch *branch = candidate->branch;
    for (int k = 0; k < branch->length_count; k++)
        candidate->length_steps[k] =
            clamp(candidate->length_steps[k], branch->nearest_steps[k] - STEPS_BELOW_NEAREST,
                  LONGEST_STEP);
    candidate->lambda_step =
        clamp(candidate->lambda_step, branch->least_lambda_step, branch->most_lambda_step);
}

void candidate_apply(const struct pilot_candidate *candidate) {
    struct kernel *kernel = &candidate->branch->kernel;
    const double *median = candidate->branch->medians;
    int64_t open = 0;
    for (int64_t t = 0; t < kernel->term_count; t++) {
        struct term *term = &kernel->terms[t];
        if (!term->open_length)
            continue;
        double factor = exp2(candidate->length_steps[min64(open, MOST_LENGTHS - 1)] / 2.0);
        open++;
        for (int64_t k = 0; k < term->length_count; k++)
            term->lengths[k].value = round_to_six_digits(factor * *median++);
    }
    kernel_refresh(kernel);
}

double candidate_lambda(const struct pilot_candidate *candidate) {
    return round_to_six_digits(candidate->branch->lambda_unit *
                               pow(10, candidate->lambda_step / 2.0));
}

static void fill_from_distances(const struct branch *branch, int64_t count, double *matrix) {
    struct profile profile = branch->kernel.terms[0].profile;
    profile.amplitude = 1;
    _Alignas(64) double column[DISTANCE_ROWS + PANEL] = {0};
    for (int64_t j = 0; j < count; j++) {
        size_t bytes = (size_t)(count - j) * sizeof(double);
        memcpy(column, branch->distances + j + j * branch->distance_rows, bytes);
        branch->kernel.simd->apply(&profile, padded(count - j), column);
        memcpy(matrix + j + j * count, column, bytes);
    }
}

bool candidate_fill(const struct pilot_candidate *candidate, int64_t count, double *matrix) {
    const struct branch *branch = candidate->branch;
    candidate_apply(candidate);
    if (count <= branch->distance_rows) {
        fill_from_distances(branch, count, matrix);
        return true;
    }
    return fill_lower(&branch->kernel, &branch->points, count, matrix);
}

bool candidates_share_kernel(const struct pilot_candidate *a, const struct pilot_candidate *b) {
    return a->branch == b->branch &&
           memcmp(a->length_steps, b->length_steps, sizeof a->length_steps) == 0;
}
