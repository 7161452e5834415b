/* Kernel expressions. */
#include "fuzz.h"

#include "kernel/kernel.h"

#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static context ctx;
    char *text = strndup((const char *)data, size);
    REQUIRE(text);
    struct kernel kernel;
    bool ok = kernel_parse(&ctx, text, &kernel);
    REQUIRE(ctx.status == (ok ? MERCER_OK : MERCER_ERROR_USAGE));
    if (ok) {
        struct pool pool = {.ctx = &ctx};
        REQUIRE(kernel_text(&kernel, &pool, true));
        kernel_sphere_columns(&kernel, &pool);
        kernel_tunables(&kernel, NULL);
        pool_release(&pool);
    }
    kernel_release(&kernel);
    clear_error(&ctx);
    free(text);
    return 0;
}
