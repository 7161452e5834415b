#include "io/buffer.h"

#include "core/text.h"

#include <stdlib.h>
#include <string.h>

enum { SMALLEST_CAPACITY = 256 };

bool buffer_grow(struct buffer *buffer, size_t more) {
    size_t capacity = buffer->size + more + buffer->size / 2 + SMALLEST_CAPACITY;
    char *data = more < SIZE_MAX / 4 ? realloc(buffer->data, capacity) : NULL;
    if (!data)
        return fail(buffer->ctx, MERCER_ERROR_RESOURCE,
                    "out of memory: could not allocate %s for a file's rows; raise the limit "
                    "(ulimit -v) or use a smaller file",
                    show_bytes((double)buffer->size + (double)more).text);
    buffer->data = data;
    buffer->capacity = capacity;
    return true;
}

bool buffer_append(struct buffer *buffer, const void *bytes, size_t count) {
    void *room = buffer_extend(buffer, count);
    if (room && count > 0)
        memcpy(room, bytes, count);
    return room != NULL;
}

bool buffer_append_character(struct buffer *buffer, uint32_t character) {
    static const unsigned char lead[] = {0x00, 0xC0, 0xE0, 0xF0};
    size_t tail = (size_t)(character >= 0x80) + (character >= 0x800) + (character >= 0x10000);
    unsigned char *out = buffer_extend(buffer, tail + 1);
    if (!out)
        return false;
    for (size_t i = tail; i > 0; i--, character >>= 6)
        out[i] = (unsigned char)(0x80 | (character & 0x3F));
    out[0] = (unsigned char)(lead[tail] | character);
    return true;
}

void buffer_release(struct buffer *buffer) {
    free(buffer->data);
    *buffer = (struct buffer){.ctx = buffer->ctx};
}
