/* The kernel families: each is a metric, and a profile that turns it into the kernel. */
#include "kernel/kernel.h"

#include <math.h>

const char *const slot_names[SLOT_COUNT] = {"nu",     "degree", "gamma", "alpha",
                                            "period", "coef0",  "angle"};

static double slot(const struct term *term, enum slot which) {
    return term->slots[which].value;
}

static struct profile identity(const struct term *term, double length) {
    (void)term;
    (void)length;
    return (struct profile){.shape = SHAPE_IDENTITY, .scale = 1};
}

static struct profile gaussian(const struct term *term, double length) {
    double gamma = term->length_count ? 0.5 / (length * length) : slot(term, SLOT_GAMMA);
    return (struct profile){.shape = SHAPE_EXP, .scale = gamma};
}

static struct profile exponential(const struct term *term, double length) {
    double gamma = term->length_count ? 1 / length : slot(term, SLOT_GAMMA);
    return (struct profile){.shape = SHAPE_EXP, .scale = gamma};
}

bool term_needs_table(const struct term *term) {
    const struct parameter *nu = &term->slots[SLOT_NU];
    return nu->given && (nu->free || (nu->value != 0.5 && nu->value != 1.5 && nu->value != 2.5));
}

static struct profile matern(const struct term *term, double length) {
    static const enum shape shapes[] = {SHAPE_MATERN_1, SHAPE_MATERN_3, SHAPE_MATERN_5};
    double nu = slot(term, SLOT_NU);
    if (term->table)
        return (struct profile){.shape = SHAPE_MATERN,
                                .scale = 2 * fmin(nu, 1) / (length * length),
                                .table = term->table};
    return (struct profile){.shape = shapes[(int)nu], .scale = 2 * nu / (length * length)};
}

static struct profile matern_half(const struct term *term, double length) {
    (void)term;
    return (struct profile){.shape = SHAPE_MATERN_1, .scale = 1 / (length * length)};
}

static struct profile spherical(const struct term *term, double length) {
    (void)term;
    return (struct profile){.shape = SHAPE_SPHERICAL, .scale = 1 / (length * length)};
}

static struct profile rational(const struct term *term, double length) {
    double alpha = slot(term, SLOT_ALPHA);
    return (struct profile){
        .shape = SHAPE_RATIONAL, .scale = 0.5 / (alpha * length * length), .power = alpha};
}

static struct profile polynomial(const struct term *term, double length) {
    (void)length;
    return (struct profile){.shape = SHAPE_POWER,
                            .scale = slot(term, SLOT_GAMMA),
                            .offset = slot(term, SLOT_COEF0),
                            .power = slot(term, SLOT_DEGREE)};
}

static struct profile sigmoid(const struct term *term, double length) {
    (void)length;
    return (struct profile){
        .shape = SHAPE_TANH, .scale = slot(term, SLOT_GAMMA), .offset = slot(term, SLOT_COEF0)};
}

bool term_is_smooth(const struct term *term) {
    enum metric metric = term->family->metric;
    enum shape shape = term->profile.shape;
    return (metric == METRIC_SQUARED || metric == METRIC_DOT || metric == METRIC_CHI2) &&
           shape != SHAPE_MATERN_1 && shape != SHAPE_SPHERICAL &&
           (shape != SHAPE_MATERN || slot(term, SLOT_NU) > 0.5);
}

const struct family family_table[] = {
    {"rbf", "l,gamma,angle,cols,sphere", METRIC_SQUARED, .gamma_power = -2, .profile = gaussian},
    {"laplacian", "l,gamma,cols", METRIC_MANHATTAN, .gamma_power = -1, .profile = exponential},
    {"matern", "nu,l,angle,cols,sphere", METRIC_SQUARED, .defaults = {[SLOT_NU] = 1.5},
     .profile = matern},
    {"exponential", "l,angle,cols,sphere", METRIC_SQUARED, .profile = matern_half},
    {"spherical", "l,angle,cols,sphere", METRIC_SQUARED, .most_features = 3, .profile = spherical},
    {"rq", "l,alpha,angle,cols,sphere", METRIC_SQUARED, .defaults = {[SLOT_ALPHA] = 1},
     .profile = rational},
    {"periodic", "l,period,cols", METRIC_SQUARED, EMBED_CIRCLE, .length = 1, .profile = gaussian},
    {"linear", "cols", METRIC_DOT, .profile = identity},
    {"cosine", "cols", METRIC_DOT, EMBED_UNIT, .profile = identity},
    {"poly", "degree,gamma,coef0,cols", METRIC_DOT,
     .defaults = {[SLOT_DEGREE] = 3, [SLOT_GAMMA] = -1, [SLOT_COEF0] = 1}, .profile = polynomial},
    {"sigmoid", "gamma,coef0,cols", METRIC_DOT, .indefinite = true,
     .defaults = {[SLOT_GAMMA] = -1, [SLOT_COEF0] = 1}, .profile = sigmoid},
    {"chi2", "gamma,cols", METRIC_CHI2, .gamma_power = -1, .defaults = {[SLOT_GAMMA] = 1},
     .profile = exponential},
    {"tanimoto", "cols", METRIC_DOT, .jaccard = true, .profile = identity},
    {"brownian", "cols", METRIC_MINIMUM, .indefinite = true, .profile = identity},
    {"same", "cols", METRIC_LOOKUP, .groups = true, .profile = identity},
    {"precomputed", "file,by", METRIC_LOOKUP, .indefinite = true, .profile = identity},
};

const int64_t family_count = COUNT_OF(family_table);
