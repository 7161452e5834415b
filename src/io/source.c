/* Opens a path in whichever format it holds. */
#include "io/source.h"

#include "core/text/text.h"
#include "io/array/hdf5_dataset.h"
#include "io/array/npy.h"
#include "io/format.h"
#include "io/reader.h"
#include "io/text/grm_list.h"
#include "io/text/libsvm.h"
#include "io/text/text_source.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const struct source_settings detect_all = {0};

/* The colon of FILE:/dataset or FILE.h5:dataset, unless the whole path names a file. */
static const char *dataset_colon(const char *path) {
    if (access(path, F_OK) == 0)
        return NULL;
    static const char *const endings[] = {".h5:", ".hdf5:"};
    for (int64_t i = 0; i < COUNT_OF(endings); i++) {
        const char *found = strcasestr(path, endings[i]);
        if (found)
            return found + strlen(endings[i]) - 1;
    }
    const char *colon = strstr(path, ":/");
    if (colon && colon[2] == '/') /* a URL */
        return NULL;
    return colon;
}

static bool is_regular(const char *path) {
    struct stat status;
    return strcmp(path, "-") != 0 && stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

const char *source_file_path(struct pool *pool, const char *path) {
    const char *colon = dataset_colon(path);
    if (!colon)
        return path;
    return pool_format(pool, "%.*s", (int)(colon - path), path);
}

const char *source_id_path(struct pool *pool, const char *path) {
    static const char *const kinds[] = {".grm", ".rel", ".king", ".mibs", ".mdist", ".dist"};
    int length = (int)strlen(path);
    if (has_suffix(path, ".bin") || has_suffix(path, ".gz"))
        length = (int)(strrchr(path, '.') - path);
    const char *stem = pool_format(pool, "%.*s", length, path);
    if (!stem)
        return NULL;
    bool has_ids = has_suffix(path, ".bin");
    for (int64_t i = 0; i < COUNT_OF(kinds); i++)
        has_ids = has_ids || has_suffix(stem, kinds[i]);
    if (!has_ids)
        return NULL;
    return pool_format(pool, "%s.id", stem);
}

bool source_can_reopen(context *ctx, const char *path) {
    struct pool pool = {.ctx = ctx};
    const char *file = source_file_path(&pool, path);
    bool regular = file && is_regular(file);
    pool_release(&pool);
    return regular;
}

static bool file_has(const char *path, const char *magic, int64_t offset) {
    if (!is_regular(path))
        return false;
    char found[8];
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return false;
    bool has = read_exactly(descriptor, found, strlen(magic), offset) &&
               memcmp(found, magic, strlen(magic)) == 0;
    close(descriptor);
    return has;
}

/* The signature follows any user block, whose size is a power of two from 512. */
static bool has_hdf5_signature(const char *path) {
    struct stat status;
    if (stat(path, &status) != 0)
        return false;
    int64_t size = status.st_size;
    for (int64_t offset = 0; offset < size; offset += min64(max64(512, offset), size - offset))
        if (file_has(path, "\x89HDF\r\n\x1a\n", offset))
            return true;
    return false;
}

static bool format_is(const struct source_settings *settings, const char *name) {
    return settings->format && strcmp(settings->format, name) == 0;
}

static bool is_grm_list(const char *path) {
    return (has_suffix(path, ".grm.gz") || has_suffix(path, ".grm")) && is_regular(path) &&
           grm_list_recognise(path);
}

enum format format_detect(const char *path, const struct source_settings *settings) {
    if (!settings)
        settings = &detect_all;
    /* A signature outranks --format, which also applies to the run's other files. */
    if (file_has(path, NPY_MAGIC, 0))
        return FORMAT_NPY;
    if (dataset_colon(path) || has_hdf5_signature(path))
        return FORMAT_HDF5;
    if ((!settings->format || format_is(settings, "grm")) && is_grm_list(path))
        return FORMAT_GRM_LIST;
    if (!settings->format) {
        if (has_suffix(path, ".grm.bin"))
            return FORMAT_GRM;
        return has_suffix(path, ".npy") ? FORMAT_NPY : FORMAT_TEXT;
    }
    if (format_is(settings, "grm"))
        return FORMAT_GRM;
    if (format_is(settings, "hdf5"))
        return FORMAT_HDF5;
    return format_is(settings, "npy") ? FORMAT_NPY : FORMAT_TEXT;
}

bool format_open_array(context *ctx, const char *path, enum format format, struct array *array) {
    if (format == FORMAT_NPY)
        return npy_open(ctx, path, array);
    *array = (struct array){.descriptor = -1};
    struct pool pool = {.ctx = ctx};
    const char *colon = dataset_colon(path), *file = source_file_path(&pool, path);
    bool ok = file && hdf5_dataset_open(ctx, file, colon ? colon + 1 : NULL, array);
    pool_release(&pool);
    return ok;
}

static struct source *open_text(context *ctx, const char *path,
                                const struct source_settings *settings) {
    struct text_input input;
    if (!text_input_open_encoded(ctx, path, settings->encoding, &input)) {
        text_input_close(&input);
        return NULL;
    }
    input.quiet = settings->quiet;
    bool libsvm = format_is(settings, "libsvm") || (!settings->format && libsvm_recognise(&input));
    if (!libsvm)
        return text_source_create(&input, settings);
    if (settings->content == CONTENT_POINTS)
        return libsvm_source_create(&input);
    return libsvm_kernel_create(&input, settings->content);
}

struct source *source_open(context *ctx, const char *path, const struct source_settings *settings) {
    if (!settings)
        settings = &detect_all;
    enum format format = format_detect(path, settings);
    if (format == FORMAT_TEXT && settings->transpose && !settings->companion &&
        (strcmp(path, "-") == 0 || access(path, F_OK) == 0)) {
        fail(ctx, MERCER_ERROR_USAGE,
             "--transpose is for .npy and HDF5 arrays, but %s is text; save it as .npy, or leave "
             "the option out and give a row per point, as 'datamash transpose' writes",
             strcmp(path, "-") == 0 ? "standard input" : path);
        return NULL;
    }
    if (format == FORMAT_TEXT)
        return open_text(ctx, path, settings);
    if (format == FORMAT_GRM || format == FORMAT_GRM_LIST) {
        fail(ctx, MERCER_ERROR_INPUT,
             "%s is a relationship matrix, not a table; give it as DATA with --kernel precomputed",
             path);
        return NULL;
    }
    struct array array;
    if (format_open_array(ctx, path, format, &array))
        return array_source_create(ctx, path, settings, &array);
    array_close(&array);
    return NULL;
}

bool source_is_array(const char *path) {
    enum format format = format_detect(path, NULL);
    return format == FORMAT_NPY || format == FORMAT_HDF5;
}

bool source_may_be_libsvm(context *ctx, const char *path) {
    if (format_detect(path, NULL) != FORMAT_TEXT)
        return false;
    if (!is_regular(path))
        return true;
    /* Whatever is wrong with the file is said when it is really read. */
    context quiet = context_alone(ctx);
    struct text_input input;
    bool found = !text_input_open(&quiet, path, &input) || libsvm_recognise(&input);
    text_input_close(&input);
    return found;
}
