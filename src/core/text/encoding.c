#include "core/text/encoding.h"

#include <iconv.h>
#include <jansson.h>
#include <stdint.h>

bool convert_to_utf8(const char *from, const char *text, size_t *left, char *out) {
    iconv_t converter = iconv_open("UTF-8", from);
    if ((intptr_t)converter == -1)
        return false;
    size_t room = UTF8_GROWTH * *left;
    iconv(converter, (char **)&text, left, &out, &room);
    iconv_close(converter);
    return *left == 0;
}

/* Jansson is the judge, as names and labels end up in JSON. It allocates, which ASCII is spared. */
bool is_utf8(const char *text, size_t length) {
    unsigned char bits = 0;
#pragma omp simd reduction(| : bits)
    for (size_t i = 0; i < length; i++)
        bits |= (unsigned char)text[i];
    if (bits < 0x80)
        return true;
    json_t *string = json_stringn(text, length);
    json_decref(string);
    return string != NULL;
}

size_t utf8_length(const char *text, size_t available) {
    size_t longest = available < 4 ? available : 4;
    for (size_t length = 1; length <= longest; length++)
        if (is_utf8(text, length))
            return length;
    return 0;
}
