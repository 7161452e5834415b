#include "io/file_error.h"

#include <errno.h>
#include <string.h>

bool fail_to_write(context *ctx, const char *path, int error) {
    const char *cure = "choose another path";
    if (error == ENOSPC || error == EDQUOT || error == EFBIG)
        cure = "free some space or write elsewhere";
    else if (error == EPIPE)
        cure = "its reader stopped before the end";
    else if (error == ENOENT)
        cure = "create its directory first";
    if (error == 0)
        error = EIO;
    const char *name = strcmp(path, "-") == 0 ? "standard output" : path;
    return fail_because(ctx, MERCER_REASON_FILE, "cannot write %s: %s; %s", name, strerror(error),
                        cure);
}

bool fail_to_read(context *ctx, const char *path, int error) {
    return fail(ctx, MERCER_ERROR_INPUT, "cannot read %s: %s%s", path, strerror(error),
                error == ENOENT ? "; check the path" : "");
}
