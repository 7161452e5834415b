/* LIBSVM's format. */
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    /* HDF5's own parser is not ours to test. */
    if (size == 0 || data[0] == 0x89 || (size > 512 && data[512] == 0x89))
        return 0;
    fuzz_read(fuzz_file(data, size), &(struct source_settings){.format = "libsvm"}, size % 3);
    return 0;
}
