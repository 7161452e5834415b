#include "support/io_files.h"

#include "core/text/text.h"
#include "support/support.h"

#include <dirent.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { KEPT_PATHS = 8, LARGEST_FILE = 1 << 20 };

static char directory[PATH_MAX / 2];

static int64_t visit_files(bool removing) {
    DIR *listing = opendir(directory);
    int64_t count = 0;
    for (struct dirent *entry = NULL; listing && (entry = readdir(listing));) {
        count += strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0;
        if (removing)
            unlinkat(dirfd(listing), entry->d_name, 0);
    }
    if (listing)
        closedir(listing);
    return count;
}

static void remove_directory(void) {
    visit_files(true);
    rmdir(directory);
}

static const char *join(const char *folder, const char *name) {
    static char paths[KEPT_PATHS][PATH_MAX];
    static int next;
    char *path = paths[next++ % KEPT_PATHS];
    snprintf(path, PATH_MAX, "%s/%s", folder, name);
    return path;
}

const char *scratch_file(const char *name) {
    if (!directory[0]) {
        const char *parent = getenv("TMPDIR");
        snprintf(directory, sizeof directory, "%s/mercer-XXXXXX", parent ? parent : P_tmpdir);
        if (!mkdtemp(directory) || atexit(remove_directory) != 0)
            fail_msg("cannot create %s", directory);
    }
    return join(directory, name);
}

const char *scratch_bytes(const char *name, const void *bytes, size_t count) {
    const char *path = scratch_file(name);
    unlink(path);
    FILE *file = fopen(path, "wb");
    if (!file || fwrite(bytes, 1, count, file) != count || fclose(file) != 0)
        fail_msg("cannot write %s", path);
    return path;
}

const char *scratch_text(const char *name, const char *text) {
    return scratch_bytes(name, text, strlen(text));
}

int64_t scratch_count(void) {
    return visit_files(false);
}

const char *public_file(const char *name) {
    const char *folder = getenv("MERCER_TEST_DATA");
    if (!folder || access(folder, R_OK) != 0)
        skip();
    return join(folder, name);
}

const char *file_contents(const char *path, size_t *size) {
    static char contents[LARGEST_FILE + 1];
    FILE *file = fopen(path, "rb");
    if (!file)
        fail_msg("cannot read %s", path);
    size_t count = fread(contents, 1, LARGEST_FILE, file);
    fclose(file);
    contents[count] = '\0';
    if (size)
        *size = count;
    return contents;
}

static void render_block(FILE *out, const struct source *source, const enum cell_use *uses,
                         struct row_block block) {
    for (int64_t i = 0; i < block.rows; i++) {
        for (int64_t j = 0; j < source->columns; j++) {
            fputc(j ? '|' : ' ', out);
            if (uses[j] == CELL_NUMBER)
                fputs(show_number(*block.numbers++).text, out);
            else if (uses[j] == CELL_TEXT)
                fprintf(out, "<%s>", *block.texts++);
        }
        for (int64_t k = source->sparse ? block.entry_starts[i] : 0;
             source->sparse && k < block.entry_starts[i + 1]; k++)
            fprintf(out, "|%lld=%s", (long long)block.entries[k].index,
                    show_number(block.entries[k].value).text);
        fputc(';', out);
    }
}

const char *render_source(struct source *source, const char *uses) {
    static char *text;
    size_t size = 0;
    free(text);
    text = NULL;
    if (!source)
        return NULL;
    struct pool pool = {.ctx = source->ctx};
    enum cell_use *list = NEW(&pool, source->columns, enum cell_use);
    FILE *out = open_memstream(&text, &size);
    for (int64_t j = 0; j < source->columns; j++) {
        list[j] = CELL_NUMBER;
        if (uses && j < (int64_t)strlen(uses) && uses[j] != 'n')
            list[j] = uses[j] == 't' ? CELL_TEXT : CELL_SKIP;
        if (source->names)
            fprintf(out, "%s%s", j ? "|" : "", source->names[j]);
    }
    fputs(source->index_column ? " (indexed):" : ":", out);
    struct row_block block;
    bool ok = true;
    while ((ok = source_read(source, list, 3, &block)) && block.rows > 0)
        render_block(out, source, list, block);
    fclose(out);
    pool_release(&pool);
    source_close(source);
    return ok ? text : NULL;
}
