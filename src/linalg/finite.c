/* 0 * x is NaN unless x is finite, so one sum tests every value, with no branch to stop vectors. */
#include "linalg/finite.h"

bool all_finite(int64_t count, const double *values) {
    enum { WAYS = 8 };
    double zeros[WAYS] = {0};
    int64_t i = 0;
    for (; i + WAYS <= count; i += WAYS)
        for (int way = 0; way < WAYS; way++)
            zeros[way] += 0 * values[i + way];
    for (; i < count; i++)
        zeros[0] += 0 * values[i];
    for (int way = 1; way < WAYS; way++)
        zeros[0] += zeros[way];
    return zeros[0] == 0;
}
