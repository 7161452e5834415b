/* What a path has found so far, in the checkpoint. The columns are the best x and residuals. The
 * figures are a heading, then each target's best, the lambdas and the errors. */
#include "select/path/path.h"

#include <stdio.h>
#include <string.h>

enum { COUNT, SKIPPED, DECOMPOSED, FINISHED, HEADING };

/* No automatic range has more lambdas. */
enum { MOST_AUTOMATIC = 64 };

static const double KEY_TOLERANCE = 1e-9;

static int64_t most_lambdas(const struct path *path) {
    const struct candidates *given = &path->request->candidates;
    return max64(given->count, 1) + (given->automatic ? MOST_AUTOMATIC : 0);
}

static struct stage_key make_key(const struct path *path, const struct layout *layout,
                                 const double *images) {
    const struct candidates *given = &path->request->candidates;
    char purpose[64];
    snprintf(purpose, sizeof purpose, "%lld lambdas for %lld targets from %lld",
             (long long)most_lambdas(path), (long long)path->targets,
             (long long)path->group->targets[0]);
    struct stage_key key = saved_key("path", purpose, layout->total);
    saved_key_add(&key, given->count > 0 ? given->values[0] : path->group->lambda);
    key_add_array(path->ctx, &key, layout, path->targets, images, KEY_TOLERANCE);
    return key;
}

bool path_resume(struct path *path, const struct layout *layout, const double *images) {
    struct stage_key key = make_key(path, layout, images);
    int64_t targets = path->targets;
    int64_t count = HEADING + targets + most_lambdas(path) * (1 + targets);
    double *figures = NEW(&path->pool, count, double);
    path->figures = figures;
    if (!agree(path->ctx) ||
        !saved_begin(path->ctx, &key, path_phase(path), layout, 2 * targets, count, &path->saved))
        return false;
    if (!saved_recall(&path->saved, path->best_x, figures))
        return true;
    path->count = (int64_t)figures[COUNT];
    path->skipped = figures[SKIPPED];
    path->decomposed = figures[DECOMPOSED] != 0;
    path->finished = figures[FINISHED] != 0;
    for (int64_t t = 0; t < targets; t++)
        path->best[t] = (int64_t)figures[HEADING + t];
    path->lambdas = figures + HEADING + targets;
    path->errors = path->lambdas + path->count;
    if (path->finished)
        stage_resumed(path->saved.stage, 0, "a finished cross-validation");
    else
        stage_resumed(path->saved.stage, 0, "the cross-validation of some values of lambda");
    return true;
}

void path_offer(struct path *path) {
    double *figures = path->figures;
    if (!path->saved.stage || path->count > most_lambdas(path))
        return;
    figures[COUNT] = (double)path->count;
    figures[SKIPPED] = path->skipped;
    figures[DECOMPOSED] = path->decomposed;
    figures[FINISHED] = path->finished;
    for (int64_t t = 0; t < path->targets; t++)
        figures[HEADING + t] = (double)path->best[t];
    double *lambdas = figures + HEADING + path->targets;
    memmove(lambdas, path->lambdas, (size_t)path->count * sizeof *lambdas);
    memmove(lambdas + path->count, path->errors,
            (size_t)(path->count * path->targets) * sizeof *lambdas);
    saved_offer(&path->saved, path->best_x, figures);
}
