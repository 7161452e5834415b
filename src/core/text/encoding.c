#include "core/text/encoding.h"

#include <errno.h>
#include <iconv.h>
#include <jansson.h>
#include <stdint.h>
#include <string.h>

char *convert_to_utf8(enum encoding from, const char *text, size_t *left, char *out) {
    static const char *const names[] = {"ISO-8859-1", "WINDOWS-1252", "UTF-16LE", "UTF-16BE"};
    iconv_t converter = iconv_open("UTF-8", names[from]);
    if ((intptr_t)converter == -1)
        return NULL;
    char *in = (char *)text;
    size_t room = UTF8_GROWTH * *left;
    while (out && iconv(converter, &in, left, &out, &room) == (size_t)-1 && errno == EILSEQ) {
        /* Windows reads its five undefined bytes as Latin-1; a lone surrogate becomes U+FFFD. */
        size_t invalid = from == ENCODING_WINDOWS_1252 ? 1 : 2;
        out = invalid == 1 ? convert_to_utf8(ENCODING_LATIN_1, in, &(size_t){1}, out)
                           : mempcpy(out, "\xEF\xBF\xBD", 3);
        in += invalid;
        *left -= invalid;
        room = UTF8_GROWTH * *left;
    }
    iconv_close(converter);
    return out;
}

/* Jansson is the judge, as names and labels end up in JSON. It allocates, which ASCII is spared. */
bool is_utf8(const char *text, size_t length) {
    size_t ascii = 0;
    while (ascii < length && (unsigned char)text[ascii] < 0x80)
        ascii++;
    if (ascii == length)
        return true;
    json_t *string = json_stringn(text, length);
    json_decref(string);
    return string != NULL;
}

size_t utf8_length(const char *text, size_t available) {
    for (size_t length = 1; length <= available && length <= 4; length++)
        if (is_utf8(text, length))
            return length;
    return 0;
}
