#include "select/nesting.h"

#include <string.h>

bool nesting_exchange(const struct nesting *nesting, const struct dataset *rows, int64_t width,
                      double *outputs) {
    int64_t count = rows->layout.count;
    struct kept_outputs *kept = nesting->kept;
    if (nesting->rounds == 0)
        return true;
    if (nesting_is_done(nesting)) {
        memcpy(outputs, kept->values, (size_t)(count * width) * sizeof *outputs);
        return true;
    }
    if (kept->width == 0) {
        kept->width = width;
        kept->values = NEW(kept->pool, count * width, double);
    }
    if (!agree(kept->pool->ctx))
        return false;
    for (int64_t j = 0; j < width; j++)
        for (int64_t i = 0; i < count; i++)
            if (nesting->unseen[i])
                kept->values[i + j * count] = outputs[i + j * count];
    return true;
}

const char *nesting_remark(const struct nesting *nesting, bool chosen) {
    if (nesting->rounds > 0)
        return " (tuned again without each fold)";
    if (chosen)
        return " (optimistic, as these rows chose the parameters)";
    return "";
}
