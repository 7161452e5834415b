#include "select/objective.h"

#include "core/progress.h"

#include <math.h>

double tunable_lower(const struct tunable *parameter) {
    if (bounds_have_lower(parameter->bounds))
        return parameter->bounds.lower;
    return parameter->lower;
}

double tunable_upper(const struct tunable *parameter) {
    if (bounds_have_upper(parameter->bounds))
        return parameter->bounds.upper;
    return parameter->upper;
}

double tunable_pace(const struct tunable *parameter) {
    return parameter->pace > 0 ? parameter->pace : 1;
}

void tunable_mark_ending(struct tunable *parameter, bool near_lower, bool near_upper) {
    if (near_lower && near_upper) { /* in so narrow a range, only an exact end counts */
        near_lower = *parameter->value == parameter->bounds.lower;
        near_upper = *parameter->value == parameter->bounds.upper;
    }
    parameter->on_bound = 0;
    if (near_lower)
        parameter->on_bound = -1;
    if (near_upper)
        parameter->on_bound = 1;
}

bool tunable_is_on_written_bound(const struct tunable *parameter) {
    if (parameter->on_bound < 0)
        return bounds_have_lower(parameter->bounds);
    return parameter->on_bound > 0 && bounds_have_upper(parameter->bounds);
}

bool evaluation_begin(context *ctx, const struct search *search, struct search_result *result) {
    double share = (double)result->evaluations / (double)max64(search->max_evaluations, 1);
    if (!progress_step(ctx, "tuning", share))
        return false;
    result->evaluations++;
    return true;
}

bool evaluation_check(context *ctx, int64_t count, const double *values) {
    for (int64_t i = 0; i < count; i++)
        if (!isfinite(values[i]))
            return fail(ctx, MERCER_ERROR_NUMERICAL,
                        "tuning cannot start, because its objective is not finite at the values "
                        "given; give others, or rescale the input");
    return true;
}

void evaluation_failed(context *ctx, struct search_result *result) {
    if (result->evaluations > 1 && ctx->status == MERCER_ERROR_NUMERICAL) {
        clear_error(ctx);
        result->failures++;
    }
}
