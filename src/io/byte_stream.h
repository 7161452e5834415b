/* The bytes of a file or pipe, unpacked if they are gzipped. zlib's gzread() would do, but it takes
 * whatever follows a member, unless that is another, for the end of the file. */
#ifndef MERCER_IO_BYTE_STREAM_H
#define MERCER_IO_BYTE_STREAM_H

#include "core/context.h"

struct byte_stream;

/* Takes over the descriptor, even on failure. NULL on failure. */
struct byte_stream *byte_stream_open(context *ctx, const char *name, int descriptor);
void byte_stream_close(struct byte_stream *stream);

/* Reads `size` bytes, or fewer at the end. `name` is for messages. */
bool byte_stream_read(struct byte_stream *stream, const char *name, char *out, size_t size,
                      size_t *count);

/* The bytes used from the file so far, and those that they gave. */
int64_t byte_stream_taken(const struct byte_stream *stream);
int64_t byte_stream_given(const struct byte_stream *stream);

#endif
