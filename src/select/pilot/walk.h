/* The candidates that have been judged on one level of the sample, and the ways to propose more.
 * A proposal that is outside its branch's bounds is moved inside, and a repeated one is ignored. */
#ifndef MERCER_SELECT_PILOT_WALK_H
#define MERCER_SELECT_PILOT_WALK_H

#include "select/pilot/branch.h"

enum { MOST_BRANCHES = 6, MOST_CANDIDATES = 2048, ALL_LENGTHS = -1 };

struct walk {
    struct pilot_level level;
    int64_t rows_to_fit;
    int64_t judged, count; /* the candidates past those judged are proposals */
    struct candidate *candidates;
};

/* Each branch's best candidate, the best first. */
struct leaders {
    int count;
    struct candidate of[MOST_BRANCHES];
};

/* At most `most` of them, and none whose loss is more than `gap` above the best. */
struct leaders walk_leaders(const struct walk *walk, int most, double gap);

void walk_propose(struct walk *walk, struct candidate candidate);

/* A coarse grid over lambda, and over one of the candidate's lengths or ALL_LENGTHS together. */
void walk_propose_grid(struct walk *walk, struct candidate candidate, int length);

/* Up to `most` lengths well below the candidate's, from the shortest that the rows can resolve. */
void walk_propose_short(struct walk *walk, struct candidate candidate, int most);

/* Collective. Judges the proposals. */
bool walk_judge(struct walk *walk);

/* Collective. A pattern search from each of those leaders, in so many rounds at most. */
struct descent {
    int leaders;
    double gap;
    int stride, rounds;
};
bool walk_descend(struct walk *walk, struct descent descent);

#endif
