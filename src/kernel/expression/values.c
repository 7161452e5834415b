#include "kernel/expression/values.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

enum { MAX_DEGREE = 1000 };

/* The range of a parameter whose square and reciprocal must be finite. Lengths that come from the
 * data lie between 1e-100 and 1e100, so this leaves room for whatever tuning makes of them. */
static const double LEAST_SCALE = 1e-150;
static const double MOST_SCALE = 1e150;

enum mark { MARK_NONE, MARK_FIXED, MARK_BOUNDED };

static enum mark scan_mark(struct scanner *in) {
    if (scan_keyword(in, "fixed"))
        return MARK_FIXED;
    if (scan_keyword(in, "bounded"))
        return MARK_BOUNDED;
    return MARK_NONE;
}

bool value_comes_next(struct scanner *in) {
    const char *start = scan_spaces(in);
    bool marked = scan_mark(in) != MARK_NONE;
    in->at = start;
    return marked || isdigit((unsigned char)*start) || *start == '.' || *start == '-';
}

static bool parse_quotient(struct scanner *in, double *value, bool *per_feature) {
    if (!expect_number(in, value))
        return false;
    if (!scan_symbol(in, '/'))
        return true;
    const char *start = scan_spaces(in);
    *per_feature = scan_keyword(in, "d");
    if (*per_feature)
        return true;
    double divisor = 1;
    if (!expect_number(in, &divisor))
        return false;
    *value /= divisor;
    return isfinite(*value) || scan_refuse(in, start, "the quotient is not finite");
}

static bool parse_bound(struct scanner *in, double *bound) {
    if (!scan_symbol(in, ','))
        return scan_refuse(in, in->at, "expected ',' and a bound, as in bounded(1, 0.1, 10)");
    const char *start = scan_spaces(in);
    if (scan_keyword(in, "inf")) {
        *bound = INFINITY;
        return true;
    }
    bool per_feature = false;
    if (!parse_quotient(in, bound, &per_feature))
        return false;
    return !per_feature || scan_refuse(in, start, "a bound cannot divide by d");
}

/* Each check of bounds points at `place`, the word "bounded". */
static bool parse_bounds(struct scanner *in, const char *place, struct bounds *bounds) {
    bounds->given = true;
    if (!parse_bound(in, &bounds->lower) || !parse_bound(in, &bounds->upper))
        return false;
    if (bounds->lower == bounds->upper)
        return scan_refuse(in, place, "the bounds are equal; write fixed(V)");
    if (bounds->lower > bounds->upper)
        return scan_refuse(in, place, "the lower bound comes first, as in bounded(1, 0.1, 10)");
    return true;
}

static bool check_start(const struct scanner *in, const char *place,
                        const struct parameter *parameter) {
    struct bounds bounds = parameter->bounds;
    if (!bounds.given)
        return true;
    if (parameter->per_feature)
        return scan_refuse(in, place, "a bounded value cannot divide by d");
    if (parameter->value < bounds.lower || parameter->value > bounds.upper)
        return scan_refuse(in, place,
                           "the start %g is not between its bounds %g and %g; the order is "
                           "bounded(START, LOW, HIGH)",
                           parameter->value, bounds.lower, bounds.upper);
    return true;
}

static bool parse_value(struct scanner *in, struct parameter *parameter) {
    const char *start = scan_spaces(in);
    if (scan_keyword(in, "free"))
        return scan_refuse(in, start, "only nu takes free(); the rest are tuned unless fixed()");
    enum mark mark = scan_mark(in);
    *parameter = (struct parameter){.given = true, .fixed = mark == MARK_FIXED};
    if (mark == MARK_NONE)
        return parse_quotient(in, &parameter->value, &parameter->per_feature);
    if (!expect_symbol(in, '(') || !parse_quotient(in, &parameter->value, &parameter->per_feature))
        return false;
    if (mark == MARK_BOUNDED && !parse_bounds(in, start, &parameter->bounds))
        return false;
    return check_start(in, start, parameter) && expect_symbol(in, ')');
}

static bool check_positive_bounds(const struct scanner *in, const char *place, const char *name,
                                  struct bounds bounds) {
    return bounds.lower >= 0 ||
           scan_refuse(in, place, "%s is tuned above 0; write 0 for no lower bound", name);
}

static bool check_positive(const struct scanner *in, const char *place, const char *name,
                           const struct parameter *parameter) {
    if (parameter->value <= 0)
        return scan_refuse(in, place, "%s must be above 0", name);
    return check_positive_bounds(in, place, name, parameter->bounds);
}

static bool is_scale(double value) {
    return value >= LEAST_SCALE && value <= MOST_SCALE;
}

static bool check_scale_bounds(const struct scanner *in, const char *place, const char *name,
                               struct bounds bounds) {
    bool bad_lower = bounds_have_lower(bounds) && !is_scale(bounds.lower);
    bool bad_upper = bounds_have_upper(bounds) && !is_scale(bounds.upper);
    if (bad_lower || bad_upper)
        return scan_refuse(in, place,
                           "the bounds of %s must be between 1e-150 and 1e150; write 0 or inf for "
                           "none",
                           name);
    return true;
}

static bool parse_scale(struct scanner *in, const char *name, struct parameter *parameter) {
    const char *start = scan_spaces(in);
    if (!parse_value(in, parameter) || !check_positive(in, start, name, parameter))
        return false;
    if (!is_scale(parameter->value))
        return scan_refuse(in, start, "%s must be between 1e-150 and 1e150; rescale the data",
                           name);
    return check_scale_bounds(in, start, name, parameter->bounds);
}

/* A variance that was estimated as zero is written fixed(0), since tuning cannot move it. */
bool parse_amplitude(struct scanner *in, struct parameter *amplitude) {
    const char *start = scan_spaces(in);
    if (!parse_value(in, amplitude))
        return false;
    bool is_zero = amplitude->fixed && amplitude->value == 0;
    if (!is_zero && !check_positive(in, start, "a number in a sum or product", amplitude))
        return false;
    return !amplitude->per_feature || scan_refuse(in, start, "only arguments can divide by d");
}

/* After the opening bracket. */
static bool parse_length_list(struct scanner *in, struct term *term) {
    int64_t room = 1;
    size_t length = strcspn(in->at, "]");
    for (size_t i = 0; i < length; i++)
        if (in->at[i] == ',')
            room++;
    term->lengths = NEW(in->pool, room, struct parameter);
    if (!term->lengths)
        return false;
    do {
        if (!parse_scale(in, "l", &term->lengths[term->length_count++]))
            return false;
    } while (term->length_count < room && scan_symbol(in, ','));
    return expect_symbol(in, ']');
}

/* Reads the rest of a mark around a list, "ard" or "median". In a list, a length's own fixed() or
 * bounded() counts before bounds around them all. */
static bool mark_lengths(struct scanner *in, const char *place, enum mark mark, struct term *term) {
    struct bounds bounds = {0};
    if (mark == MARK_BOUNDED) {
        if (!parse_bounds(in, place, &bounds) || !check_positive_bounds(in, place, "l", bounds) ||
            !check_scale_bounds(in, place, "l", bounds))
            return false;
    }
    for (int64_t k = 0; k < term->length_count; k++) {
        struct parameter *length = &term->lengths[k];
        if (mark == MARK_FIXED)
            length->fixed = true;
        if (!length->fixed && !length->bounds.given)
            length->bounds = bounds;
        if (length->given && !check_start(in, place, length))
            return false;
    }
    return expect_symbol(in, ')');
}

bool parse_lengths(struct scanner *in, struct term *term) {
    const char *start = scan_spaces(in);
    enum mark mark = scan_mark(in);
    if (mark != MARK_NONE && !expect_symbol(in, '('))
        return false;
    if (scan_symbol(in, '[')) {
        term->ard = true;
        if (!parse_length_list(in, term))
            return false;
        return mark == MARK_NONE || mark_lengths(in, start, mark, term);
    }
    term->length_count = 1;
    term->lengths = NEW(in->pool, 1, struct parameter);
    if (!term->lengths)
        return false;
    bool from_data = term->family->length == 0;
    term->ard = scan_keyword(in, "ard");
    term->open_length = term->ard && from_data && mark == MARK_NONE;
    if (term->ard || (from_data && scan_keyword(in, "median")))
        return mark == MARK_NONE || mark_lengths(in, start, mark, term);
    in->at = start;
    return parse_scale(in, "l", term->lengths);
}

/* Bounds free it too, as they would mean nothing otherwise. */
static bool parse_nu(struct scanner *in, struct parameter *nu) {
    const char *start = scan_spaces(in);
    bool freed = scan_keyword(in, "free");
    if (freed && !expect_symbol(in, '('))
        return false;
    if (!parse_scale(in, "nu", nu))
        return false;
    nu->free = freed || nu->bounds.given;
    if (freed && nu->fixed)
        return scan_refuse(in, start, "nu is either free or fixed; keep one");
    if (nu->per_feature)
        return scan_refuse(in, start, "nu cannot divide by d");
    return !freed || expect_symbol(in, ')');
}

/* The slot holds exp(the radians turned from the written angle), and so do its bounds. */
static bool parse_angle(struct scanner *in, struct term *term) {
    const char *start = scan_spaces(in);
    struct parameter *slot = &term->slots[SLOT_ANGLE];
    if (!parse_value(in, slot))
        return false;
    if (slot->per_feature)
        return scan_refuse(in, start, "an angle cannot divide by d");
    struct bounds degrees = slot->bounds;
    if (degrees.upper - degrees.lower > 180)
        return scan_refuse(in, start,
                           "an angle's bounds can be at most 180 apart, as half a turn changes "
                           "nothing");
    term->written_angle = slot->value;
    term->angle_bounds = degrees;
    slot->value = 1;
    if (degrees.given) {
        slot->bounds.lower = exp((degrees.lower - term->written_angle) * (M_PI / 180));
        slot->bounds.upper = exp((degrees.upper - term->written_angle) * (M_PI / 180));
    }
    return true;
}

static bool parse_degree(struct scanner *in, struct parameter *degree) {
    const char *start = scan_spaces(in);
    if (!parse_scale(in, "degree", degree))
        return false;
    if (degree->per_feature || degree->value != floor(degree->value) || degree->value > MAX_DEGREE)
        return scan_refuse(in, start, "degree must be a whole number up to %d", MAX_DEGREE);
    return !degree->bounds.given ||
           scan_refuse(in, start, "degree is never tuned, so it takes no bounds");
}

bool parse_slot(struct scanner *in, struct term *term, enum slot slot) {
    const char *start = scan_spaces(in);
    struct parameter *parameter = &term->slots[slot];
    switch (slot) {
    case SLOT_NU:
        return parse_nu(in, parameter);
    case SLOT_DEGREE:
        return parse_degree(in, parameter);
    case SLOT_ANGLE:
        return parse_angle(in, term);
    case SLOT_GAMMA:
        return parse_value(in, parameter) && check_positive(in, start, "gamma", parameter);
    case SLOT_COEF0: /* it may have any sign, but only a positive one is tuned */
        if (!parse_value(in, parameter))
            return false;
        return !parameter->bounds.given || check_positive(in, start, "a bounded coef0", parameter);
    default:
        return parse_scale(in, slot_names[slot], parameter);
    }
}
