/* Decimal numbers, against the C library. */
#include "fuzz.h"

#include "io/text/decimal.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char *text = strndup((const char *)data, size);
    double value = 0;
    if (text && !strpbrk(text, "dD") && decimal_read(text, text + strlen(text), '.', &value)) {
        char *end = NULL;
        REQUIRE(value == strtod(text, &end) && !*end);
    }
    free(text);
    if (size == sizeof value)
        memcpy(&value, data, sizeof value);
    char written[DECIMAL_SIZE + 1];
    *decimal_write(value, written) = '\0';
    REQUIRE(isnan(value) || strtod(written, NULL) == value);
    return 0;
}
