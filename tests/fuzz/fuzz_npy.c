/* .npy files. The first line is the header, which gets the right length in front of it, unless the
 * input starts with the format's own signature. */
#include "fuzz.h"

#include "io/array/npy.h"
#include "io/buffer.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static context ctx;
    struct buffer file = {.ctx = &ctx};
    if (size < NPY_MAGIC_SIZE || memcmp(data, NPY_MAGIC, NPY_MAGIC_SIZE) != 0) {
        const uint8_t *newline = memchr(data, '\n', size);
        size_t length = newline ? (size_t)(newline - data) + 1 : size;
        const uint8_t rest[] = {1, 0, (uint8_t)length, (uint8_t)(length >> 8)};
        REQUIRE(buffer_append(&file, NPY_MAGIC, NPY_MAGIC_SIZE) &&
                buffer_append(&file, rest, sizeof rest));
    }
    REQUIRE(buffer_append(&file, data, size));
    fuzz_read(fuzz_file((const uint8_t *)file.data, file.size), NULL, size % 2);
    buffer_release(&file);
    return 0;
}
