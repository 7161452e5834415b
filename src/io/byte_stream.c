#include "io/byte_stream.h"

#include "io/file_error.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

enum { PACKED_SIZE = 1 << 16, GZIP_WINDOW_BITS = 16 + MAX_WBITS };

enum place { AT_START, IN_PLAIN_FILE, IN_MEMBER, AFTER_MEMBER, IN_PADDING };

struct byte_stream {
    context *ctx;
    int descriptor;
    bool drained;
    enum place place;
    int64_t loaded, given;
    z_stream z; /* its cursors also serve a plain file */
    unsigned char packed[PACKED_SIZE];
};

static bool fail_for_memory(context *ctx, const char *name) {
    return fail(ctx, MERCER_ERROR_RESOURCE, "out of memory while reading %s", name);
}

struct byte_stream *byte_stream_open(context *ctx, const char *name, int descriptor) {
    struct byte_stream *stream = calloc(1, sizeof *stream);
    if (!stream || inflateInit2(&stream->z, GZIP_WINDOW_BITS) != Z_OK) {
        free(stream);
        close(descriptor);
        fail_for_memory(ctx, name);
        return NULL;
    }
    stream->ctx = ctx;
    stream->descriptor = descriptor;
    stream->z.next_in = stream->packed;
    return stream;
}

void byte_stream_close(struct byte_stream *stream) {
    if (!stream)
        return;
    inflateEnd(&stream->z);
    close(stream->descriptor);
    free(stream);
}

/* Reads once, and adds what came to `count`. */
static bool load(struct byte_stream *stream, const char *name, unsigned char *into, uInt room,
                 uInt *count) {
    ssize_t got = read(stream->descriptor, into, room);
    if (got < 0)
        return errno == EINTR || fail_to_read(stream->ctx, name, errno);
    stream->drained = got == 0;
    stream->loaded += got;
    *count += (uInt)got;
    return true;
}

/* Has the two bytes of a signature at hand, unless the file ends first. */
static bool look_ahead(struct byte_stream *stream, const char *name) {
    z_stream *z = &stream->z;
    while (z->avail_in < 2 && !stream->drained) {
        z->next_in = memmove(stream->packed, z->next_in, z->avail_in);
        if (!load(stream, name, z->next_in + z->avail_in, PACKED_SIZE - z->avail_in, &z->avail_in))
            return false;
    }
    return true;
}

static bool copy_plain(struct byte_stream *stream, const char *name) {
    z_stream *z = &stream->z;
    uInt count = (uInt)min64(z->avail_in, z->avail_out);
    memcpy(z->next_out, z->next_in, count);
    z->next_in += count;
    z->avail_in -= count;
    bool ok = count > 0 || load(stream, name, z->next_out, z->avail_out, &count);
    z->next_out += count;
    z->avail_out -= count;
    return ok;
}

static bool unpack(struct byte_stream *stream, const char *name) {
    int status = inflate(&stream->z, Z_NO_FLUSH);
    if (status == Z_STREAM_END)
        stream->place = AFTER_MEMBER;
    if (status == Z_MEM_ERROR)
        return fail_for_memory(stream->ctx, name);
    return status == Z_OK || status == Z_STREAM_END ||
           fail(stream->ctx, MERCER_ERROR_INPUT, "%s is a %s gzip file; copy or save it again",
                name, status == Z_BUF_ERROR ? "truncated" : "damaged");
}

/* A member may be followed by another, or by the zeros that fill a tape's last block. */
static bool find_member(struct byte_stream *stream, const char *name) {
    z_stream *z = &stream->z;
    if (stream->place != IN_PADDING && z->avail_in >= 2 && memcmp(z->next_in, "\x1F\x8B", 2) == 0) {
        stream->place = IN_MEMBER;
        inflateReset(z);
        return true;
    }
    if (stream->place == AT_START) {
        stream->place = IN_PLAIN_FILE;
        return true;
    }
    stream->place = IN_PADDING;
    for (; z->avail_in > 0; z->avail_in--, z->next_in++)
        if (*z->next_in != 0)
            return fail(stream->ctx, MERCER_ERROR_INPUT,
                        "%s goes on after its gzip data, from byte %lld: plain rows were appended, "
                        "or a later part is damaged; compress all the rows again",
                        name, (long long)byte_stream_taken(stream) + 1);
    return true;
}

bool byte_stream_read(struct byte_stream *stream, const char *name, char *out, size_t size,
                      size_t *count) {
    z_stream *z = &stream->z;
    z->next_out = (unsigned char *)out;
    z->avail_out = (uInt)narrow((int64_t)size);
    bool ok = true;
    while (ok && z->avail_out > 0 &&
           (stream->place == IN_MEMBER || z->avail_in > 0 || !stream->drained)) {
        if (stream->place == IN_PLAIN_FILE)
            ok = copy_plain(stream, name);
        else if (stream->place == IN_MEMBER)
            ok = look_ahead(stream, name) && unpack(stream, name);
        else
            ok = look_ahead(stream, name) && find_member(stream, name);
    }
    *count = size - z->avail_out;
    stream->given += (int64_t)*count;
    return ok;
}

int64_t byte_stream_taken(const struct byte_stream *stream) {
    return stream->loaded - stream->z.avail_in;
}

int64_t byte_stream_given(const struct byte_stream *stream) {
    return stream->given;
}
