/* Reads kernel expressions:
 *
 *   sum     = product {"+" product}        value = NUMBER ["/" (NUMBER | "d")] | "fixed(" value ")"
 *   product = factor {"*" factor}          term  = FAMILY ["(" [NAME "=" ... {"," ...}] ")"]
 *   factor  = value | term | "(" sum ")"
 */
#include "core/text/text.h"
#include "kernel/kernel.h"

#include <ctype.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

enum { NAME_SIZE = 64, EXCERPT = 60, MAX_DEGREE = 1000 };

struct parser {
    struct kernel *kernel;
    const char *text, *at;
    int depth, nodes;
    struct lookup_request lookup; /* of the term at hand */
};

PRINTF_LIKE(3, 4)
static bool refuse(const struct parser *parser, const char *place, const char *format, ...) {
    char cause[MESSAGE_SIZE / 2];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    int before = (int)min64(place - parser->text, EXCERPT);
    return fail(parser->kernel->pool.ctx, MERCER_ERROR_USAGE, "--kernel: %s\n  %.*s\n  %*s^", cause,
                before + EXCERPT, place - before, before, "");
}

static const char *skip_spaces(struct parser *parser) {
    while (isspace((unsigned char)*parser->at))
        parser->at++;
    return parser->at;
}

static bool accept(struct parser *parser, char symbol) {
    if (*skip_spaces(parser) != symbol)
        return false;
    parser->at++;
    return true;
}

static bool expect(struct parser *parser, char symbol) {
    return accept(parser, symbol) || refuse(parser, parser->at, "expected '%c'", symbol);
}

static bool read_name(struct parser *parser, char name[NAME_SIZE]) {
    int length = 0;
    if (isalpha((unsigned char)*skip_spaces(parser)))
        while (length + 1 < NAME_SIZE &&
               (isalnum((unsigned char)*parser->at) || *parser->at == '_'))
            name[length++] = (char)tolower((unsigned char)*parser->at++);
    name[length] = '\0';
    return length > 0;
}

static bool accept_name(struct parser *parser, const char *wanted) {
    const char *start = skip_spaces(parser);
    char name[NAME_SIZE];
    if (read_name(parser, name) && strcmp(name, wanted) == 0)
        return true;
    parser->at = start;
    return false;
}

static bool parse_number(struct parser *parser, double *value) {
    const char *start = skip_spaces(parser);
    *value = read_number(start, &parser->at);
    return (parser->at != start && isfinite(*value)) ||
           refuse(parser, start, "expected a finite number");
}

static bool parse_value(struct parser *parser, struct parameter *parameter) {
    const char *word = skip_spaces(parser);
    if (accept_name(parser, "free"))
        return refuse(parser, word, "only nu takes free(); the rest are tuned unless fixed()");
    *parameter = (struct parameter){.given = true, .fixed = accept_name(parser, "fixed")};
    if ((parameter->fixed && !expect(parser, '(')) || !parse_number(parser, &parameter->value))
        return false;
    if (accept(parser, '/')) {
        const char *start = skip_spaces(parser);
        double divisor = 1;
        parameter->per_feature = accept_name(parser, "d");
        if (!parameter->per_feature && !parse_number(parser, &divisor))
            return false;
        parameter->value /= divisor;
        if (!isfinite(parameter->value))
            return refuse(parser, start, "the quotient is not finite");
    }
    return !parameter->fixed || expect(parser, ')');
}

static bool parse_positive(struct parser *parser, const char *name, struct parameter *parameter) {
    const char *start = skip_spaces(parser);
    if (!parse_value(parser, parameter))
        return false;
    return parameter->value > 0 || refuse(parser, start, "%s must be above 0", name);
}

/* For a parameter whose square and reciprocal must be finite. Lengths that come from the data lie
 * between 1e-100 and 1e100, so these bounds leave room for whatever tuning makes of them. */
static bool parse_bounded(struct parser *parser, const char *name, struct parameter *parameter) {
    const char *start = skip_spaces(parser);
    if (!parse_positive(parser, name, parameter))
        return false;
    return (parameter->value >= 1e-150 && parameter->value <= 1e150) ||
           refuse(parser, start, "%s must be between 1e-150 and 1e150; rescale the data", name);
}

/* A variance that was estimated as zero is written fixed(0), since tuning cannot move it. */
static bool parse_amplitude(struct parser *parser, struct parameter *parameter) {
    const char *start = parser->at;
    if (!parse_value(parser, parameter))
        return false;
    if (parameter->fixed && parameter->value == 0)
        return true;
    parser->at = start;
    return parse_positive(parser, "a number in a sum or product", parameter);
}

static bool parse_lengths(struct parser *parser, struct term *term) {
    const char *start = parser->at;
    bool fixed = accept_name(parser, "fixed") && accept(parser, '(');
    bool listed = accept(parser, '[');
    term->ard = listed || accept_name(parser, "ard");
    int64_t room = 1;
    for (const char *at = parser->at; listed && *at && *at != ']'; at++)
        room += *at == ',';
    term->lengths = NEW(&parser->kernel->pool, room, struct parameter);
    if (!term->lengths)
        return false;
    term->length_count = 1;
    term->lengths[0].fixed = fixed;
    term->open_length = term->ard && !listed && !fixed && term->family->length == 0;
    if (!term->ard && term->family->length == 0 && accept_name(parser, "median"))
        return !fixed || expect(parser, ')');
    if (!term->ard) {
        parser->at = start;
        return parse_bounded(parser, "l", term->lengths);
    }
    for (int64_t i = 0; listed && i < room && (i == 0 || accept(parser, ',')); i++) {
        if (!parse_bounded(parser, "l", &term->lengths[i]))
            return false;
        term->lengths[i].fixed |= fixed;
        term->length_count = i + 1;
    }
    return (!listed || expect(parser, ']')) && (!fixed || expect(parser, ')'));
}

static bool parse_columns(struct parser *parser, struct term *term) {
    if (!expect(parser, '['))
        return false;
    const char *start = skip_spaces(parser);
    for (int64_t open = 1; *parser->at; parser->at++) {
        open += (*parser->at == '[') - (*parser->at == ']'); /* names such as "depth[m]" */
        if (open == 0)
            break;
    }
    if (parser->at == start)
        return refuse(parser, start, "expected columns, such as [1-3,age]");
    term->cols = pool_format(&parser->kernel->pool, "%.*s", narrow(parser->at - start), start);
    return term->cols && expect(parser, ']');
}

/* Between quotes, where a quote is doubled; or up to a comma or the term's closing bracket. NULL on
 * failure. */
static const char *parse_text(struct parser *parser) {
    const char *start = skip_spaces(parser);
    const char *at = start;
    char *text = NEW(&parser->kernel->pool, (int64_t)strlen(start) + 1, char);
    size_t length = 0;
    if (!text)
        return NULL;
    if (*start == '"' || *start == '\'') {
        for (at++; *at && (*at != *start || *++at == *start); at++)
            text[length++] = *at;
        if (!*at && (at == start + 1 || at[-1] != *start)) {
            refuse(parser, start, "the quote is never closed");
            return NULL;
        }
    } else {
        for (int64_t open = 0; *at && (open > 0 || (*at != ',' && *at != ')')); at++) {
            open += (*at == '(') - (*at == ')');
            text[length++] = *at;
        }
        while (length > 0 && isspace((unsigned char)text[length - 1]))
            text[--length] = '\0';
    }
    parser->at = at;
    const char *copy = pool_format(&parser->kernel->pool, "%s", text);
    pool_free(&parser->kernel->pool, text);
    return copy;
}

static bool parse_file(struct parser *parser) {
    const char *start = skip_spaces(parser);
    if (parser->lookup.file)
        return refuse(parser, start, "file is given twice; give each matrix a term of its own");
    const char *path = parser->lookup.file = parse_text(parser);
    if (path && (!*path || strcmp(path, "-") == 0))
        return refuse(parser, start, "expected the name of a matrix's file, such as A.npy");
    return path != NULL;
}

/* A column that is named position goes between quotes. */
static bool parse_by(struct parser *parser) {
    const char *start = skip_spaces(parser);
    if (parser->lookup.cols || parser->lookup.by_position)
        return refuse(parser, start, "by is given twice");
    const char *column = parse_text(parser);
    if (!column)
        return false;
    if (isalpha((unsigned char)*start) && strcasecmp(column, "position") == 0)
        parser->lookup.by_position = true;
    else
        parser->lookup.cols = column;
    return *column || refuse(parser, start, "expected a column of ids, or position");
}

static bool parse_nu(struct parser *parser, struct parameter *nu) {
    const char *start = skip_spaces(parser);
    bool freed = accept_name(parser, "free");
    if ((freed && !expect(parser, '(')) || !parse_bounded(parser, "nu", nu))
        return false;
    nu->free = freed;
    if (freed && nu->fixed)
        return refuse(parser, start, "nu is either free or fixed; keep one");
    if (nu->per_feature)
        return refuse(parser, start, "nu cannot divide by d");
    return !freed || expect(parser, ')');
}

static bool parse_angle(struct parser *parser, struct term *term) {
    const char *start = skip_spaces(parser);
    struct parameter *parameter = &term->slots[SLOT_ANGLE];
    if (!parse_value(parser, parameter))
        return false;
    term->written_angle = parameter->value;
    parameter->value = 1;
    return !parameter->per_feature || refuse(parser, start, "an angle cannot divide by d");
}

static bool parse_slot(struct parser *parser, struct term *term, enum slot slot) {
    const char *start = skip_spaces(parser);
    struct parameter *parameter = &term->slots[slot];
    if (slot == SLOT_NU)
        return parse_nu(parser, parameter);
    if (slot == SLOT_ANGLE)
        return parse_angle(parser, term);
    if (slot == SLOT_COEF0)
        return parse_value(parser, parameter);
    if (slot == SLOT_GAMMA)
        return parse_positive(parser, "gamma", parameter);
    if (!parse_bounded(parser, slot_names[slot], parameter))
        return false;
    double value = parameter->per_feature ? NAN : parameter->value;
    if (slot == SLOT_DEGREE && (value != floor(value) || value > MAX_DEGREE))
        return refuse(parser, start, "degree must be a whole number up to %d", MAX_DEGREE);
    return true;
}

static bool parse_argument(struct parser *parser, struct term *term) {
    const struct family *family = term->family;
    const char *start = skip_spaces(parser);
    char name[NAME_SIZE];
    if (!read_name(parser, name) || !list_contains(family->arguments, ',', name))
        return refuse(parser, start, "%s takes name=value, where the names are %s", family->name,
                      family->arguments);
    if (!expect(parser, '='))
        return false;
    if (strcmp(name, "file") == 0)
        return parse_file(parser);
    if (strcmp(name, "by") == 0)
        return parse_by(parser);
    bool sphere = strcmp(name, "sphere") == 0;
    if (sphere || strcmp(name, "cols") == 0) {
        term->embedding = sphere ? EMBED_SPHERE : term->embedding;
        return term->cols ? refuse(parser, start, "give cols or sphere, once")
                          : parse_columns(parser, term);
    }
    bool length = strcmp(name, "l") == 0;
    if ((length || strcmp(name, "gamma") == 0) && (term->lengths || term->slots[SLOT_GAMMA].given))
        return refuse(parser, start, "the scale is given twice; keep one l or one gamma");
    for (enum slot slot = 0; slot < SLOT_COUNT; slot++)
        if (strcmp(name, slot_names[slot]) == 0)
            return term->slots[slot].given ? refuse(parser, start, "%s is given twice", name)
                                           : parse_slot(parser, term, slot);
    return parse_lengths(parser, term);
}

static bool rotate(struct parser *parser, const char *start, struct term *term) {
    if (term->embedding == EMBED_SPHERE)
        return refuse(parser, start, "a sphere has no angle; give cols= in place of sphere=");
    if (!term->ard && (term->lengths || term->slots[SLOT_GAMMA].given))
        return refuse(parser, start, "an angle needs two lengths; give l=[ALONG,ACROSS], or l=ard");
    term->embedding = EMBED_ROTATED;
    term->ard = true;
    return true;
}

static bool fill_defaults(struct parser *parser, const char *start, struct term *term) {
    const struct family *family = term->family;
    for (enum slot slot = 0; slot < SLOT_COUNT; slot++) {
        double value = family->defaults[slot];
        if (!term->slots[slot].given && value != 0)
            term->slots[slot] = (struct parameter){
                .value = fabs(value), .given = true, .implied = true, .per_feature = value < 0};
    }
    if (term->embedding == EMBED_CIRCLE && !term->slots[SLOT_PERIOD].given)
        return refuse(parser, start, "periodic needs a period, as in periodic(period=1)");
    if (term->slots[SLOT_ANGLE].given && !rotate(parser, start, term))
        return false;
    if (term->embedding == EMBED_SPHERE && term->ard)
        return refuse(parser, start, "a sphere has one length, in km");
    if (term->lengths || term->slots[SLOT_GAMMA].given ||
        !list_contains(family->arguments, ',', "l"))
        return true;
    term->length_count = 1;
    term->open_length = family->length == 0;
    term->lengths = NEW(&parser->kernel->pool, 1, struct parameter);
    return term->lengths != NULL;
}

static const struct family *parse_family(struct parser *parser) {
    const char *start = skip_spaces(parser);
    char name[NAME_SIZE];
    if (!read_name(parser, name)) {
        refuse(parser, start, "expected a kernel such as rbf, a number or '('");
        return NULL;
    }
    struct suggestion suggestion = {.word = name};
    const char *known = "";
    for (int64_t i = 0; i < family_count; i++)
        if (strcmp(name, family_table[i].name) == 0)
            return &family_table[i];
    for (int64_t i = 0; known && i < family_count; i++) {
        suggestion_consider(&suggestion, family_table[i].name);
        known = pool_format(&parser->kernel->pool, "%s %s", known, family_table[i].name);
    }
    if (suggestion.best)
        refuse(parser, start, "unknown kernel '%s'; did you mean %s?", name, suggestion.best);
    else if (known)
        refuse(parser, start, "unknown kernel '%s'; choose from%s", name, known);
    return NULL;
}

static bool same_text(const char *a, const char *b) {
    return a && b ? strcmp(a, b) == 0 : a == b;
}

static bool list_lookup(struct parser *parser, const char *start, struct term *term) {
    struct kernel *kernel = parser->kernel;
    struct lookup_request wanted = parser->lookup;
    if (term->family->groups)
        wanted.cols = term->cols;
    if (term->family->groups && !wanted.cols)
        return refuse(parser, start, "same needs a column of groups, as in same(cols=[site])");
    if (!term->family->groups && !wanted.file && (wanted.by_position || wanted.cols))
        return refuse(parser, start, "by= is for a further matrix; name it with file=");
    term->lookup = wanted.cols || wanted.file ? 0 : DATA_MATRIX;
    for (; term->lookup >= 0 && term->lookup < kernel->lookup_count; term->lookup++) {
        const struct lookup_request *listed = &kernel->lookups[term->lookup];
        if (same_text(listed->cols, wanted.cols) && same_text(listed->file, wanted.file) &&
            listed->by_position == wanted.by_position)
            return true;
    }
    if (term->lookup != DATA_MATRIX)
        kernel->lookups[kernel->lookup_count++] = wanted;
    return true;
}

static bool parse_term(struct parser *parser, struct term *term) {
    const char *start = skip_spaces(parser);
    term->family = parse_family(parser);
    if (!term->family)
        return false;
    term->embedding = term->family->embedding;
    parser->lookup = (struct lookup_request){0};
    if (accept(parser, '(') && !accept(parser, ')')) {
        do {
            if (!parse_argument(parser, term))
                return false;
        } while (accept(parser, ','));
        if (!accept(parser, ')'))
            return refuse(parser, parser->at, "expected ',' or ')'");
    }
    if (term->family->metric == METRIC_LOOKUP && !list_lookup(parser, start, term))
        return false;
    if (kernel_is_precomputed(parser->kernel) && kernel_sees_features(parser->kernel, false))
        return refuse(parser, start,
                      "a plain precomputed makes DATA the matrix, which has no features; give the "
                      "table as DATA, and the matrix as precomputed(file=PATH)");
    return fill_defaults(parser, start, term);
}

static struct node *new_node(struct parser *parser, enum node_kind kind) {
    if (++parser->nodes > KERNEL_MAX_NODES) {
        refuse(parser, parser->at, "more than %d terms, numbers and operators", KERNEL_MAX_NODES);
        return NULL;
    }
    struct node *node = NEW(&parser->kernel->pool, 1, struct node);
    if (node)
        node->kind = kind;
    return node;
}

static struct node *parse_chain(struct parser *parser, enum node_kind kind);

static struct node *parse_factor(struct parser *parser) {
    const char *start = skip_spaces(parser);
    if (accept(parser, '(')) {
        if (++parser->depth > KERNEL_MAX_DEPTH) {
            refuse(parser, start, "brackets nest more than %d deep", KERNEL_MAX_DEPTH);
            return NULL;
        }
        struct node *inner = parse_chain(parser, NODE_SUM);
        parser->depth--;
        return inner && expect(parser, ')') ? inner : NULL;
    }
    bool number = accept_name(parser, "fixed") || isdigit((unsigned char)*start) || *start == '.' ||
                  *start == '-';
    parser->at = start;
    struct node *node = new_node(parser, number ? NODE_NUMBER : NODE_TERM);
    if (!node)
        return NULL;
    if (!number) {
        node->term = parser->kernel->term_count++;
        return parse_term(parser, &parser->kernel->terms[node->term]) ? node : NULL;
    }
    bool ok =
        parse_amplitude(parser, &node->number) &&
        (!node->number.per_feature || refuse(parser, start, "only arguments can divide by d"));
    return ok ? node : NULL;
}

static struct node *parse_operand(struct parser *parser, enum node_kind kind) {
    return kind == NODE_SUM ? parse_chain(parser, NODE_PRODUCT) : parse_factor(parser);
}

static struct node *parse_chain(struct parser *parser, enum node_kind kind) {
    struct node *left = parse_operand(parser, kind);
    while (left && accept(parser, kind == NODE_SUM ? '+' : '*')) {
        struct node *node = new_node(parser, kind);
        if (!node)
            return NULL;
        node->left = left;
        node->right = parse_operand(parser, kind);
        left = node->right ? node : NULL;
    }
    return left;
}

bool kernel_parse(context *ctx, const char *text, struct kernel *kernel) {
    *kernel = (struct kernel){.pool = {.ctx = ctx}, .simd = simd_select()};
    struct parser parser = {.kernel = kernel, .text = text, .at = text};
    int64_t room = 1;
    for (const char *at = text; *at && room < KERNEL_MAX_NODES; at++)
        room += *at == '+' || *at == '*';
    kernel->terms = NEW(&kernel->pool, room, struct term);
    kernel->lookups = NEW(&kernel->pool, room, struct lookup_request);
    kernel->root = kernel->terms && kernel->lookups ? parse_chain(&parser, NODE_SUM) : NULL;
    return kernel->root &&
           (!*skip_spaces(&parser) || refuse(&parser, parser.at, "expected '+', '*' or the end"));
}
