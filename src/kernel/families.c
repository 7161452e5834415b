/* The kernel families. Each is a metric s(x, z), such as |x - z|^2 or x.z, and a profile:
 * k(x, z) = shape(scale * s + offset), with the shapes of kernel/simd/shapes.h. */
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
    if (term->length_count == 0)
        return (struct profile){.shape = SHAPE_EXP, .scale = slot(term, SLOT_GAMMA)};
    return (struct profile){.shape = SHAPE_EXP, .scale = 0.5 / (length * length)};
}

static struct profile exponential(const struct term *term, double length) {
    if (term->length_count == 0)
        return (struct profile){.shape = SHAPE_EXP, .scale = slot(term, SLOT_GAMMA)};
    return (struct profile){.shape = SHAPE_EXP, .scale = 1 / length};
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
    if (metric != METRIC_SQUARED && metric != METRIC_DOT && metric != METRIC_CHI2)
        return false;
    enum shape shape = term->profile.shape;
    if (shape == SHAPE_MATERN)
        return slot(term, SLOT_NU) > 0.5;
    return shape != SHAPE_MATERN_1 && shape != SHAPE_SPHERICAL;
}

const struct family family_table[] = {
    {.name = "rbf",
     .arguments = "l,gamma,angle,cols,sphere",
     .metric = METRIC_SQUARED,
     .gamma_power = -2,
     .profile = gaussian},
    {.name = "laplacian",
     .arguments = "l,gamma,cols",
     .metric = METRIC_MANHATTAN,
     .gamma_power = -1,
     .profile = exponential},
    {.name = "matern",
     .arguments = "nu,l,angle,cols,sphere",
     .metric = METRIC_SQUARED,
     .defaults = {[SLOT_NU] = 1.5},
     .profile = matern},
    {.name = "exponential",
     .arguments = "l,angle,cols,sphere",
     .metric = METRIC_SQUARED,
     .profile = matern_half},
    {.name = "spherical",
     .arguments = "l,angle,cols,sphere",
     .metric = METRIC_SQUARED,
     .most_features = 3,
     .profile = spherical},
    {.name = "rq",
     .arguments = "l,alpha,angle,cols,sphere",
     .metric = METRIC_SQUARED,
     .defaults = {[SLOT_ALPHA] = 1},
     .profile = rational},
    {.name = "periodic",
     .arguments = "l,period,cols",
     .metric = METRIC_SQUARED,
     .embedding = EMBED_CIRCLE,
     .length = 1,
     .profile = gaussian},
    {.name = "linear", .arguments = "cols", .metric = METRIC_DOT, .profile = identity},
    {.name = "cosine",
     .arguments = "cols",
     .metric = METRIC_DOT,
     .embedding = EMBED_UNIT,
     .profile = identity},
    {.name = "poly",
     .arguments = "degree,gamma,coef0,cols",
     .metric = METRIC_DOT,
     .defaults = {[SLOT_DEGREE] = 3, [SLOT_GAMMA] = -1, [SLOT_COEF0] = 1},
     .profile = polynomial},
    {.name = "sigmoid",
     .arguments = "gamma,coef0,cols",
     .metric = METRIC_DOT,
     .indefinite = true,
     .defaults = {[SLOT_GAMMA] = -1, [SLOT_COEF0] = 1},
     .profile = sigmoid},
    {.name = "chi2",
     .arguments = "gamma,cols",
     .metric = METRIC_CHI2,
     .gamma_power = -1,
     .defaults = {[SLOT_GAMMA] = 1},
     .profile = exponential},
    {.name = "tanimoto",
     .arguments = "cols",
     .metric = METRIC_DOT,
     .jaccard = true,
     .profile = identity},
    {.name = "brownian",
     .arguments = "cols",
     .metric = METRIC_MINIMUM,
     .indefinite = true,
     .profile = identity},
    {.name = "same",
     .arguments = "cols",
     .metric = METRIC_LOOKUP,
     .groups = true,
     .profile = identity},
    {.name = "precomputed",
     .arguments = "file,by",
     .metric = METRIC_LOOKUP,
     .indefinite = true,
     .profile = identity},
};

const int64_t family_count = COUNT_OF(family_table);
