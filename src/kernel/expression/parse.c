/* Reads kernel expressions, whose values are those of values.h:
 *
 *   sum     = product {"+" product}
 *   product = factor {"*" factor}
 *   factor  = value | term | "(" sum ")"
 *   term    = FAMILY ["(" [argument {"," argument}] ")"]
 */
#include "core/text/text.h"
#include "kernel/expression/values.h"

#include <ctype.h>
#include <math.h>
#include <string.h>
#include <strings.h>

struct parser {
    struct scanner in;
    struct kernel *kernel;
    int nodes;
};

static bool parse_file(struct scanner *in, struct lookup_request *lookup) {
    const char *start = scan_spaces(in);
    if (lookup->file)
        return scan_refuse(in, start, "file is given twice; give each matrix a term of its own");
    lookup->file = expect_text(in);
    if (!lookup->file)
        return false;
    if (!*lookup->file || strcmp(lookup->file, "-") == 0)
        return scan_refuse(in, start, "expected the name of a matrix's file, such as A.npy");
    return true;
}

/* A column that is named position goes between quotes. */
static bool parse_by(struct scanner *in, struct lookup_request *lookup) {
    const char *start = scan_spaces(in);
    if (lookup->cols || lookup->by_position)
        return scan_refuse(in, start, "by is given twice");
    const char *column = expect_text(in);
    if (!column)
        return false;
    if (isalpha((unsigned char)*start) && strcasecmp(column, "position") == 0)
        lookup->by_position = true;
    else
        lookup->cols = column;
    return *column || scan_refuse(in, start, "expected a column of ids, or position");
}

static bool has_scale(const struct term *term) {
    return term->lengths || term->slots[SLOT_GAMMA].given;
}

static bool parse_argument(struct scanner *in, struct term *term, struct lookup_request *lookup) {
    const struct family *family = term->family;
    const char *start = scan_spaces(in);
    char name[SCANNED_NAME_SIZE];
    if (!scan_name(in, name) || !list_contains(family->arguments, ',', name))
        return scan_refuse(in, start, "%s takes name=value, where the names are %s", family->name,
                           family->arguments);
    if (!expect_symbol(in, '='))
        return false;
    if (strcmp(name, "file") == 0)
        return parse_file(in, lookup);
    if (strcmp(name, "by") == 0)
        return parse_by(in, lookup);
    if (strcmp(name, "sphere") == 0)
        term->embedding = EMBED_SPHERE;
    if (list_contains("cols,sphere", ',', name)) {
        if (term->cols)
            return scan_refuse(in, start, "give cols or sphere, once");
        term->cols = expect_columns(in);
        return term->cols != NULL;
    }
    if (list_contains("l,gamma", ',', name) && has_scale(term))
        return scan_refuse(in, start, "the scale is given twice; keep one l or one gamma");
    for (enum slot slot = 0; slot < SLOT_COUNT; slot++) {
        if (strcmp(name, slot_names[slot]) != 0)
            continue;
        if (term->slots[slot].given)
            return scan_refuse(in, start, "%s is given twice", name);
        return parse_slot(in, term, slot);
    }
    return parse_lengths(in, term);
}

static bool parse_arguments(struct scanner *in, struct term *term, struct lookup_request *lookup) {
    if (!scan_symbol(in, '(') || scan_symbol(in, ')'))
        return true;
    do {
        if (!parse_argument(in, term, lookup))
            return false;
    } while (scan_symbol(in, ','));
    return scan_symbol(in, ')') || scan_refuse(in, in->at, "expected ',' or ')'");
}

static bool embed_rotated(const struct scanner *in, const char *start, struct term *term) {
    if (term->embedding == EMBED_SPHERE)
        return scan_refuse(in, start, "a sphere has no angle; give cols= in place of sphere=");
    if (!term->ard && has_scale(term))
        return scan_refuse(in, start,
                           "an angle needs two lengths; give l=[ALONG,ACROSS], or l=ard");
    term->embedding = EMBED_ROTATED;
    term->ard = true;
    return true;
}

static bool fill_defaults(const struct scanner *in, const char *start, struct term *term) {
    const struct family *family = term->family;
    for (enum slot slot = 0; slot < SLOT_COUNT; slot++) {
        double value = family->defaults[slot];
        if (!term->slots[slot].given && value != 0)
            term->slots[slot] = (struct parameter){
                .value = fabs(value), .given = true, .implied = true, .per_feature = value < 0};
    }
    if (term->embedding == EMBED_CIRCLE && !term->slots[SLOT_PERIOD].given)
        return scan_refuse(in, start, "periodic needs a period, as in periodic(period=1)");
    if (term->slots[SLOT_ANGLE].given && !embed_rotated(in, start, term))
        return false;
    if (term->embedding == EMBED_SPHERE && term->ard)
        return scan_refuse(in, start, "a sphere has one length, in km");
    if (has_scale(term) || !list_contains(family->arguments, ',', "l"))
        return true;
    term->length_count = 1;
    term->open_length = family->length == 0;
    term->lengths = NEW(in->pool, 1, struct parameter);
    return term->lengths != NULL;
}

static void refuse_family(const struct scanner *in, const char *start, const char *name) {
    struct suggestion suggestion = {.word = name};
    const char *known = "";
    for (int64_t i = 0; i < family_count; i++) {
        suggestion_consider(&suggestion, family_table[i].name);
        known = pool_format(in->pool, "%s %s", known, family_table[i].name);
        if (!known)
            return;
    }
    if (suggestion.best)
        scan_refuse(in, start, "unknown kernel '%s'; did you mean %s?", name, suggestion.best);
    else
        scan_refuse(in, start, "unknown kernel '%s'; choose from%s", name, known);
}

static const struct family *parse_family(struct scanner *in) {
    const char *start = scan_spaces(in);
    char name[SCANNED_NAME_SIZE];
    if (!scan_name(in, name)) {
        scan_refuse(in, start, "expected a kernel such as rbf, a number or '('");
        return NULL;
    }
    for (int64_t i = 0; i < family_count; i++)
        if (strcmp(name, family_table[i].name) == 0)
            return &family_table[i];
    refuse_family(in, start, name);
    return NULL;
}

/* Either may be NULL. */
static bool same_text(const char *a, const char *b) {
    if (!a || !b)
        return a == b;
    return strcmp(a, b) == 0;
}

/* Returns its place in the kernel's list, to which it is added if it is new. */
static int64_t list_lookup(struct kernel *kernel, struct lookup_request wanted) {
    for (int64_t k = 0; k < kernel->lookup_count; k++) {
        const struct lookup_request *listed = &kernel->lookups[k];
        if (same_text(listed->cols, wanted.cols) && same_text(listed->file, wanted.file) &&
            listed->by_position == wanted.by_position)
            return k;
    }
    kernel->lookups[kernel->lookup_count] = wanted;
    return kernel->lookup_count++;
}

static bool assign_lookup(struct parser *parser, const char *start, struct term *term,
                          struct lookup_request wanted) {
    if (term->family->groups) {
        if (!term->cols)
            return scan_refuse(&parser->in, start,
                               "same needs a column of groups, as in same(cols=[site])");
        wanted.cols = term->cols;
    } else if (!wanted.file) {
        if (wanted.by_position || wanted.cols)
            return scan_refuse(&parser->in, start,
                               "by= is for a further matrix; name it with file=");
        term->lookup = DATA_MATRIX;
        return true;
    }
    term->lookup = list_lookup(parser->kernel, wanted);
    return true;
}

static bool parse_term(struct parser *parser, struct term *term) {
    struct scanner *in = &parser->in;
    const char *start = scan_spaces(in);
    term->family = parse_family(in);
    if (!term->family)
        return false;
    term->embedding = term->family->embedding;
    struct lookup_request lookup = {0};
    if (!parse_arguments(in, term, &lookup))
        return false;
    if (term->family->metric == METRIC_LOOKUP && !assign_lookup(parser, start, term, lookup))
        return false;
    if (kernel_is_precomputed(parser->kernel) && kernel_sees_features(parser->kernel, false))
        return scan_refuse(in, start,
                           "a plain precomputed makes DATA the matrix, which has no features; give "
                           "the table as DATA, and the matrix as precomputed(file=PATH)");
    return fill_defaults(in, start, term);
}

static struct node *new_node(struct parser *parser, enum node_kind kind) {
    parser->nodes++;
    if (parser->nodes > KERNEL_MAX_NODES) {
        scan_refuse(&parser->in, parser->in.at, "more than %d terms, numbers and operators",
                    KERNEL_MAX_NODES);
        return NULL;
    }
    struct node *node = NEW(&parser->kernel->pool, 1, struct node);
    if (node)
        node->kind = kind;
    return node;
}

/* Each of the following returns NULL on failure. `depth` counts the brackets that are open. */
static struct node *parse_chain(struct parser *parser, enum node_kind kind, int depth);

static struct node *parse_factor(struct parser *parser, int depth) {
    struct scanner *in = &parser->in;
    const char *start = scan_spaces(in);
    if (scan_symbol(in, '(')) {
        if (depth == KERNEL_MAX_DEPTH) {
            scan_refuse(in, start, "brackets nest more than %d deep", KERNEL_MAX_DEPTH);
            return NULL;
        }
        struct node *inner = parse_chain(parser, NODE_SUM, depth + 1);
        if (!inner || !expect_symbol(in, ')'))
            return NULL;
        return inner;
    }
    if (value_comes_next(in)) {
        struct node *node = new_node(parser, NODE_NUMBER);
        if (!node || !parse_amplitude(in, &node->number))
            return NULL;
        return node;
    }
    struct node *node = new_node(parser, NODE_TERM);
    if (!node)
        return NULL;
    node->term = parser->kernel->term_count++;
    if (!parse_term(parser, &parser->kernel->terms[node->term]))
        return NULL;
    return node;
}

static struct node *parse_operand(struct parser *parser, enum node_kind kind, int depth) {
    if (kind == NODE_SUM)
        return parse_chain(parser, NODE_PRODUCT, depth);
    return parse_factor(parser, depth);
}

/* A sum or a product, which leans to the left. */
static struct node *parse_chain(struct parser *parser, enum node_kind kind, int depth) {
    char symbol = kind == NODE_SUM ? '+' : '*';
    struct node *chain = parse_operand(parser, kind, depth);
    if (!chain)
        return NULL;
    while (scan_symbol(&parser->in, symbol)) {
        struct node *node = new_node(parser, kind);
        if (!node)
            return NULL;
        node->left = chain;
        node->right = parse_operand(parser, kind, depth);
        if (!node->right)
            return NULL;
        chain = node;
    }
    return chain;
}

/* There is an operator between any two. */
static int64_t most_terms(const char *text) {
    int64_t count = 1;
    for (const char *at = text; *at; at++)
        if (*at == '+' || *at == '*')
            count++;
    return min64(count, KERNEL_MAX_NODES);
}

bool kernel_parse(context *ctx, const char *text, struct kernel *kernel) {
    *kernel = (struct kernel){.pool = {.ctx = ctx}, .simd = simd_select()};
    kernel->terms = NEW(&kernel->pool, most_terms(text), struct term);
    kernel->lookups = NEW(&kernel->pool, most_terms(text), struct lookup_request);
    if (!kernel->terms || !kernel->lookups)
        return false;
    struct parser parser = {.in = {.pool = &kernel->pool, .text = text, .at = text},
                            .kernel = kernel};
    kernel->root = parse_chain(&parser, NODE_SUM, 0);
    if (!kernel->root)
        return false;
    const char *rest = scan_spaces(&parser.in);
    return !*rest || scan_refuse(&parser.in, rest, "expected '+', '*' or the end");
}
