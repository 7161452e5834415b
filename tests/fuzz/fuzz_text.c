/* Delimited text. The last two bytes choose the options and the columns' uses. */
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const char *const delimiters[] = {NULL, NULL, NULL, NULL, ",", ";", "tab", "space"};
    static const char *const decimals[] = {NULL, NULL, ".", ","};
    static const char *const headers[] = {NULL, NULL, "yes", "no"};
    /* HDF5's own parser is not ours to test. */
    if (size < 2 || data[0] == 0x89 || (size > 512 && data[512] == 0x89))
        return 0;
    unsigned options = data[size - 2];
    struct source_settings settings = {.delimiter = delimiters[options & 7],
                                       .decimal = decimals[options >> 3 & 3],
                                       .header = headers[options >> 5 & 3],
                                       .companion = options >> 7,
                                       .encoding = size % 8 == 0 ? "windows-1252" : NULL,
                                       .test_rows = size % 2};
    fuzz_read(fuzz_file(data, size - 2), &settings, data[size - 1]);
    return 0;
}
