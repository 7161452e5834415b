#include "support/stopping.h"

#include "core/collective.h"
#include "support/io_files.h"

#include <dirent.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool last_rank;
static char directory[PATH_MAX];

static int count_step(void *user, const char *phase, double fraction) {
    (void)fraction;
    struct stopper *stopper = user;
    return strcmp(phase, stopper->phase) == 0 && ++stopper->steps == stopper->stop_at && last_rank;
}

void stopper_attach(context *ctx, struct stopper *stopper) {
    last_rank = ctx->rank == ctx->ranks - 1;
    ctx->stop_requested = false;
    mercer_context_set_progress(ctx, count_step, stopper);
}

static void remove_directory(void) {
    rmdir(directory);
}

const char *checkpoint_directory(context *ctx) {
    if (!directory[0] && ctx->rank == 0) {
        snprintf(directory, sizeof directory, "%s", scratch_file("checkpoint"));
        atexit(remove_directory);
    }
    broadcast(ctx, directory, sizeof directory, 0);
    return directory;
}

int64_t checkpoint_file_count(context *ctx) {
    const char *path = checkpoint_directory(ctx);
    DIR *listing = ctx->rank == 0 ? opendir(path) : NULL;
    int64_t count = 0;
    while (listing && readdir(listing))
        count++;
    if (listing)
        closedir(listing);
    return count_across(ctx, count) - 2;
}
