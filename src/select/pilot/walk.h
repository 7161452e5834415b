/* The candidates that have been judged on one level of the sample, and the ways to propose more.
 * A proposal that is outside its branch's bounds is moved inside, and a repeated one is ignored. */
#ifndef MERCER_SELECT_PILOT_WALK_H
#define MERCER_SELECT_PILOT_WALK_H

#include "select/pilot/judge.h"

enum { MOST_BRANCHES = 6, MOST_CANDIDATES = 2048, ALL_LENGTHS = -1 };

struct pilot_walk {
    struct pilot_level level;
    struct judge_space space;
    int64_t rows_to_fit;
    int64_t judged, count; /* the candidates past those judged are proposals */
    struct pilot_candidate *candidates;
};

/* Each branch's best candidate, the best first. */
struct leaders {
    int count;
    struct pilot_candidate of[MOST_BRANCHES];
};

/* At most `most` of them, and none whose loss is more than `gap` above the best. */
struct leaders walk_leaders(const struct pilot_walk *walk, int most, double gap);

void walk_propose(struct pilot_walk *walk, struct pilot_candidate candidate);

/* A coarse grid over one of the candidate's lengths or ALL_LENGTHS together, at a large lambda. */
void walk_propose_grid(struct pilot_walk *walk, struct pilot_candidate candidate, int length);

/* Up to `most` lengths well below the candidate's, from the shortest that the rows can resolve. */
void walk_propose_short(struct pilot_walk *walk, struct pilot_candidate candidate, int most);

/* Collective. Judges the proposals. */
bool walk_judge(struct pilot_walk *walk);

/* Collective. The same, and then goes on to smaller lambdas for each of them while that may gain.
 */
bool walk_judge_paths(struct pilot_walk *walk);

/* Collective. A pattern search from each of those leaders, in so many rounds at most. */
struct pattern_search {
    int leaders;
    double gap;
    int stride, rounds;
};
bool walk_descend(struct pilot_walk *walk, struct pattern_search descent);

#endif
