#include "io/buffer.h"

#include "core/memory/ledger.h"
#include "core/text/text.h"

#include <stdlib.h>
#include <string.h>

enum { SMALLEST_CAPACITY = 256 };

bool buffer_grow(struct buffer *buffer, size_t more) {
    size_t capacity = buffer->size + more + buffer->size / 2 + SMALLEST_CAPACITY;
    if (!ledger_allows(buffer->ctx, (double)capacity - (double)buffer->size))
        return false;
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

bool buffer_append_text(struct buffer *buffer, const char *text) {
    return buffer_append(buffer, text, strlen(text) + 1);
}

void buffer_release(struct buffer *buffer) {
    free(buffer->data);
    *buffer = (struct buffer){.ctx = buffer->ctx};
}
