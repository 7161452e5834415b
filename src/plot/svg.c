#include "plot/svg.h"

#include "core/memory/pool.h"
#include "core/text/encoding.h"

#include <math.h>
#include <string.h>
#include <zlib.h>

int box_x(struct box box, double share) {
    return box.left + (int)lround(share * box.width);
}

int box_y(struct box box, double share) {
    return box.top + (int)lround((1 - share) * box.height);
}

/* The bytes of the UTF-8 character at `text`, or 0 if it is malformed or XML forbids it. */
static int character_size(const char *text) {
    bool forbidden = (unsigned char)*text < ' ' || strncmp(text, "\xEF\xBF\xBE", 3) == 0 ||
                     strncmp(text, "\xEF\xBF\xBF", 3) == 0;
    if (forbidden)
        return 0;
    return (int)utf8_length(text, strnlen(text, 4));
}

int svg_text_length(const char *text, int most) {
    if (!text)
        return 0;
    int length = 0;
    while (*text && length < most) {
        text += max64(character_size(text), 1);
        length++;
    }
    return length;
}

void svg_escape(FILE *out, const char *text, int most) {
    int length = svg_text_length(text, most + 1);
    int shown = length > most ? most - 1 : length;
    for (int i = 0; i < shown; i++) {
        int size = character_size(text);
        if (size == 0)
            fputs(strchr("\t\n\r", *text) ? " " : "&#xfffd;", out);
        else if (strchr("<>&\"'", *text))
            fprintf(out, "&#%d;", *text);
        else
            fwrite(text, 1, (size_t)size, out);
        text += max64(size, 1);
    }
    if (length > most)
        fputs("&#x2026;", out);
}

void svg_text(FILE *out, int x, int y, const char *attributes, const char *text, int most) {
    if (!text)
        return;
    fprintf(out, "<text x='%d' y='%d' %s>", x, y, attributes);
    svg_escape(out, text, most);
    fputs("</text>\n", out);
}

static void write_base64(FILE *out, const unsigned char *bytes, int64_t count) {
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    for (int64_t start = 0; start < count; start += 3) {
        unsigned present = (unsigned)min64(3, count - start);
        uint32_t group = 0;
        for (unsigned i = 0; i < present; i++)
            group |= (uint32_t)bytes[start + i] << (16 - 8 * i);
        for (unsigned i = 0; i <= present; i++)
            fputc(digits[(group >> (18 - 6 * i)) & 63U], out);
        for (unsigned i = present; i < 3; i++)
            fputc('=', out);
    }
}

static unsigned char *put_big_endian(unsigned char *at, uint64_t word) {
    for (unsigned i = 0; i < 4; i++)
        *at++ = (unsigned char)(word >> (24 - 8 * i));
    return at;
}

enum { CHUNK_HEAD = 8, PNG_OVERHEAD = 64 };

/* Frames the `size` bytes that lie CHUNK_HEAD past `chunk`, and returns the chunk's end. */
static unsigned char *frame_chunk(unsigned char *chunk, const char *type, uLong size) {
    memcpy(put_big_endian(chunk, size), type, 4);
    return put_big_endian(chunk + CHUNK_HEAD + size, crc32_z(0, chunk + 4, size + 4));
}

/* Returns the PNG's size, or 0. `lines` is scratch for the pixels and a filter byte per row. */
static int64_t encode_png(unsigned char *png, unsigned char *lines, const uint32_t *pixels,
                          int64_t rows, int64_t columns) {
    static const unsigned char signature[] = {0x89, 'P', 'N', 'G', '\r', '\n', 0x1a, '\n'};
    static const unsigned char eight_bit_rgba[] = {8, 6, 0, 0, 0};
    unsigned char *end = lines;
    for (int64_t i = 0; i < rows * columns; i++) {
        if (i % columns == 0)
            *end++ = 0;
        end = put_big_endian(end, pixels[i] << 8U | pixels[i] >> 24U);
    }
    memcpy(png, signature, sizeof signature);
    unsigned char *chunk = png + sizeof signature;
    unsigned char *field = put_big_endian(chunk + CHUNK_HEAD, (uint64_t)columns);
    memcpy(put_big_endian(field, (uint64_t)rows), eight_bit_rgba, sizeof eight_bit_rgba);
    chunk = frame_chunk(chunk, "IHDR", 8 + sizeof eight_bit_rgba);
    uLong size = compressBound((uLong)(end - lines));
    if (compress(chunk + CHUNK_HEAD, &size, lines, (uLong)(end - lines)) != Z_OK)
        return 0;
    return frame_chunk(frame_chunk(chunk, "IDAT", size), "IEND", 0) - png;
}

bool svg_image(context *ctx, FILE *out, struct box box, const uint32_t *pixels, int64_t rows,
               int64_t columns) {
    struct pool pool = {.ctx = ctx};
    int64_t bytes = rows * (4 * columns + 1);
    unsigned char *lines = NEW(&pool, bytes, unsigned char);
    unsigned char *png =
        NEW(&pool, (int64_t)compressBound((uLong)bytes) + PNG_OVERHEAD, unsigned char);
    int64_t size = 0;
    if (lines && png)
        size = encode_png(png, lines, pixels, rows, columns);
    if (size > 0) {
        fprintf(out,
                "<image x='%d' y='%d' width='%d' height='%d' preserveAspectRatio='none' "
                "image-rendering='optimizeSpeed' style='image-rendering:pixelated' "
                "xlink:href='data:image/png;base64,",
                box.left, box.top, box.width, box.height);
        write_base64(out, png, size);
        fputs("'/>\n", out);
    }
    pool_release(&pool);
    return size > 0 || fail(ctx, MERCER_ERROR_RESOURCE, "out of memory while drawing a chart");
}
