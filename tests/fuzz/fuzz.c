#include "fuzz.h"

#include "io/matrix_file.h"

#include <locale.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

void fuzz_abort(const char *condition) {
    fprintf(stderr, "not so: %s\n", condition);
    abort();
}

const char *fuzz_file(const uint8_t *data, size_t size) {
    static int descriptor = -1;
    static char path[32];
    if (descriptor < 0) {
        descriptor = memfd_create("input", 0);
        snprintf(path, sizeof path, "/dev/fd/%d", descriptor);
    }
    REQUIRE(ftruncate(descriptor, 0) == 0 && pwrite(descriptor, data, size, 0) == (ssize_t)size);
    return path;
}

/* By another judge than the product's. */
static void check_utf8(const char *text) {
    static locale_t utf8;
    if (!utf8)
        utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
    locale_t outer = uselocale(utf8);
    REQUIRE(mbstowcs(NULL, text, 0) != (size_t)-1);
    uselocale(outer);
}

static void check_row(const struct source *source, const enum cell_use *uses,
                      struct row_block *block, int64_t row) {
    for (int64_t j = 0; j < source->columns; j++) {
        if (uses[j] == CELL_NUMBER) {
            double value = *block->numbers++;
            REQUIRE(!isinf(value));
        } else if (uses[j] == CELL_TEXT) {
            check_utf8(*block->texts++);
        }
    }
    if (!source->sparse)
        return;
    for (int64_t k = block->entry_starts[row]; k < block->entry_starts[row + 1]; k++) {
        REQUIRE(isfinite(block->entries[k].value));
        REQUIRE(k == block->entry_starts[row] ||
                block->entries[k].index > block->entries[k - 1].index);
    }
}

static bool read_table(struct source *source, unsigned choices) {
    static const enum cell_use kinds[] = {CELL_NUMBER, CELL_TEXT, CELL_SKIP, CELL_TEXT};
    struct pool pool = {.ctx = source->ctx};
    enum cell_use *uses = NEW(&pool, source->columns, enum cell_use);
    REQUIRE(uses && source->columns > 0);
    for (int64_t j = 0; j < source->columns; j++) {
        uses[j] = kinds[choices >> 2 * (j % 4) & 3];
        if (source->names)
            check_utf8(source->names[j]);
    }
    struct row_block block;
    int64_t line = 0;
    bool ok = true;
    while ((ok = source_read(source, uses, 5, &block)) && block.rows > 0)
        for (int64_t i = 0; i < block.rows; i++) {
            REQUIRE(block.lines[i] > line);
            line = block.lines[i];
            check_row(source, uses, &block, i);
        }
    pool_release(&pool);
    return ok;
}

static void check_outcome(context *ctx, bool ok) {
    REQUIRE(ctx->status == (ok ? MERCER_OK : MERCER_ERROR_INPUT));
    check_utf8(ctx->message);
    REQUIRE(!strchr(ctx->message, '\n'));
    clear_error(ctx);
}

void fuzz_read(const char *path, const struct source_settings *settings, unsigned choices) {
    static context ctx = {.ranks = 1};
    struct source *source = source_open(&ctx, path, settings);
    check_outcome(&ctx, source && read_table(source, choices));
    source_close(source);
    if (choices != 0)
        return;
    struct matrix_file *matrix = matrix_file_open(&ctx, path, settings);
    check_outcome(&ctx, matrix != NULL);
    if (matrix) {
        int64_t corners[] = {0, matrix_file_size(matrix) - 1};
        double values[4];
        REQUIRE(matrix_file_read(matrix, 2, corners, 2, corners, values, 2));
    }
    matrix_file_close(matrix);
}
