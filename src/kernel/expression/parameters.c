/* A kernel's parameters: listing, copying and changing them, and what follows from their values. */
#include "kernel/kernel.h"

#include <math.h>
#include <string.h>

void term_set_length(struct term *term, double length) {
    double factor = length / term->lengths[0].value;
    for (int64_t k = 1; k < term->length_count; k++)
        term->lengths[k].value *= factor;
    term->lengths[0].value = length;
}

/* Half a turn changes nothing, so a tuned angle is given between -90 and 90, or within its bounds.
 */
double term_angle(const struct term *term) {
    const struct parameter *slot = &term->slots[SLOT_ANGLE];
    double turn = log(slot->value) * (180 / M_PI);
    if (turn == 0)
        return term->written_angle;
    if (!term->angle_bounds.given)
        return remainder(remainder(term->written_angle, 180) + turn, 180);
    if (slot->value == slot->bounds.lower)
        return term->angle_bounds.lower;
    if (slot->value == slot->bounds.upper)
        return term->angle_bounds.upper;
    return bounds_clamp(term->angle_bounds, term->written_angle + turn);
}

void term_turn(struct term *term) {
    double radians = remainder(term_angle(term), 180) * (M_PI / 180);
    term->cosine = cos(radians);
    term->sine = sin(radians);
}

/* On the circle, each feature has two coordinates. */
static void weigh_coordinates(struct term *term) {
    for (int64_t k = 0; k < term->width; k++) {
        int64_t feature = term->embedding == EMBED_CIRCLE ? k / 2 : k;
        double length = term->lengths[feature].value;
        if (term->family->metric == METRIC_SQUARED)
            term->weights[k] = 1 / (length * length);
        else
            term->weights[k] = 1 / length;
    }
}

static void refresh_term(struct term *term) {
    double length = 1;
    if (term->ard)
        weigh_coordinates(term);
    else if (term->length_count > 0)
        length = term->lengths[0].value;
    term->profile = term->family->profile(term, length);
    term->profile.amplitude = 1;
    if (term->embedding == EMBED_ROTATED)
        term_turn(term);
    if (term->table)
        matern_tabulate(term->slots[SLOT_NU].value, term->table);
}

void kernel_refresh(struct kernel *kernel) {
    for (int64_t t = 0; t < kernel->term_count; t++)
        refresh_term(&kernel->terms[t]);
}

/* Each of these appends to a list of `count`, and returns the new count. */
static int64_t add_tunable(struct parameter *parameter, double **values, int64_t count) {
    if (!parameter->given || parameter->fixed || parameter->value <= 0)
        return count;
    if (values)
        values[count] = &parameter->value;
    return count + 1;
}

static int64_t add_tunables(const struct kernel *kernel, struct node *node, double **values,
                            int64_t count) {
    if (node->kind == NODE_NUMBER)
        return add_tunable(&node->number, values, count);
    if (node->kind != NODE_TERM) {
        count = add_tunables(kernel, node->left, values, count);
        return add_tunables(kernel, node->right, values, count);
    }
    struct term *term = &kernel->terms[node->term];
    for (int64_t k = 0; k < term->length_count; k++)
        count = add_tunable(&term->lengths[k], values, count);
    if (term->slots[SLOT_NU].free)
        count = add_tunable(&term->slots[SLOT_NU], values, count);
    for (enum slot slot = SLOT_GAMMA; slot < SLOT_COUNT; slot++)
        count = add_tunable(&term->slots[slot], values, count);
    return count;
}

int64_t kernel_tunables(const struct kernel *kernel, double **values) {
    return add_tunables(kernel, kernel->root, values, 0);
}

/* Adds the numbers ahead of it to `*before`. */
static const struct parameter *find_number(const struct node *node, const double *value,
                                           int64_t *before) {
    if (node->kind == NODE_TERM)
        return NULL;
    if (node->kind == NODE_NUMBER) {
        if (&node->number.value == value)
            return &node->number;
        ++*before;
        return NULL;
    }
    const struct parameter *found = find_number(node->left, value, before);
    if (!found)
        found = find_number(node->right, value, before);
    return found;
}

static bool locate_in_term(const struct term *term, const double *value,
                           struct parameter_place *place) {
    for (int64_t k = 0; k < term->length_count; k++)
        if (&term->lengths[k].value == value) {
            place->parameter = &term->lengths[k];
            place->length = k;
            return true;
        }
    for (enum slot slot = 0; slot < SLOT_COUNT; slot++)
        if (&term->slots[slot].value == value) {
            place->parameter = &term->slots[slot];
            place->slot = slot;
            return true;
        }
    return false;
}

struct parameter_place kernel_locate(const struct kernel *kernel, const double *value) {
    struct parameter_place place = {.length = -1, .slot = SLOT_COUNT, .number = -1};
    for (int64_t t = 0; t < kernel->term_count; t++)
        if (locate_in_term(&kernel->terms[t], value, &place)) {
            place.term = &kernel->terms[t];
            return place;
        }
    int64_t before = 0;
    place.parameter = find_number(kernel->root, value, &before);
    if (place.parameter)
        place.number = before;
    return place;
}

double *kernel_add_amplitude(struct kernel *kernel, double amplitude) {
    struct node *nodes = NEW(&kernel->pool, 2, struct node);
    if (!nodes)
        return NULL;
    nodes[0] = (struct node){.kind = NODE_PRODUCT, .left = &nodes[1], .right = kernel->root};
    nodes[1] = (struct node){.kind = NODE_NUMBER, .number = {.value = amplitude, .given = true}};
    kernel->root = nodes;
    return &nodes[1].number.value;
}

static struct node *copy_node(struct pool *pool, const struct node *node) {
    struct node *copy = NEW(pool, 1, struct node);
    if (!copy)
        return NULL;
    *copy = *node;
    if (node->kind == NODE_NUMBER || node->kind == NODE_TERM)
        return copy;
    copy->left = copy_node(pool, node->left);
    copy->right = copy_node(pool, node->right);
    if (!copy->left || !copy->right)
        return NULL;
    return copy;
}

static bool copy_term(struct pool *pool, const struct term *term, struct term *copy) {
    *copy = *term;
    if (term->lengths) {
        copy->lengths = NEW(pool, term->length_count, struct parameter);
        if (!copy->lengths)
            return false;
        memcpy(copy->lengths, term->lengths, (size_t)term->length_count * sizeof *term->lengths);
    }
    if (term->weights) {
        copy->weights = NEW(pool, term->width, double);
        if (!copy->weights)
            return false;
        memcpy(copy->weights, term->weights, (size_t)term->width * sizeof *term->weights);
    }
    if (term->table) {
        copy->table = NEW(pool, 1, struct matern_table);
        if (!copy->table)
            return false;
        *copy->table = *term->table;
        copy->profile.table = copy->table;
    }
    return true;
}

struct kernel *kernel_copy(struct pool *pool, const struct kernel *kernel) {
    struct kernel *copy = NEW(pool, 1, struct kernel);
    if (!copy)
        return NULL;
    *copy = *kernel;
    copy->pool = (struct pool){.ctx = kernel->pool.ctx};
    copy->root = copy_node(pool, kernel->root);
    copy->terms = NEW(pool, kernel->term_count, struct term);
    if (!copy->root || !copy->terms)
        return NULL;
    for (int64_t t = 0; t < kernel->term_count; t++)
        if (!copy_term(pool, &kernel->terms[t], &copy->terms[t]))
            return NULL;
    return copy;
}
