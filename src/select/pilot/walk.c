#include "select/pilot/walk.h"

#include "core/progress.h"

#include <math.h>

enum {
    GRID_LENGTHS = 7,
    GRID_LONGEST_STEP = 6,
    GRID_FIRST_LAMBDA_STEP = 1,
    GRID_LAMBDA_STRIDE = 4
};

/* A length that has only just come into view is tried at a lambda of a hundredth. */
enum { SHORT_LAMBDA_STEP = -4, SHORT_STRIDE = 4 };

/* Chance moves a loss on n rows as 1 / sqrt(n). Each step down in lambda must gain this multiple of
 * that, so that near ties go to the fit that is better conditioned. */
static const double lambda_step_cost = 0.03;

/* Puts a candidate behind all that are free of it. */
static const double last_resort = 100;

static const double noise_allowance = 4;

/* The rise in the loss, and the slack, that end a path of lambdas. */
static const double path_rise = 0.02;
static const double path_slack = 0.05;

/* A round that gains less than this for every leader ends a descent. */
static const double least_gain = 0.002;

/* A fit that must interpolate needs a K that can be factored without lambda's help, which then
 * leaves it little slack. More rows lie closer together, and so need a wider margin. */
static bool leans_on_lambda(const struct pilot_walk *walk,
                            const struct pilot_candidate *candidate) {
    double growth = (double)walk->rows_to_fit / (double)walk->level.count;
    return candidate->errors.slack * growth * growth > 0.01;
}

/* A held-out error's variance is the noise over the slack. A fit that takes much more for noise
 * than was written would have the likelihood inflate the kernel until it is singular. */
static double excess_noise(const struct pilot_candidate *candidate) {
    const struct held_out_errors *errors = &candidate->errors;
    double allowed = noise_allowance * candidate->branch->known_noise;
    double implied = errors->error * errors->error * errors->slack;
    if (allowed > 0 && implied > allowed)
        return log(implied / allowed);
    return 0;
}

static double find_merit(const struct pilot_walk *walk, const struct pilot_candidate *candidate) {
    double conditioning =
        -lambda_step_cost * candidate->lambda_step / sqrt((double)walk->level.count);
    if (candidate->branch->interpolates && leans_on_lambda(walk, candidate))
        conditioning = last_resort;
    return candidate->errors.loss + candidate->branch->handicap + conditioning +
           excess_noise(candidate);
}

/* A difference within rounding is a tie, which goes to the earlier. */
static bool is_better(const struct pilot_candidate *later, const struct pilot_candidate *earlier) {
    return later->merit < earlier->merit - 1e-6;
}

static bool has_branch(const struct leaders *leaders, const struct branch *branch) {
    for (int k = 0; k < leaders->count; k++)
        if (leaders->of[k].branch == branch)
            return true;
    return false;
}

struct leaders walk_leaders(const struct pilot_walk *walk, int most, double gap) {
    struct leaders leaders = {0};
    while (leaders.count < most) {
        const struct pilot_candidate *best = NULL;
        for (int64_t k = 0; k < walk->judged; k++) {
            const struct pilot_candidate *candidate = &walk->candidates[k];
            if (isfinite(candidate->errors.loss) && !has_branch(&leaders, candidate->branch) &&
                (!best || is_better(candidate, best)))
                best = candidate;
        }
        if (!best || (leaders.count > 0 && best->merit > leaders.of[0].merit + gap))
            break;
        leaders.of[leaders.count++] = *best;
    }
    return leaders;
}

void walk_propose(struct pilot_walk *walk, struct pilot_candidate candidate) {
    candidate_confine(&candidate);
    for (int64_t k = 0; k < walk->count; k++)
        if (walk->candidates[k].lambda_step == candidate.lambda_step &&
            candidates_share_kernel(&walk->candidates[k], &candidate))
            return;
    if (walk->count < MOST_CANDIDATES)
        walk->candidates[walk->count++] = candidate;
}

static void set_step(struct pilot_candidate *candidate, int length, int step) {
    for (int k = 0; k < candidate->branch->length_count; k++)
        if (length == k || length == ALL_LENGTHS)
            candidate->length_steps[k] = step;
}

static int nearest_step(const struct branch *branch, int length) {
    int nearest = 0;
    for (int k = 0; k < branch->length_count; k++)
        if (length == k || length == ALL_LENGTHS)
            nearest = (int)min64(nearest, branch->nearest_steps[k]);
    return nearest;
}

void walk_propose_grid(struct pilot_walk *walk, struct pilot_candidate candidate, int length) {
    int shortest = nearest_step(candidate.branch, length);
    int stride = (int)max64(2, ceil_div(GRID_LONGEST_STEP - shortest, GRID_LENGTHS));
    stride = (int)min64(stride, 4);
    for (int step = GRID_LONGEST_STEP; step >= shortest; step -= stride) {
        set_step(&candidate, length, step);
        candidate.lambda_step = GRID_FIRST_LAMBDA_STEP;
        walk_propose(walk, candidate);
    }
}

void walk_propose_short(struct pilot_walk *walk, struct pilot_candidate candidate, int most) {
    const struct branch *branch = candidate.branch;
    for (int length = 0; length < branch->length_count; length++) {
        int longest = (int)min64(candidate.length_steps[length], 0) - SHORT_STRIDE;
        for (int k = 0; k < most; k++) {
            struct pilot_candidate shorter = candidate;
            shorter.length_steps[length] = branch->nearest_steps[length] + 2 + k * SHORT_STRIDE;
            shorter.lambda_step = SHORT_LAMBDA_STEP;
            if (shorter.length_steps[length] <= longest)
                walk_propose(walk, shorter);
        }
    }
}

bool walk_judge(struct pilot_walk *walk) {
    const struct pilot_sample *sample = walk->level.sample;
    int64_t first = walk->judged;
    walk->judged = walk->count;
    if (first == walk->count)
        return true;
    double share = (double)walk->level.count / (double)(sample->count + 1);
    bool ok =
        progress_step(sample->rows.pool.ctx, "tuning on a sample", share) &&
        judge_candidates(&walk->level, &walk->space, walk->count - first, walk->candidates + first);
    for (int64_t k = first; ok && k < walk->count; k++)
        walk->candidates[k].merit = find_merit(walk, &walk->candidates[k]);
    return ok;
}

/* A path ends where it has turned upwards, or where the fit interpolates already. */
static bool may_gain_below(const struct pilot_walk *walk, const struct pilot_candidate *candidate) {
    if (excess_noise(candidate) > 0)
        return true;
    for (int64_t k = 0; k < walk->judged; k++) {
        const struct pilot_candidate *other = &walk->candidates[k];
        if (candidates_share_kernel(other, candidate) &&
            other->lambda_step > candidate->lambda_step &&
            other->errors.loss < candidate->errors.loss - path_rise)
            return false;
    }
    return candidate->errors.slack > path_slack;
}

bool walk_judge_paths(struct pilot_walk *walk) {
    while (walk->judged < walk->count) {
        int64_t first = walk->judged;
        if (!walk_judge(walk))
            return false;
        for (int64_t k = first; k < walk->judged; k++) {
            struct pilot_candidate lower = walk->candidates[k];
            lower.lambda_step -= GRID_LAMBDA_STRIDE;
            if (may_gain_below(walk, &walk->candidates[k]))
                walk_propose(walk, lower);
        }
    }
    return true;
}

/* Good fits lie along a valley in which a longer length goes with a smaller lambda. It is steeper
 * for a smooth kernel. */
static void propose_neighbors(struct pilot_walk *walk, struct pilot_candidate center, int stride) {
    for (int way = -stride; way <= stride; way += 2 * stride) {
        struct pilot_candidate neighbor = center;
        neighbor.lambda_step += way;
        walk_propose(walk, neighbor);
    }
    for (int length = 0; length < center.branch->length_count; length++)
        for (int way = -stride; way <= stride; way += 2 * stride) {
            struct pilot_candidate neighbor = center;
            neighbor.length_steps[length] += way;
            if (center.branch->smooth)
                neighbor.lambda_step -= way;
            walk_propose(walk, neighbor);
            neighbor.lambda_step -= way;
            walk_propose(walk, neighbor);
        }
}

static bool has_gained(const struct leaders *before, const struct leaders *after) {
    for (int a = 0; a < after->count; a++)
        for (int b = 0; b < before->count; b++)
            if (after->of[a].branch == before->of[b].branch &&
                after->of[a].merit < before->of[b].merit - least_gain)
                return true;
    return false;
}

bool walk_descend(struct pilot_walk *walk, struct pattern_search descent) {
    struct leaders leaders = walk_leaders(walk, descent.leaders, descent.gap);
    for (int round = 0; round < descent.rounds; round++) {
        for (int k = 0; k < leaders.count; k++)
            propose_neighbors(walk, leaders.of[k], descent.stride);
        if (!walk_judge(walk))
            return false;
        struct leaders before = leaders;
        leaders = walk_leaders(walk, descent.leaders, descent.gap);
        if (!has_gained(&before, &leaders))
            break;
    }
    return true;
}
