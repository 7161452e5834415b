#include "core/text/shell.h"

#include <stdlib.h>
#include <string.h>

static bool is_control(char c) {
    return (unsigned char)c < ' ' || c == 0x7f;
}

/* Control characters are escaped, as sbatch refuses a script with a DOS line break in it. */
void shell_put_word(FILE *out, const char *word) {
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+./,:";
    if (*word && word[strspn(word, plain)] == '\0') {
        fputs(word, out);
        return;
    }
    fputc('\'', out);
    for (; *word; word++) {
        if (is_control(*word))
            fprintf(out, "'$'\\%03o''", (unsigned)*word);
        else if (*word == '\'')
            fputs("'\\''", out);
        else
            fputc(*word, out);
    }
    fputc('\'', out);
}

const char *shell_quote(struct pool *pool, const char *word) {
    char *buffer = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&buffer, &size);
    if (out)
        shell_put_word(out, word);
    const char *quoted = NULL;
    if (out && fclose(out) == 0)
        quoted = pool_format(pool, "%s", buffer);
    else
        fail(pool->ctx, MERCER_ERROR_RESOURCE, "out of memory while quoting a word");
    free(buffer);
    return quoted;
}
