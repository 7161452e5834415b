/* What a signal handler removes, and what it must leave. */
#include "support/support.h"

#include "checkpoint/store.h"
#include "io/atomic_file.h"
#include "support/stopping.h"

#include <unistd.h>

static void list_part(struct store *store, struct part *part) {
    assert_succeeds(store->pool.ctx, part_create(store, sizeof(double), part));
    part_write(part, 0, &(double){1}, 1);
    json_array_append_new(store->stages, json_pack("{s:[o]}", "parts", part_finish(part, 1)));
}

static void only_what_the_manifest_lists_is_left(void **state) {
    context *ctx = *state;
    struct store store;
    struct part listed, unlisted;
    struct atomic_file next_manifest;
    assert_succeeds(ctx, store_open(ctx, checkpoint_directory(ctx), &store));
    list_part(&store, &listed);
    assert_succeeds(ctx, store_publish(&store));
    list_part(&store, &unlisted);
    assert_succeeds(ctx, atomic_file_open(ctx, store.manifest_path, &next_manifest));
    assert_int_equal(checkpoint_file_count(ctx), 5);

    mercer_remove_temporaries();
    assert_int_equal(checkpoint_file_count(ctx), 2);
    assert_int_equal(access(listed.path, F_OK), 0);
    assert_int_equal(access(store.manifest_path, F_OK), 0);
    atomic_file_discard(&next_manifest);
    store_clear(&store);
    store_close(&store);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(only_what_the_manifest_lists_is_left)};
    return RUN_WITH_CONTEXT(tests);
}
