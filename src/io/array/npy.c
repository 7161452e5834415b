#include "io/array/npy.h"

#include "io/reader.h"
#include "io/text/decimal.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LONGEST_HEADER = 1 << 20 };

/* The header is a Python dictionary: {'descr': '<f8', 'fortran_order': False, 'shape': (2, 3)}. */
struct npy_header {
    const char *at;
    char type[32];
    bool has_order, fortran_order, has_shape, structured;
    int64_t dimensions, shape[2];
};

static bool accept(struct npy_header *header, const char *token) {
    header->at += strspn(header->at, " \t\r\n");
    size_t length = strlen(token);
    if (strncmp(header->at, token, length) != 0)
        return false;
    header->at += length;
    return true;
}

static bool parse_string(struct npy_header *header, char text[32]) {
    if (!accept(header, "'") && !accept(header, "\""))
        return false;
    const char *end = strchr(header->at, header->at[-1]);
    if (!end || end - header->at >= 32)
        return false;
    snprintf(text, 32, "%.*s", (int)(end - header->at), header->at);
    header->at = end + 1;
    return true;
}

static bool parse_shape(struct npy_header *header) {
    if (header->has_shape || !accept(header, "("))
        return false;
    header->has_shape = true;
    while (!accept(header, ")")) {
        char *end = NULL;
        if (!is_digit(*header->at))
            return false;
        int64_t extent = strtoll(header->at, &end, 10);
        if (header->dimensions < 2)
            header->shape[header->dimensions] = extent;
        header->dimensions++;
        header->at = end;
        if (*end == 'L') /* Python 2's long integers */
            header->at++;
        if (!accept(header, ","))
            return accept(header, ")");
    }
    return true;
}

static bool parse_entry(struct npy_header *header) {
    char key[32];
    if (!parse_string(header, key) || !accept(header, ":"))
        return false;
    if (strcmp(key, "descr") == 0) {
        header->structured = accept(header, "[");
        return !header->structured && parse_string(header, header->type);
    }
    if (strcmp(key, "fortran_order") == 0) {
        header->has_order = true;
        header->fortran_order = accept(header, "True");
        return header->fortran_order || accept(header, "False");
    }
    return strcmp(key, "shape") == 0 && parse_shape(header);
}

static bool parse_dictionary(struct npy_header *header) {
    if (!accept(header, "{"))
        return false;
    bool may_go_on = true;
    while (!accept(header, "}")) {
        if (!may_go_on || !parse_entry(header))
            return false;
        may_go_on = accept(header, ",");
    }
    return header->type[0] && header->has_order && header->has_shape;
}

static bool parse_type(const char *text, struct element_type *type) {
    static const char *const known[] = {"b1", "i1", "i2", "i4", "i8", "u1", "u2",
                                        "u4", "u8", "f2", "f4", "f8", "f16"};
    bool swapped = text[0] == (host_is_big_endian() ? '<' : '>');
    if (strspn(text, "<>=|") > 0)
        text++;
    for (int64_t i = 0; i < COUNT_OF(known); i++)
        if (strcmp(text, known[i]) == 0) {
            *type = (struct element_type){
                .kind = text[0], .size = (int)strtol(text + 1, NULL, 10), .swapped = swapped};
            if (type->kind == 'b')
                type->kind = 'u';
            return type->size <= 8 || (type->size == sizeof(long double) && !swapped);
        }
    return false;
}

/* The dictionary's text, after which the array's offset is known. */
static char *read_header(struct pool *pool, const char *path, struct array *array, int64_t size) {
    unsigned char start[12];
    if (!read_exactly(array->descriptor, start, sizeof start, 0) ||
        memcmp(start, NPY_MAGIC, NPY_MAGIC_SIZE) != 0) {
        fail(pool->ctx, MERCER_ERROR_INPUT,
             "%s does not start as an .npy file does; save it with numpy.save, or give --format",
             path);
        return NULL;
    }
    int version = start[6];
    if (version < 1 || version > 3) {
        fail(pool->ctx, MERCER_ERROR_INPUT,
             "%s is in version %d of the .npy format; save it in version 1, 2 or 3", path, version);
        return NULL;
    }
    int64_t prefix = version == 1 ? 10 : 12, length = 0;
    for (int64_t i = prefix - 1; i >= 8; i--)
        length = length << 8 | start[i];
    array->offset = prefix + length;
    char *text = NULL;
    if (length <= LONGEST_HEADER && array->offset <= size)
        text = NEW(pool, length + 1, char);
    if (text && read_exactly(array->descriptor, text, (size_t)length, prefix))
        return text;
    fail(pool->ctx, MERCER_ERROR_INPUT,
         "%s is truncated or damaged: its header claims to take %lld of its %lld bytes; save it "
         "again",
         path, (long long)array->offset, (long long)size);
    return NULL;
}

static bool describe(context *ctx, const char *path, const char *text, struct array *array) {
    struct npy_header header = {.at = text, .shape = {1, 1}};
    bool parsed = parse_dictionary(&header);
    if (header.structured)
        return fail(ctx, MERCER_ERROR_INPUT,
                    "%s holds a structured array; save a plain array of numbers, as "
                    "numpy.lib.recfunctions.structured_to_unstructured gives",
                    path);
    if (!parsed)
        return fail(ctx, MERCER_ERROR_INPUT, "%s has a damaged .npy header; save it again", path);
    if (!parse_type(header.type, &array->type))
        return fail(ctx, MERCER_ERROR_INPUT,
                    "%s holds the type '%s' (%s); save real numbers, as with astype(float)", path,
                    show_text(header.type, strlen(header.type)).text,
                    strchr(header.type, 'c') ? "complex" : "not a real or integer type");
    if (header.dimensions > 2)
        return fail(ctx, MERCER_ERROR_INPUT,
                    "%s has %lld dimensions; save it with a row per point, as with "
                    "reshape(len(a), -1)",
                    path, (long long)header.dimensions);
    array->rows = header.shape[0];
    array->columns = header.shape[1];
    array->column_major = header.fortran_order;
    return true;
}

static bool check_size(context *ctx, const char *path, const struct array *array, int64_t bytes) {
    int64_t needed = 0;
    bool huge = __builtin_mul_overflow(array->rows, array->columns, &needed) ||
                __builtin_mul_overflow(needed, array->type.size, &needed);
    return (!huge && needed == bytes) ||
           fail(ctx, MERCER_ERROR_INPUT,
                "%s is %s: its header promises %lld x %lld numbers of %d bytes, and %lld bytes "
                "follow; save it again",
                path, huge || needed > bytes ? "truncated" : "longer than one array",
                (long long)array->rows, (long long)array->columns, array->type.size,
                (long long)bytes);
}

bool npy_open(context *ctx, const char *path, struct array *array) {
    *array = (struct array){.descriptor = -1};
    int64_t size = 0;
    if (!array_open_file(ctx, path, array, &size))
        return false;
    struct pool pool = {.ctx = ctx};
    const char *text = read_header(&pool, path, array, size);
    bool ok = text && describe(ctx, path, text, array) &&
              check_size(ctx, path, array, size - array->offset);
    pool_release(&pool);
    return ok;
}

void npy_write_header(int64_t rows, int64_t columns, char header[NPY_HEADER_SIZE]) {
    int length = snprintf(header, NPY_HEADER_SIZE,
                          NPY_MAGIC "%c%c%c%c{'descr': '%cf8', 'fortran_order': False, "
                                    "'shape': (%lld, %lld), }",
                          1, 0, NPY_HEADER_SIZE - 10, 0, host_is_big_endian() ? '>' : '<',
                          (long long)rows, (long long)columns);
    memset(header + length, ' ', (size_t)(NPY_HEADER_SIZE - length));
    header[NPY_HEADER_SIZE - 1] = '\n';
}
