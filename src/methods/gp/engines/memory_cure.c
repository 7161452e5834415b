#include "methods/gp/engines/engine.h"

#include "kernel/neighbors/groups.h"

const char *gp_memory_cure(const struct gp_fit *f, const char *cure) {
    if (gp_joint_option(&f->settings) || kernel_unseen_lookup(&f->fit->model->kernel) ||
        !kernel_has_nearness(&f->fit->model->kernel, f->fit->rows->points.kind))
        return cure;
    const char *more = pool_format(
        &f->fit->pool,
        "%s; or approximate with --neighbors 30, and keep the mean exact with --exact-mean", cure);
    return more ? more : cure;
}
