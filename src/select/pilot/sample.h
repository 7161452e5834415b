/* The rows that the pilot search fits. Every rank has all of them, in a seeded random order, so
 * that the first few are a sample too. */
#ifndef MERCER_SELECT_PILOT_SAMPLE_H
#define MERCER_SELECT_PILOT_SAMPLE_H

#include "select/pilot/pilot.h"

enum { MOST_CLASS_COLUMNS = 64, MOST_NUMERIC_COLUMNS = 16 };

struct pilot_sample {
    struct dataset rows; /* its pool owns all below */
    int64_t count;

    /* Column-major. Numbers have lost any trend, and are scaled to a size of about 1. Each
     * class has a column of +1 and -1. There are none if no target varies. */
    int64_t columns;
    double *targets;
    bool classes;
    struct pilot_column {
        int64_t target;
        bool is_spread; /* it holds the target's distance from its median */
        double unit;    /* what it was divided by */
    } numeric[MOST_NUMERIC_COLUMNS];
    double unit; /* the geometric mean of those; 1 for classes */

    double *weights;       /* 0 for an outlier, and for a row that lacks one of those targets */
    double *outlier_sizes; /* laid out as the targets: an outlier's distance from the fit, else 0 */
    const double *groups;  /* rows with one number here are held out together; or NULL */
};

/* Collective. Takes `count` of the request's rows. Release the sample even after a failure. */
bool pilot_sample_create(const struct pilot_request *request, int64_t count,
                         struct pilot_sample *sample);
void pilot_sample_release(struct pilot_sample *sample);

/* Not collective. Among the rows that have a weight and a value, the value with this share of the
 * others below it. */
double pilot_sample_quantile(const struct pilot_sample *sample, const double *values, double share);

#endif
