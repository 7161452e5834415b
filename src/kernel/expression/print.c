/* Writes a kernel as an expression that parses to the same values. */
#include "core/text/text.h"
#include "kernel/kernel.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

struct printer {
    const struct kernel *kernel;
    FILE *out;
    bool marks;
    bool amplitude_bounds;
    bool has_arguments; /* the term at hand has opened its bracket */
};

static void print_value(const struct printer *printer, const struct parameter *parameter) {
    if (printer->marks && parameter->free)
        fprintf(printer->out, "free(%s)", show_number(parameter->value).text);
    else if (printer->marks && parameter->fixed)
        fprintf(printer->out, "fixed(%s)", show_number(parameter->value).text);
    else
        fputs(show_number(parameter->value).text, printer->out);
}

static void print_name(struct printer *printer, const char *name) {
    fprintf(printer->out, "%c%s=", printer->has_arguments ? ',' : '(', name);
    printer->has_arguments = true;
}

static void print_slots(struct printer *printer, const struct term *term, enum slot first,
                        enum slot end) {
    for (enum slot slot = first; slot < end; slot++) {
        struct parameter shown = term->slots[slot];
        if (!shown.given)
            continue;
        if (slot == SLOT_ANGLE)
            shown.value = term_angle(term);
        print_name(printer, slot_names[slot]);
        print_value(printer, &shown);
    }
}

static void print_lengths(struct printer *printer, const struct term *term) {
    if (term->length_count == 0)
        return;
    print_name(printer, "l");
    if (!term->ard) {
        print_value(printer, term->lengths);
        return;
    }
    for (int64_t k = 0; k < term->length_count; k++) {
        fputc(k == 0 ? '[' : ',', printer->out);
        print_value(printer, &term->lengths[k]);
    }
    fputc(']', printer->out);
}

/* Quoted unless the parser would read it back bare. */
static void print_text(struct printer *printer, const char *name, const char *text) {
    print_name(printer, name);
    if (!strpbrk(text, ",()'\" \t\n\v\f\r") && strcasecmp(text, "position") != 0) {
        fputs(text, printer->out);
        return;
    }
    fputc('"', printer->out);
    for (const char *at = text; *at; at++) {
        if (*at == '"')
            fputc('"', printer->out);
        fputc(*at, printer->out);
    }
    fputc('"', printer->out);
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
    printer->has_arguments = false;
    print_slots(printer, term, SLOT_NU, SLOT_GAMMA);
    print_lengths(printer, term);
    print_slots(printer, term, SLOT_GAMMA, SLOT_COUNT);
    if (term->cols) {
        print_name(printer, term->embedding == EMBED_SPHERE ? "sphere" : "cols");
        fprintf(printer->out, "[%s]", term->cols);
    } else if (term->family->metric == METRIC_LOOKUP && term->lookup != DATA_MATRIX) {
        print_file(printer, &printer->kernel->lookups[term->lookup]);
    }
    if (printer->has_arguments)
        fputc(')', printer->out);
}

static void print_amplitude(const struct printer *printer, struct parameter shown) {
    if (shown.value == 0)
        shown.fixed = true;
    if (!printer->amplitude_bounds || !shown.bounds.given || shown.fixed) {
        print_value(printer, &shown);
        return;
    }
    fprintf(printer->out, "bounded(%s,%s,%s)", show_number(shown.value).text,
            show_number(shown.bounds.lower).text, show_number(shown.bounds.upper).text);
}

static void print_node(struct printer *printer, const struct node *node, enum node_kind parent) {
    if (node->kind == NODE_NUMBER) {
        print_amplitude(printer, node->number);
        return;
    }
    if (node->kind == NODE_TERM) {
        print_term(printer, &printer->kernel->terms[node->term]);
        return;
    }
    bool brackets = node->kind == NODE_SUM && parent == NODE_PRODUCT;
    if (brackets)
        fputc('(', printer->out);
    print_node(printer, node->left, node->kind);
    fputs(node->kind == NODE_SUM ? " + " : "*", printer->out);
    print_node(printer, node->right, node->kind);
    if (brackets)
        fputc(')', printer->out);
}

static const char *print_kernel(struct printer printer, struct pool *pool) {
    char *buffer = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&buffer, &size);
    printer.out = out;
    if (out)
        print_node(&printer, printer.kernel->root, NODE_SUM);
    const char *text = NULL;
    if (out && fclose(out) == 0)
        text = pool_format(pool, "%s", buffer);
    else
        fail(pool->ctx, MERCER_ERROR_RESOURCE, "out of memory while printing the kernel");
    free(buffer);
    return text;
}

const char *kernel_text(const struct kernel *kernel, struct pool *pool, bool marks) {
    return print_kernel((struct printer){.kernel = kernel, .marks = marks}, pool);
}

const char *kernel_text_with_amplitude_bounds(const struct kernel *kernel, struct pool *pool) {
    struct printer printer = {.kernel = kernel, .marks = true, .amplitude_bounds = true};
    return print_kernel(printer, pool);
}
