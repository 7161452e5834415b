/* Predicts among more than two classes: each pair's function gives one of its classes a vote. */
#ifndef MERCER_METHODS_SVM_VOTE_H
#define MERCER_METHODS_SVM_VOTE_H

#include "methods/svm/probability.h"
#include "operator/cross.h"

/* This rank's support vectors, sorted by class, so that each kernel value is computed once and
 * meets only its own class's coefficients. */
struct svm_voters {
    context *ctx;
    int64_t class_count;
    const double *offsets;
    const struct sigmoid *sigmoids; /* the caller's to set, for probabilities */
    struct svm_class {
        struct points points;
        struct prepared_points *prepared;
        double *coefficients;
    } * classes;
};

/* Not collective. `classes` has each point's. The offsets are borrowed. */
bool svm_voters_create(struct pool *pool, const struct kernel *kernel, const struct points *points,
                       const double *classes, int64_t class_count, const double *coefficients,
                       const double *offsets, struct svm_voters *voters);

/* Arrays over the rows that are voted on. */
struct svm_votes {
    double *winners;       /* the class with most votes; ties go to the first */
    const double *truth;   /* optional: each row's own class, */
    double *margins;       /* and then the smallest decision in favour of it */
    double *probabilities; /* a column for each class, if the voters have sigmoids */
    double *decisions;     /* if set, a column for each pair is all that is wanted */
};

/* Collective. */
bool svm_vote(const struct svm_voters *voters, const struct layout *layout,
              const struct points *points, struct svm_votes out);

#endif
