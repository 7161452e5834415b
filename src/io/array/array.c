#include "io/array/array.h"

#include "io/file_error.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <pthread.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { STAGING_SIZE = 1 << 15 };

bool array_open_file(context *ctx, const char *path, struct array *array, int64_t *size) {
    struct stat status;
    array->descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (array->descriptor < 0 || fstat(array->descriptor, &status) != 0)
        return fail_to_read(ctx, path, errno);
    *size = status.st_size;
    return S_ISREG(status.st_mode) ||
           fail(ctx, MERCER_ERROR_INPUT,
                "%s is not a regular file; an array is read in place, so save it to one", path);
}

void array_close(struct array *array) {
    if (array->descriptor >= 0)
        close(array->descriptor);
    hdf5_close(array->dataset);
    *array = (struct array){.descriptor = -1};
}

bool read_exactly(int descriptor, void *bytes, size_t count, int64_t offset) {
    size_t done = 0;
    do {
        ssize_t got = pread(descriptor, (char *)bytes + done, count - done, offset + (off_t)done);
        if (got < 0 && errno == EINTR)
            continue;
        if (got < 0 || (got == 0 && count > 0))
            return false;
        done += (size_t)got;
    } while (done < count);
    return true;
}

static void swap_bytes(unsigned char *bytes, int size, int64_t count) {
    for (; count > 0; count--, bytes += size)
        for (int low = 0, high = size - 1; low < high; low++, high--) {
            unsigned char kept = bytes[low];
            bytes[low] = bytes[high];
            bytes[high] = kept;
        }
}

/* IEEE binary16: a sign, 5 bits of exponent and 10 of fraction. */
static double from_half(uint16_t bits) {
    int exponent = bits >> 10 & 31, fraction = bits & 1023;
    double size;
    if (exponent == 0)
        size = ldexp(fraction, -24);
    else if (exponent < 31)
        size = ldexp(1024 + fraction, exponent - 25);
    else
        size = fraction ? NAN : INFINITY;
    return bits >> 15 ? -size : size;
}

#define CONVERT(letter, stored, to_double)                                                         \
    if (type.kind == (letter) && type.size == (int)sizeof(stored)) {                               \
        for (int64_t i = 0; i < count; i++) {                                                      \
            stored value;                                                                          \
            memcpy(&value, bytes + i * type.size, sizeof value);                                   \
            out[i] = to_double(value);                                                             \
        }                                                                                          \
        return;                                                                                    \
    }

static void convert(struct element_type type, const unsigned char *bytes, int64_t count,
                    double *out) {
    CONVERT('f', uint16_t, from_half)
    CONVERT('f', float, (double))
    CONVERT('f', double, (double))
    CONVERT('f', long double, (double))
    CONVERT('i', int8_t, (double))
    CONVERT('i', int16_t, (double))
    CONVERT('i', int32_t, (double))
    CONVERT('i', int64_t, (double))
    CONVERT('u', uint8_t, (double))
    CONVERT('u', uint16_t, (double))
    CONVERT('u', uint32_t, (double))
    CONVERT('u', uint64_t, (double))
}

static bool read_run(const struct array *array, int64_t first, int64_t count, double *out) {
    struct element_type type = array->type;
    int64_t offset = array->offset + first * type.size;
    if (type.kind == 'f' && type.size == sizeof(double) && !type.swapped)
        return read_exactly(array->descriptor, out, (size_t)count * sizeof(double), offset);
    unsigned char staging[STAGING_SIZE];
    for (int64_t done = 0; done < count;) {
        int64_t step = min64(count - done, STAGING_SIZE / type.size);
        if (!read_exactly(array->descriptor, staging, (size_t)(step * type.size),
                          offset + done * type.size))
            return false;
        if (type.swapped)
            swap_bytes(staging, type.size, step);
        convert(type, staging, step, out + done);
        done += step;
    }
    return true;
}

/* One thread is in the library at a time. */
static bool read_dataset(hid_t dataset, struct rectangle part, double *out) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    const hsize_t start[] = {(hsize_t)part.line, (hsize_t)part.first};
    const hsize_t count[] = {(hsize_t)part.lines, (hsize_t)part.count};
    pthread_mutex_lock(&lock);
    struct hdf5_handler handler = hdf5_silence();
    hid_t stored = H5Dget_space(dataset);
    hid_t memory = H5Screate_simple(H5Sget_simple_extent_ndims(stored), count, NULL);
    bool ok = H5Sselect_hyperslab(stored, H5S_SELECT_SET, start, NULL, count, NULL) >= 0 &&
              H5Dread(dataset, H5T_NATIVE_DOUBLE, memory, stored, H5P_DEFAULT, out) >= 0;
    hdf5_close(memory);
    hdf5_close(stored);
    H5Eclear2(H5E_DEFAULT);
    hdf5_restore(handler);
    pthread_mutex_unlock(&lock);
    return ok;
}

bool array_read(const struct array *array, struct rectangle part, double *out) {
    if (array->dataset)
        return read_dataset(array->dataset, part, out);
    int64_t length = array->column_major ? array->rows : array->columns;
    if (!array->triangle && part.count == length)
        return read_run(array, part.line * length, part.lines * length, out);
    for (int64_t line = part.line; line < part.line + part.lines; line++, out += part.count) {
        int64_t start = line * length, count = part.count;
        if (array->triangle) {
            start = line * (line + 1) / 2;
            count = min64(count, line + 1 - part.first);
        }
        if (count > 0 && !read_run(array, start + part.first, count, out))
            return false;
    }
    return true;
}
