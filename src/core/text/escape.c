#include "core/text/escape.h"

#include "core/text/encoding.h"

#include <stdio.h>

/* The controls of ASCII and of Latin-1, and Unicode's that reorder the rest of a line. */
static bool is_control(const unsigned char *c, size_t bytes) {
    if (bytes == 1)
        return (c[0] < ' ' && c[0] != '\t') || c[0] == 0x7F;
    if (bytes == 2)
        return c[0] == 0xC2 && c[1] < 0xA0;
    return c[0] == 0xE2 && ((c[1] == 0x80 && c[2] >= 0xAA && c[2] <= 0xAE) ||
                            (c[1] == 0x81 && c[2] >= 0xA6 && c[2] <= 0xA9));
}

size_t escape_text(const char *text, size_t length, bool lines, char *out, size_t size) {
    size_t at = 0, used = 0;
    while (at < length) {
        const unsigned char *c = (const unsigned char *)text + at;
        size_t bytes = utf8_length(text + at, length - at);
        bool plain = bytes > 0 && (!is_control(c, bytes) || (lines && *c == '\n'));
        if (bytes == 0) /* no character starts here */
            bytes = 1;
        if (used + (plain ? bytes : ESCAPE_GROWTH * bytes) >= size)
            break;
        for (size_t i = 0; i < bytes; i++)
            used += (size_t)snprintf(out + used, size - used, plain ? "%c" : "\\x%02x", c[i]);
        at += bytes;
    }
    out[used] = '\0';
    return at;
}
