/* The ids that PLINK and GCTA write beside a matrix. A line has FID and IID, or IID alone, and
 * plink2 may add a header that starts with #FID or #IID. */
#include "core/text/text.h"
#include "io/matrix/stored.h"
#include "io/text/cell.h"
#include "io/text/text_input.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct id_reader {
    struct buffer cells, individuals, full_ids;
    int64_t count;
    bool families;
};

static bool add_line(struct id_reader *reader, const struct record *record) {
    bool first = reader->count == 0;
    if (first && cell_is(record->cells[0], "#IID"))
        reader->families = false;
    if (first && (cell_is(record->cells[0], "#FID") || cell_is(record->cells[0], "#IID")))
        return true;
    if (record->count == 1)
        reader->families = false;
    struct cell individual = record->cells[reader->families ? 1 : 0];
    reader->count++;
    if (!cell_append_text(individual, &reader->individuals) ||
        !cell_append_text(record->cells[0], &reader->full_ids))
        return false;
    reader->full_ids.data[reader->full_ids.size - 1] = ':';
    return cell_append_text(individual, &reader->full_ids);
}

static bool read_lines(struct text_input *input, struct id_reader *reader) {
    while (text_input_fill(input)) {
        if (input->at == input->end)
            return true;
        const char *next = next_line(input->at);
        char delimiter = memchr(input->at, '\t', (size_t)(next - input->at)) ? '\t' : ' ';
        struct record record;
        if (record_split(input->at, next, delimiter, &reader->cells, &record) != SPLIT_DONE)
            return fail(input->ctx, MERCER_ERROR_INPUT,
                        "%s, line %lld: expected a family's id and an individual's", input->name,
                        (long long)input->line);
        if (record_filled(&record) > 0 && !add_line(reader, &record))
            return false;
        text_input_skip_line(input);
    }
    return false;
}

static int compare_texts(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static bool keep_ids(struct matrix_file *file, const struct id_reader *reader) {
    const char **texts = NEW(&file->pool, file->size, const char *);
    if (!texts)
        return false;
    file->ids = texts_copy(&file->pool, file->size,
                           texts_unpack(reader->individuals.data, file->size, texts));
    if (!reader->families)
        return file->ids != NULL;
    qsort(texts, (size_t)file->size, sizeof *texts, compare_texts);
    bool repeated = false;
    for (int64_t i = 1; i < file->size; i++)
        repeated = repeated || strcmp(texts[i - 1], texts[i]) == 0;
    file->full_ids =
        texts_copy(&file->pool, file->size, texts_unpack(reader->full_ids.data, file->size, texts));
    if (repeated)
        file->ids = file->full_ids;
    return file->ids && file->full_ids;
}

bool matrix_read_ids(struct matrix_file *file, const char *path,
                     const struct source_settings *settings) {
    context *ctx = file->pool.ctx;
    const char *id_path = source_id_path(&file->pool, path);
    if (!id_path || access(id_path, F_OK) != 0)
        return ctx->status == MERCER_OK;
    struct id_reader reader = {.cells = {.ctx = ctx},
                               .individuals = {.ctx = ctx},
                               .full_ids = {.ctx = ctx},
                               .families = true};
    struct text_input input;
    bool ok = text_input_open_encoded(ctx, id_path, settings ? settings->encoding : NULL, &input) &&
              read_lines(&input, &reader);
    text_input_close(&input);
    if (ok && reader.count != file->size)
        ok = fail(ctx, MERCER_ERROR_INPUT,
                  "%s lists %lld individuals, but %s holds the matrix of %lld; use the pair of "
                  "files that was written together",
                  id_path, (long long)reader.count, path, (long long)file->size);
    file->id_path = id_path;
    ok = ok && keep_ids(file, &reader);
    buffer_release(&reader.cells);
    buffer_release(&reader.individuals);
    buffer_release(&reader.full_ids);
    return ok;
}
