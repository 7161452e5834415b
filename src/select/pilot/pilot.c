/* The search goes by successive halving. All branches are searched widely on a few rows, where a
 * fit costs next to nothing. Those that do well are searched again, from where they stand, on three
 * times as many, and the best on the whole sample. */
#include "select/pilot/pilot.h"

#include "core/progress.h"
#include "core/text/text.h"
#include "data/standardize.h"
#include "select/pilot/walk.h"
#include "select/scales.h"

#include <math.h>

enum { FIRST_ROWS = 200, MIDDLE_ROWS = 600, OUTLIER_PASSES = 3 };

/* About how many candidates each level judges. */
enum { FIRST_FITS = 200, MIDDLE_FITS = 60, LAST_FITS = 16 };

/* The last level judges the neighbours of two candidates together. */
enum { MOST_AT_ONCE = 12 };

/* Of its points: raw, standardised, and packed in two ways. */
enum { SAMPLE_COPIES = 4 };

/* The sample shrinks where its K would take more flops than this, as with very many features. */
static const double most_kernel_flops = 6e9;

/* Too few rows, or a constant target, leave only a guess: these are its lambda and error. */
enum { GUESSED_LAMBDA_STEP = -4 };
static const double guessed_error = 0.1;

static const struct {
    const char *expression;
    double handicap;
} default_families[] = {{"rbf", 0}, {"matern(nu=1.5)", 0}, {"laplacian", 0.002}};

/* The search is repeated where dropping outliers leaves less than this share of the error. */
static const double steering_share = 0.75;

/* A lambda on its floor leaves errors of about its own size, which are a sign of no noise. Methods
 * set their bounds from the errors, so those are given as at least this multiple of the floor. */
static const double floor_multiple = 10;

/* Whoever writes a kernel most likely means the features as they are. */
static const double standardizing_handicap = 0.01;

struct pilot {
    struct pool pool;
    const struct pilot_request *request;
    struct pilot_sample sample;
    int branch_count;
    struct branch branches[MOST_BRANCHES];
    struct pilot_walk walk;
};

static int64_t sample_size(double entry_cost, int64_t rows) {
    double affordable = fmax(FIRST_ROWS, sqrt(2 * most_kernel_flops / entry_cost));
    return min64(rows, (int64_t)fmin(PILOT_ROWS, affordable));
}

static bool add_branch(struct pilot *p, const char *expression, const struct dataset *rows,
                       double handicap) {
    struct branch *branch = &p->branches[p->branch_count++];
    if (!branch_create(&p->pool, p->request, &p->sample, expression, &rows->points, branch))
        return false;
    branch->standardized = rows != &p->sample.rows;
    branch->handicap = handicap;
    branch_keep_distances(&p->pool, branch, p->branch_count - 1, p->branches);
    return agree(p->pool.ctx);
}

static bool add_branches(struct pilot *p, const struct dataset *rows) {
    if (p->request->expression) {
        double handicap = rows == &p->sample.rows ? 0 : standardizing_handicap;
        return add_branch(p, p->request->expression, rows, handicap);
    }
    for (int64_t k = 0; k < COUNT_OF(default_families); k++)
        if (!add_branch(p, default_families[k].expression, rows, default_families[k].handicap))
            return false;
    return true;
}

/* The first branch is the one to take where nothing tells them apart. */
static bool create_branches(struct pilot *p) {
    const struct pilot_request *request = p->request;
    struct dataset scaled;
    if (request->tries_standardized) {
        standardize_view(&p->pool, request->schema, &p->sample.rows, &scaled);
        if (!agree(p->pool.ctx) || !add_branches(p, &scaled))
            return false;
    }
    return add_branches(p, &p->sample.rows);
}

static bool begin_level(struct pilot *p, int64_t rows) {
    p->walk.judged = 0;
    p->walk.count = 0;
    pilot_level_create(&p->pool, &p->sample, &p->request->problem, rows, &p->walk.level);
    return agree(p->pool.ctx);
}

static bool search_each_length(struct pilot_walk *walk, int lengths) {
    for (int length = 0; length < lengths; length++) {
        struct leaders leaders = walk_leaders(walk, MOST_BRANCHES, INFINITY);
        for (int k = 0; k < leaders.count; k++)
            walk_propose_grid(walk, leaders.of[k], length);
        if (!walk_judge_paths(walk))
            return false;
    }
    return true;
}

/* Several lengths move together at first, and then each by itself. */
static bool search_widely(struct pilot *p, int64_t rows) {
    struct pilot_walk *walk = &p->walk;
    if (!begin_level(p, rows))
        return false;
    for (int b = 0; b < p->branch_count; b++)
        walk_propose_grid(walk, (struct pilot_candidate){.branch = &p->branches[b]}, ALL_LENGTHS);
    if (!walk_judge_paths(walk))
        return false;
    int lengths = p->branches[0].length_count;
    if (lengths > 1 && !search_each_length(walk, lengths))
        return false;
    struct pattern_search coarse = {.leaders = MOST_BRANCHES, .gap = 0.5, .stride = 2, .rounds = 4};
    struct pattern_search fine = {.leaders = 3, .gap = 0.1, .stride = 1, .rounds = 4};
    if (rows < p->sample.count)
        return walk_descend(walk, coarse);
    return walk_descend(walk, coarse) && walk_descend(walk, fine);
}

/* More rows may resolve a short length that fewer could not, so some of those are tried again. */
static bool advance(struct pilot *p, int64_t rows, struct leaders leaders, int shorter_leaders,
                    int shorter_lengths) {
    if (!begin_level(p, rows))
        return false;
    for (int k = 0; k < leaders.count; k++)
        walk_propose(&p->walk, leaders.of[k]);
    for (int k = 0; k < min64(leaders.count, shorter_leaders); k++)
        walk_propose_short(&p->walk, leaders.of[k], shorter_lengths);
    return walk_judge(&p->walk);
}

static bool search_middle(struct pilot *p, int64_t rows) {
    struct pilot_walk *walk = &p->walk;
    struct pattern_search coarse = {.leaders = 4, .gap = 0.3, .stride = 2, .rounds = 2};
    struct pattern_search fine = {.leaders = 3, .gap = 0.1, .stride = 1, .rounds = 2};
    return advance(p, rows, walk_leaders(walk, MOST_BRANCHES, INFINITY), 2, 8) &&
           walk_descend(walk, coarse) && walk_descend(walk, fine);
}

/* Each family's best, as their order often changes with the rows. Where there is one family, its
 * scalings compete. */
static struct leaders pick_finalists(const struct pilot *p) {
    struct leaders all = walk_leaders(&p->walk, MOST_BRANCHES, 0.2);
    if (p->request->expression)
        return all;
    struct leaders finalists = {0};
    for (int k = 0; k < all.count; k++) {
        const struct family *family = all.of[k].branch->kernel.terms->family;
        bool present = false;
        for (int f = 0; f < finalists.count; f++)
            present = present || finalists.of[f].branch->kernel.terms->family == family;
        if (!present)
            finalists.of[finalists.count++] = all.of[k];
    }
    return finalists;
}

static bool search_last(struct pilot *p, int64_t rows) {
    struct pattern_search rivals = {.leaders = 2, .gap = 0.04, .stride = 1, .rounds = 1};
    struct pattern_search winner = {.leaders = 1, .stride = 1, .rounds = 3};
    return advance(p, rows, pick_finalists(p), MOST_BRANCHES, 1) &&
           walk_descend(&p->walk, rivals) && walk_descend(&p->walk, winner);
}

/* Where a level has all the rows, it is the last. */
static int64_t first_rows(int64_t all) {
    return 2 * all < 3 * FIRST_ROWS ? all : FIRST_ROWS;
}

static int64_t middle_rows(int64_t all) {
    return all <= MIDDLE_ROWS ? all : min64(MIDDLE_ROWS, all / 2);
}

static bool search_levels(struct pilot *p) {
    int64_t all = p->sample.count;
    int64_t first = first_rows(all);
    int64_t middle = middle_rows(all);
    if (!search_widely(p, first))
        return false;
    if (first != all && !search_middle(p, middle))
        return false;
    if (middle != all && !search_last(p, all))
        return false;
    return true;
}

/* Drops the outliers of the best fit, and judges that fit again. Says whether they had much of its
 * error, and so had steered the search. */
static bool drop_outliers(struct pilot *p, bool *steered) {
    struct leaders before = walk_leaders(&p->walk, 1, 0);
    int64_t dropped = 0;
    *steered = false;
    if (before.count == 0)
        return true;
    if (!judge_outliers(&p->walk.level, &p->walk.space, &before.of[0], &p->sample, &dropped))
        return false;
    if (dropped == 0)
        return true;
    if (!advance(p, p->sample.count, before, 0, 0))
        return false;
    *steered = p->walk.candidates[0].errors.error < steering_share * before.of[0].errors.error;
    return true;
}

/* Only the whole sample can tell an outlier from a narrow feature, so a robust search starts with
 * every row. Each further pass uncovers the outliers that larger ones hid. */
static bool search(struct pilot *p) {
    p->walk.rows_to_fit = p->request->rows->layout.total;
    p->walk.candidates = NEW(&p->pool, MOST_CANDIDATES, struct pilot_candidate);
    if (!agree(p->pool.ctx) || !search_levels(p))
        return false;
    if (!p->request->problem.robust)
        return true;
    for (int pass = 0; pass < OUTLIER_PASSES; pass++) {
        bool steered = false;
        if (!drop_outliers(p, &steered))
            return false;
        if (!steered)
            break;
        if (!search_levels(p))
            return false;
    }
    return true;
}

/* A target that the sample left out is taken to be as predictable as the others. */
static bool list_errors(struct pool *pool, const struct pilot *p,
                        const struct pilot_candidate *best, struct pilot_choice *choice) {
    const struct dataset *rows = p->request->rows;
    double *errors = NEW(pool, rows->target_count, double);
    if (!agree(pool->ctx))
        return false;
    double least = floor_multiple * p->request->problem.least_lambda;
    int64_t measured = choice->rows > 0 ? p->sample.columns : 0;
    for (int64_t c = 0; c < measured; c++) {
        const struct pilot_column *column = &p->sample.numeric[c];
        if (!column->is_spread)
            errors[column->target] = fmax(best->errors.column_errors[c], least) * column->unit;
    }
    double mean = 1;
    for (int64_t t = 0; t < rows->target_count; t++) {
        const double *values = rows->targets + t * rows->layout.count;
        if (errors[t] == 0)
            errors[t] = best->errors.error * scales_spread(pool->ctx, rows->layout.count, values);
        errors[t] = round_to_six_digits(errors[t]);
        mean *= pow(errors[t], 1 / (double)rows->target_count);
    }
    choice->estimate.error = round_to_six_digits(mean);
    choice->estimate.errors = errors;
    return true;
}

static bool take_choice(struct pool *pool, struct pilot *p, struct pilot_choice *choice) {
    struct leaders leaders = walk_leaders(&p->walk, 1, 0);
    struct pilot_candidate best = {.branch = &p->branches[0],
                                   .lambda_step = GUESSED_LAMBDA_STEP,
                                   .errors = {.error = guessed_error, .slack = 1}};
    if (leaders.count > 0) {
        best = leaders.of[0];
        choice->rows = p->sample.count;
    }
    candidate_confine(&best);
    candidate_apply(&best);
    choice->standardized = best.branch->standardized;
    choice->estimate.lambda = candidate_lambda(&best);
    choice->estimate.error = round_to_six_digits(best.errors.error);
    choice->estimate.slack = round_to_six_digits(best.errors.slack);
    choice->kernel = best.branch->kernel;
    best.branch->kernel = (struct kernel){0};
    if (p->sample.classes)
        return true;
    return list_errors(pool, p, &best, choice);
}

bool pilot_search(struct pool *pool, const struct pilot_request *request,
                  struct pilot_choice *choice) {
    context *ctx = request->rows->pool.ctx;
    struct pilot p = {.pool = {.ctx = ctx}, .request = request, .walk.space.pool.ctx = ctx};
    *choice = (struct pilot_choice){0};
    int64_t rows = request->rows->layout.total;
    if (request->most_rows > 0)
        rows = min64(rows, request->most_rows);
    rows = sample_size(kernel_entry_cost(request->kernel, request->rows->points.kind), rows);
    enum phase outer = phase_enter(ctx, PHASE_TUNE);
    bool ok = pilot_sample_create(request, rows, &p.sample) && create_branches(&p);
    if (ok && rows >= PILOT_FEWEST_ROWS && p.sample.columns > 0)
        ok = search(&p);
    ok = ok && take_choice(pool, &p, choice);
    phase_leave(ctx, outer);
    for (int b = 0; b < p.branch_count; b++)
        kernel_release(&p.branches[b].kernel);
    pool_release(&p.walk.space.pool);
    pilot_sample_release(&p.sample);
    pool_release(&p.pool);
    return ok;
}

/* A fit is a factor and its inverse. A rank holds a matrix for each thread, if it has the room. */
struct estimate pilot_search_estimate(const struct kernel *kernel, const struct point_kind *kind,
                                      int64_t rows, double point_bytes, int threads, double room) {
    int64_t all = sample_size(kernel_entry_cost(kernel, kind), rows);
    int64_t first = first_rows(all);
    int64_t middle = middle_rows(all);
    struct work work = work_times(FIRST_FITS, cubic_work(first, 2.0 / 3));
    if (first < all)
        work = work_plus(work, MIDDLE_FITS, cubic_work(middle, 2.0 / 3));
    if (middle < all)
        work = work_plus(work, LAST_FITS, cubic_work(all, 2.0 / 3));
    double matrix = (double)(all * all) * sizeof(double);
    double points = SAMPLE_COPIES * (double)all * point_bytes;
    double distances = 4 * (double)(middle * middle) * sizeof(double);
    double matrices =
        fmin((double)min64(threads, MOST_AT_ONCE), floor((room - points - distances) / matrix));
    return (struct estimate){
        .bytes = fmax(1, matrices) * matrix + points + distances, .work = work, .bound = true};
}
