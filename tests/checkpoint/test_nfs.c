/* A checkpoint's files on an imitation of NFS, with each rank as a node. A client sends whole pages
 * from its own cache, unless it holds a lock on the range or writes synchronously. */
#include "support/support.h"

#include "checkpoint/checkpoint.h"
#include "support/stopping.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { PAGE = 4096, ROWS = 301, COLUMNS = 5, BYTES = ROWS * COLUMNS * 8 };

static char cache[BYTES];
static struct flock held;
static bool has_locks;

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
int fcntl(int descriptor, int command, ...) {
    va_list arguments;
    va_start(arguments, command);
    void *argument = va_arg(arguments, void *);
    va_end(arguments);
    if (command == F_SETLK && !has_locks) {
        errno = ENOLCK;
        return -1;
    }
    if (command == F_SETLK)
        held = *(struct flock *)argument;
    return (int)syscall(SYS_fcntl, descriptor, command, argument);
}

ssize_t pwrite(int descriptor, const void *data, size_t count, off_t offset) {
    off_t end = offset + (off_t)count;
    memcpy(cache + offset, data, count);
    bool locked =
        held.l_type == F_WRLCK && held.l_start <= offset && end <= held.l_start + held.l_len;
    if (!locked && !(syscall(SYS_fcntl, descriptor, F_GETFL) & O_DSYNC)) {
        offset -= offset % PAGE;
        end = min64(ceil_div(end, PAGE) * PAGE, BYTES);
    }
    return syscall(SYS_pwrite64, descriptor, cache + offset, end - offset, offset) < 0
               ? -1
               : (ssize_t)count;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

static void nodes_do_not_overwrite_each_other(void **state) {
    context *ctx = *state;
    struct pool pool = {.ctx = ctx};
    struct layout layout;
    double values[ROWS * COLUMNS], loaded[ROWS * COLUMNS];
    struct checkpoint_settings settings = {checkpoint_directory(ctx), .deadline = INFINITY};
    assert_succeeds(ctx, layout_even(&pool, ROWS, &layout) && checkpoint_open(ctx, &settings));
    for (int64_t i = 0; i < layout.count * COLUMNS; i++)
        values[i] = (double)(1 + i * ctx->ranks + ctx->rank);
    for (int k = 0; k < 2; k++) {
        has_locks = k == 0;
        struct stage *stage = stage_begin(ctx, &(struct stage_key){.kind = "array"});
        stage_offer(stage, &layout, COLUMNS, values);
        assert_succeeds(ctx, stage->write(stage, INFINITY));
        assert_succeeds(ctx, stage_load(stage, &layout, COLUMNS, loaded));
        assert_memory_equal(loaded, values, (size_t)(layout.count * COLUMNS) * sizeof *values);
        stage_end(stage);
    }
    checkpoint_close(ctx, true);
    assert_int_equal(checkpoint_file_count(ctx), 0);
    pool_release(&pool);
}

static void a_second_run_is_kept_out(void **state) {
    context *ctx = *state;
    if (ctx->ranks != 2) /* it waits two seconds for the lock */
        skip();
    struct store first, second;
    const char *directory = checkpoint_directory(ctx);
    assert_succeeds(ctx, store_open(ctx, directory, &first));
    assert_fails(ctx, store_open(ctx, directory, &second), MERCER_ERROR_USAGE, "another run");
    store_close(&second);
    assert_int_equal(checkpoint_file_count(ctx), 1);
    store_close(&first);
    assert_int_equal(checkpoint_file_count(ctx), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(nodes_do_not_overwrite_each_other),
                                       cmocka_unit_test(a_second_run_is_kept_out)};
    return RUN_WITH_CONTEXT(tests);
}
