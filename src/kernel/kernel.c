/* Questions about a parsed kernel. */
#include "kernel/kernel.h"

void kernel_release(struct kernel *kernel) {
    pool_release(&kernel->pool);
    *kernel = (struct kernel){0};
}

static double term_entry_cost(const struct term *term, const struct point_kind *kind) {
    double width = (double)term->width;
    if (term->family->groups)
        return 25;
    if (term->family->metric == METRIC_LOOKUP || kind->sparse)
        return 300;
    if (term->nonzero_share > 0)
        return 50 + 4 * term->nonzero_share * width;
    if (term->family->metric == METRIC_CHI2)
        return 25 + width * 12;
    return 25 + width * 2.5;
}

double kernel_entry_cost(const struct kernel *kernel, const struct point_kind *kind) {
    double cost = 0;
    for (int64_t t = 0; t < kernel->term_count; t++)
        cost += term_entry_cost(&kernel->terms[t], kind);
    return cost;
}

bool kernel_is_precomputed(const struct kernel *kernel) {
    for (const struct term *term = kernel->terms; term < kernel->terms + kernel->term_count; term++)
        if (term->family->metric == METRIC_LOOKUP && term->lookup == DATA_MATRIX)
            return true;
    return false;
}

bool kernel_sees_features(const struct kernel *kernel, bool unnamed) {
    for (const struct term *term = kernel->terms; term < kernel->terms + kernel->term_count; term++)
        if (term->family->metric != METRIC_LOOKUP && !(unnamed && term->cols))
            return true;
    return false;
}

bool kernel_has_open_length(const struct kernel *kernel) {
    for (int64_t t = 0; t < kernel->term_count; t++)
        if (kernel->terms[t].open_length)
            return true;
    return false;
}

static bool has_number(const struct node *node) {
    if (node->kind == NODE_NUMBER || node->kind == NODE_TERM)
        return node->kind == NODE_NUMBER;
    return has_number(node->left) || has_number(node->right);
}

static bool needs_raw_features(const struct kernel *kernel, const struct term *term) {
    const struct family *family = term->family;
    const struct parameter *gamma = &term->slots[SLOT_GAMMA];
    if (family->jaccard || family->metric == METRIC_CHI2 || family->metric == METRIC_MINIMUM)
        return true;
    if ((gamma->given && !gamma->implied) || term->embedding == EMBED_ROTATED)
        return true;
    if (family->metric == METRIC_DOT) /* a factor of x.z is in the features' units */
        return term->embedding == EMBED_PLAIN && has_number(kernel->root);
    return !term->open_length;
}

bool kernel_leaves_scaling_open(const struct kernel *kernel) {
    bool matters = false;
    for (int64_t t = 0; t < kernel->term_count; t++) {
        const struct term *term = &kernel->terms[t];
        if (term->family->metric == METRIC_LOOKUP || term->embedding == EMBED_SPHERE)
            continue;
        if (needs_raw_features(kernel, term))
            return false;
        if (!term->ard)
            matters = true;
    }
    return matters;
}

static bool term_may_be_indefinite(const struct term *term) {
    return term->family->indefinite || term->slots[SLOT_COEF0].value < 0;
}

static bool has_indefinite_term(const struct kernel *kernel, bool matrices) {
    for (const struct term *term = kernel->terms; term < kernel->terms + kernel->term_count; term++)
        if (term_may_be_indefinite(term) && (matrices || term->family->metric != METRIC_LOOKUP))
            return true;
    return false;
}

bool kernel_may_be_indefinite(const struct kernel *kernel) {
    return has_indefinite_term(kernel, true);
}

bool kernel_is_taken_on_trust(const struct kernel *kernel) {
    return has_indefinite_term(kernel, true) && !has_indefinite_term(kernel, false);
}

/* In a sparse point any feature counts, as the term's may be too many to visit. */
static bool sees_negative_value(const struct term *term, const struct points *points, int64_t row) {
    if (points->kind->coordinates) {
        for (int64_t k = 0; k < term->feature_count; k++)
            if (point_value(points, row, term_feature(term, k)) < 0)
                return true;
        return false;
    }
    for (int64_t k = 0; k < point_entry_count(points, row); k++)
        if (point_entry(points, row, k).value < 0)
            return true;
    return false;
}

bool kernel_is_doubtful_on(const struct kernel *kernel, const struct points *points) {
    for (int64_t t = 0; t < kernel->term_count; t++) {
        const struct term *term = &kernel->terms[t];
        enum metric metric = term->family->metric;
        if (metric == METRIC_LOOKUP || !term_may_be_indefinite(term))
            continue;
        if (metric != METRIC_MINIMUM)
            return true;
        for (int64_t i = 0; i < points->count; i++)
            if (sees_negative_value(term, points, i))
                return true;
    }
    return false;
}

const char *const *kernel_named_columns(const struct kernel *kernel, struct pool *pool) {
    const char **list = NEW(pool, kernel->term_count + 1, const char *);
    if (!list)
        return NULL;
    int64_t count = 0;
    for (int64_t t = 0; t < kernel->term_count; t++) {
        const struct term *term = &kernel->terms[t];
        if (term->cols && !term->family->groups)
            list[count++] = term->cols;
    }
    return list;
}

const char *kernel_sphere_columns(const struct kernel *kernel, struct pool *pool) {
    const char *list = NULL;
    for (int64_t t = 0; t < kernel->term_count; t++) {
        const struct term *term = &kernel->terms[t];
        if (term->embedding != EMBED_SPHERE)
            continue;
        if (list)
            list = pool_format(pool, "%s,%s", list, term->cols);
        else
            list = term->cols;
    }
    return list;
}
