/* Questions about a parsed kernel, and its text. */
#include "kernel/kernel.h"

#include "core/text/text.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

void kernel_release(struct kernel *kernel) {
    pool_release(&kernel->pool);
    *kernel = (struct kernel){0};
}

double kernel_entry_cost(const struct kernel *kernel, enum points_kind kind) {
    double cost = 0;
    for (int64_t t = 0; t < kernel->term_count; t++) {
        const struct term *term = &kernel->terms[t];
        if (term->family->groups)
            cost += 25;
        else if (term->family->metric == METRIC_LOOKUP || kind == POINTS_SPARSE)
            cost += 300;
        else if (term->nonzero_share > 0)
            cost += 50 + 4 * term->nonzero_share * (double)term->width;
        else
            cost += 25 + (double)term->width * (term->family->metric == METRIC_CHI2 ? 12 : 2.5);
    }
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
        matters = matters || !term->ard;
    }
    return matters;
}

void term_set_length(struct term *term, double length) {
    double factor = length / term->lengths[0].value;
    for (int64_t k = 1; k < term->length_count; k++)
        term->lengths[k].value *= factor;
    term->lengths[0].value = length;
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

static bool sees_negative_value(const struct term *term, const struct points *points) {
    for (int64_t i = 0; points->kind == POINTS_SPARSE && i < points->count; i++)
        for (int64_t at = points->starts[i]; at < points->starts[i + 1]; at++)
            if (points->entries[at].value < 0)
                return true;
    for (int64_t i = 0; points->kind == POINTS_DENSE && i < points->count; i++)
        for (int64_t k = 0; k < term->feature_count; k++)
            if (points->values[i * points->width + (term->features ? term->features[k] : k)] < 0)
                return true;
    return false;
}

bool kernel_is_doubtful_on(const struct kernel *kernel, const struct points *points) {
    for (int64_t t = 0; t < kernel->term_count; t++) {
        const struct term *term = &kernel->terms[t];
        enum metric metric = term->family->metric;
        if (metric == METRIC_LOOKUP || !term_may_be_indefinite(term))
            continue;
        if (metric != METRIC_MINIMUM || sees_negative_value(term, points))
            return true;
    }
    return false;
}

const char *const *kernel_named_columns(const struct kernel *kernel, struct pool *pool) {
    const char **list = NEW(pool, kernel->term_count + 1, const char *);
    for (int64_t i = 0, count = 0; list && i < kernel->term_count; i++)
        if (kernel->terms[i].cols && !kernel->terms[i].family->groups)
            list[count++] = kernel->terms[i].cols;
    return list;
}

const char *kernel_sphere_columns(const struct kernel *kernel, struct pool *pool) {
    const char *list = NULL;
    for (int64_t i = 0; i < kernel->term_count; i++) {
        const struct term *term = &kernel->terms[i];
        if (term->embedding == EMBED_SPHERE)
            list = list ? pool_format(pool, "%s,%s", list, term->cols) : term->cols;
    }
    return list;
}

/* Half a turn changes nothing, so a tuned angle is given between -90 and 90. */
double term_angle(const struct term *term) {
    double turn = log(term->slots[SLOT_ANGLE].value) * (180 / M_PI);
    return turn == 0 ? term->written_angle
                     : remainder(remainder(term->written_angle, 180) + turn, 180);
}

void term_turn(struct term *term) {
    double radians = remainder(term_angle(term), 180) * (M_PI / 180);
    term->cosine = cos(radians);
    term->sine = sin(radians);
}

void kernel_refresh(struct kernel *kernel) {
    for (int64_t i = 0; i < kernel->term_count; i++) {
        struct term *term = &kernel->terms[i];
        bool one_length = term->length_count > 0 && !term->ard;
        term->profile = term->family->profile(term, one_length ? term->lengths[0].value : 1);
        term->profile.amplitude = 1;
        if (term->embedding == EMBED_ROTATED)
            term_turn(term);
        if (term->table)
            matern_tabulate(term->slots[SLOT_NU].value, term->table);
        for (int64_t k = 0; term->ard && k < term->width; k++) {
            double length = term->lengths[term->embedding == EMBED_CIRCLE ? k / 2 : k].value;
            term->weights[k] =
                1 / (term->family->metric == METRIC_SQUARED ? length * length : length);
        }
    }
}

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
    if (node->kind != NODE_TERM)
        return add_tunables(kernel, node->right, values,
                            add_tunables(kernel, node->left, values, count));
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

double *kernel_add_amplitude(struct kernel *kernel, double amplitude) {
    struct node *nodes = NEW(&kernel->pool, 2, struct node);
    if (!nodes)
        return NULL;
    nodes[0] = (struct node){.kind = NODE_PRODUCT, .left = &nodes[1], .right = kernel->root};
    nodes[1] = (struct node){.kind = NODE_NUMBER, .number = {.value = amplitude, .given = true}};
    kernel->root = nodes;
    return &nodes[1].number.value;
}

struct printer {
    const struct kernel *kernel;
    FILE *out;
    bool marks;
    const char *separator; /* before a term's next argument */
};

static void print_value(const struct printer *printer, const struct parameter *parameter) {
    bool marked = printer->marks && (parameter->fixed || parameter->free);
    const char *mark = parameter->free ? "free(" : "fixed(";
    fprintf(printer->out, "%s%s%s", marked ? mark : "", show_number(parameter->value).text,
            marked ? ")" : "");
}

static void print_name(struct printer *printer, const char *name) {
    fprintf(printer->out, "%s%s=", printer->separator, name);
    printer->separator = ",";
}

static void print_slots(struct printer *printer, const struct term *term, enum slot first,
                        enum slot end) {
    for (enum slot slot = first; slot < end; slot++)
        if (term->slots[slot].given) {
            struct parameter shown = term->slots[slot];
            shown.value = slot == SLOT_ANGLE ? term_angle(term) : shown.value;
            print_name(printer, slot_names[slot]);
            print_value(printer, &shown);
        }
}

/* Quoted unless the parser would read it back bare. */
static void print_text(struct printer *printer, const char *name, const char *text) {
    bool bare = !strpbrk(text, ",()'\" \t\n\v\f\r") && strcasecmp(text, "position") != 0;
    print_name(printer, name);
    fputs(bare ? "" : "\"", printer->out);
    for (; *text; text++)
        fprintf(printer->out, "%s%c", *text == '"' ? "\"" : "", *text);
    fputs(bare ? "" : "\"", printer->out);
}

static void print_file(struct printer *printer, const struct lookup_request *lookup) {
    print_text(printer, "file", lookup->file);
    if (lookup->cols)
        print_text(printer, "by", lookup->cols);
    if (lookup->by_position)
        fputs(",by=position", printer->out);
}

static void print_term(struct printer *printer, const struct term *term) {
    fputs(term->family->name, printer->out);
    printer->separator = "(";
    print_slots(printer, term, SLOT_NU, SLOT_GAMMA);
    for (int64_t k = 0; k < term->length_count; k++) {
        if (k == 0)
            print_name(printer, "l");
        if (term->ard)
            fputc(k == 0 ? '[' : ',', printer->out);
        print_value(printer, &term->lengths[k]);
    }
    fputs(term->ard ? "]" : "", printer->out);
    print_slots(printer, term, SLOT_GAMMA, SLOT_COUNT);
    if (term->cols) {
        print_name(printer, term->embedding == EMBED_SPHERE ? "sphere" : "cols");
        fprintf(printer->out, "[%s]", term->cols);
    }
    if (term->family->metric == METRIC_LOOKUP && term->lookup != DATA_MATRIX && !term->cols)
        print_file(printer, &printer->kernel->lookups[term->lookup]);
    fputs(*printer->separator == ',' ? ")" : "", printer->out);
}

static void print_node(struct printer *printer, const struct node *node, enum node_kind parent) {
    if (node->kind == NODE_NUMBER) {
        struct parameter shown = node->number;
        shown.fixed |= shown.value == 0;
        print_value(printer, &shown);
    } else if (node->kind == NODE_TERM) {
        print_term(printer, &printer->kernel->terms[node->term]);
    } else {
        bool brackets = node->kind == NODE_SUM && parent == NODE_PRODUCT;
        fputs(brackets ? "(" : "", printer->out);
        print_node(printer, node->left, node->kind);
        fputs(node->kind == NODE_SUM ? " + " : "*", printer->out);
        print_node(printer, node->right, node->kind);
        fputs(brackets ? ")" : "", printer->out);
    }
}

const char *kernel_text(const struct kernel *kernel, struct pool *pool, bool marks) {
    char *buffer = NULL;
    size_t size = 0;
    struct printer printer = {kernel, open_memstream(&buffer, &size), marks, ""};
    if (printer.out)
        print_node(&printer, kernel->root, NODE_SUM);
    const char *text = NULL;
    if (printer.out && fclose(printer.out) == 0)
        text = pool_format(pool, "%s", buffer);
    else
        fail(pool->ctx, MERCER_ERROR_RESOURCE, "out of memory while printing the kernel");
    free(buffer);
    return text;
}
