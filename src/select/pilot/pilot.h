/* The pilot search, which chooses what a supervised command leaves out: the features' scaling, the
 * kernel's family and lengths, and the size of the penalty.
 *
 * Whatever the method, the pilot fits kernel ridge regression to a seeded sample of the rows, and
 * takes the least leave-one-out error. The method turns that fit's lambda and error into its own
 * parameters. */
#ifndef MERCER_SELECT_PILOT_PILOT_H
#define MERCER_SELECT_PILOT_PILOT_H

#include "core/memory/estimate.h"
#include "data/dataset.h"
#include "kernel/kernel.h"

/* The most rows that the pilot sees; and the fewest that it searches on, rather than guesses. */
enum { PILOT_ROWS = 2000, PILOT_FEWEST_ROWS = 10 };

/* What a written penalty says of the pilot's lambda. */
enum pilot_lambda {
    LAMBDA_FREE,        /* nothing: there is none, or it is only the start of a search */
    LAMBDA_GIVEN,       /* it is `lambda` */
    LAMBDA_TIMES_ERROR, /* it is `lambda` times the size of the errors */
    LAMBDA_NOISE        /* `lambda` is a noise variance, beside a kernel of unknown amplitude */
};

/* A method's problem, as the ridge regression that is most like it. */
struct pilot_problem {
    bool intercept;
    bool robust;         /* rows that are far from the fit are outliers, which must not steer it */
    bool follows_spread; /* of its one target, as well as the mean */
    int64_t centers;     /* of a Nystrom fit; or 0 */

    /* The least lambda that the method's solver bears, as a share of the kernel's variance. */
    double least_lambda;
    enum pilot_lambda written;
    double lambda;

    bool has_penalty;    /* a single one is written, even if only as a start */
    bool needs_estimate; /* some parameter comes from it, even where the kernel is all written */
};

/* The pilot's best fit. All numbers are positive once it has run, and 0 otherwise. */
struct pilot_estimate {
    double lambda; /* in (K + lambda W^-1) alpha + b = y, where W holds the weights */

    /* The root mean square of the held-out errors, without any outliers, in the target's units.
     * For several targets it is the geometric mean, and a class counts as +1 or -1. */
    double error;
    const double *errors; /* each target's own, where they are numbers */

    /* The mean of 1 - leverage: the share of a held-out error that stays in the fit's own residual.
     * It is at most 1, and near 0 where the fit interpolates. */
    double slack;
};

struct pilot_request {
    struct pilot_problem problem;
    const struct dataset *rows;
    const struct schema *schema;
    int64_t most_rows; /* 0 for PILOT_ROWS */

    const char *expression;      /* of the kernel; NULL leaves the family open too */
    const struct kernel *kernel; /* that one or the default, bound; for its cost and its matrix */
    bool tries_standardized;     /* features, beside those as they are */
};

struct pilot_choice {
    struct kernel kernel; /* has all its lengths, but is to be bound again to the rows to fit */
    bool standardized;
    struct pilot_estimate estimate;
    int64_t rows; /* that chose it; 0 where there were too few to choose */
};

/* Collective. The choice does not depend on the number of ranks or threads. Release its kernel
 * even after a failure; the rest is from the pool. */
bool pilot_search(struct pool *pool, const struct pilot_request *request,
                  struct pilot_choice *choice);

/* Not collective. What a search takes, for so many rows to fit, on a rank with so many threads
 * and so much room. */
struct estimate pilot_search_estimate(const struct kernel *kernel, const struct point_kind *kind,
                                      int64_t rows, double point_bytes, int threads, double room);

#endif
