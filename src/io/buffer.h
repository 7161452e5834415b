/* Bytes that grow at the end. Start with `struct buffer buffer = {.ctx = ctx};`. */
#ifndef MERCER_IO_BUFFER_H
#define MERCER_IO_BUFFER_H

#include "core/context.h"

struct buffer {
    context *ctx;
    char *data;
    size_t size, capacity;
};

bool buffer_grow(struct buffer *buffer, size_t more);

/* Space for `more` bytes past the end, which may move the data. NULL fails the context. */
static inline void *buffer_room(struct buffer *buffer, size_t more) {
    bool fits = buffer->data && more <= buffer->capacity - buffer->size;
    if (!fits && !buffer_grow(buffer, more))
        return NULL;
    return buffer->data + buffer->size;
}

/* The same, but counts them as used. */
static inline void *buffer_extend(struct buffer *buffer, size_t more) {
    void *room = buffer_room(buffer, more);
    if (room)
        buffer->size += more;
    return room;
}

bool buffer_append(struct buffer *buffer, const void *bytes, size_t count);

/* Appends the text with its NUL. */
bool buffer_append_text(struct buffer *buffer, const char *text);

/* Leaves it empty and usable. */
void buffer_release(struct buffer *buffer);

#endif
