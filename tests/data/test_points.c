/* Every row of the table of kinds is held to the same checks, and so is a kind that only this file
 * has: packed into bytes, and with a constant of its own. */
#include "support/support.h"

#include "data/kinds/kinds.h"
#include "model/centers.h"
#include "model/image.h"

#include <stdlib.h>
#include <string.h>

enum { ROWS = 11, MOST_FEATURES = 13, MOST_CODES = 2, WANTED = 9 };

static size_t byte_per_feature(int64_t features) {
    return (size_t)features;
}

static void encode_bytes(struct points *points, int64_t row, const struct point_cells *cells) {
    uint8_t *bytes = point_record(points, row);
    for (int64_t k = 0; k < cells->count; k++)
        bytes[k] = (uint8_t)cells->features[k];
}

static double byte_feature(const struct points *points, int64_t row, int64_t feature) {
    return ((const uint8_t *)point_record(points, row))[feature];
}

static void decode_bytes(const struct points *points, int64_t row, double *features) {
    for (int64_t k = 0; k < points_features(points); k++)
        features[k] = byte_feature(points, row, k);
}

static double first_feature(const struct points *points, int64_t row) {
    return byte_feature(points, row, 0);
}

static const struct point_kind byte_points = {.name = "bytes",
                                              .coordinates = true,
                                              .feature_bytes = byte_per_feature,
                                              .encode = encode_bytes,
                                              .decode = decode_bytes,
                                              .feature = byte_feature,
                                              .constant = first_feature};

/* Features are 0, 1 or 2, which any kind can hold, and row 4 is all zeros. A code needs all of a
 * double. */
static double expected_value(const struct points *like, int64_t row, int64_t column) {
    if (column >= points_features(like))
        return (double)row + 0.1 * (double)(1 + column);
    if (row == 4)
        return 0;
    return (double)((row * 7 + column * column + row * column / 2) % 3);
}

static struct points make_points(struct pool *pool, const struct points *like,
                                 const struct layout *layout) {
    struct points points;
    assert_true(points_create(pool, like, layout->count, layout->count * like->width, &points));
    for (int64_t i = 0; i < layout->count; i++) {
        double values[MOST_FEATURES + MOST_CODES];
        for (int64_t k = 0; k < like->width; k++)
            values[k] = expected_value(like, layout->first + i, k);
        struct point_cells cells = {.count = like->width, .features = values};
        if (like->kind->sparse)
            like->kind->encode(&points, i, &cells);
        else
            point_store(&points, i, values);
    }
    return points;
}

/* By every way of reading it. */
static void assert_point_is(const struct points *points, int64_t i, int64_t row) {
    double buffer[MOST_FEATURES + MOST_CODES];
    double from_entries[MOST_FEATURES + MOST_CODES] = {0};
    const double *values = point_values(points, i, buffer);
    for (int64_t k = 0; k < point_entry_count(points, i); k++) {
        struct sparse_entry entry = point_entry(points, i, k);
        assert_true(k == 0 || entry.index > point_entry(points, i, k - 1).index);
        assert_in_range(entry.index, 0, points->width - 1);
        from_entries[entry.index] = entry.value;
    }
    for (int64_t k = 0; k < points->width; k++) {
        double expected = expected_value(points, row, k);
        assert_close(values[k], expected, 0);
        assert_close(from_entries[k], expected, 0);
        assert_close(point_value(points, i, k), expected, 0);
    }
    for (int64_t k = 0; k < points->code_count; k++)
        assert_close(point_code(points, i, k),
                     expected_value(points, row, points_features(points) + k), 0);
    double constant = points->kind == &byte_points ? expected_value(points, row, 0) : 1;
    assert_close(point_constant(points, i), constant, 0);
}

static void assert_run_from(const struct points *points, int64_t first, int64_t count) {
    assert_int_equal(points->count, count);
    for (int64_t i = 0; i < count; i++)
        assert_point_is(points, i, first + i);
}

static void assert_rows_are(const struct points *points, const int64_t *rows) {
    assert_int_equal(points->count, WANTED);
    for (int64_t i = 0; i < WANTED; i++)
        assert_point_is(points, i, rows[i]);
}

typedef void check_function(struct pool *pool, const struct layout *layout,
                            const struct points *owned);

static void check_kind(context *ctx, const struct point_kind *kind, check_function *check) {
    int64_t features = kind->matrix_rows ? 1 : MOST_FEATURES;
    int64_t most_codes = kind->sparse ? 0 : MOST_CODES;
    for (int64_t codes = 0; codes <= most_codes; codes += MOST_CODES) {
        struct pool pool = {.ctx = ctx};
        struct points like = {.kind = kind, .width = features + codes, .code_count = codes};
        struct layout layout;
        assert_succeeds(ctx, layout_even(&pool, ROWS, &layout));
        struct points owned = make_points(&pool, &like, &layout);
        check(&pool, &layout, &owned);
        pool_release(&pool);
    }
}

static void check_every_kind(context *ctx, check_function *check) {
    for (int64_t k = 0; k < point_kind_count; k++)
        check_kind(ctx, point_kinds[k], check);
    check_kind(ctx, &byte_points, check);
}

static void rows_of_the_table_are_whole(void **state) {
    (void)state;
    for (int64_t k = 0; k < point_kind_count; k++) {
        const struct point_kind *kind = point_kinds[k];
        assert_ptr_equal(kind_named(kind->name), kind);
        assert_true(kind->description && kind->claims && kind->encode);
        assert_int_equal(kind->coordinates + kind->sparse + kind->matrix_rows, 1);
        assert_true(kind->coordinates || !kind->named_columns);
        /* The reader and the model file know no other ragged records. */
        assert_int_equal(kind->item_size, kind->sparse ? sizeof(struct sparse_entry) : 0);
    }
    assert_null(kind_named("no such kind"));
}

static void check_reading(struct pool *pool, const struct layout *layout,
                          const struct points *owned) {
    assert_run_from(owned, layout->first, layout->count);
    struct points slice = points_slice(owned, 1, layout->count - 1);
    assert_run_from(&slice, layout->first + 1, layout->count - 1);
    struct points decoded;
    assert_true(points_decode(pool, &slice, &decoded));
    const double *doubles = points_doubles(&decoded);
    for (int64_t i = 0; i < slice.count; i++)
        for (int64_t k = 0; k < slice.width; k++)
            assert_close(doubles[i * slice.width + k],
                         expected_value(owned, layout->first + 1 + i, k), 0);
}

static void points_read_as_they_were_stored(void **state) {
    check_every_kind(*state, check_reading);
}

static void check_moving(struct pool *pool, const struct layout *layout,
                         const struct points *owned) {
    context *ctx = pool->ctx;
    int64_t shared[WANTED];
    int64_t own[WANTED];
    for (int64_t i = 0; i < WANTED; i++) {
        shared[i] = (i * i + 3) % ROWS;
        own[i] = (i * 5 + ctx->rank) % ROWS;
    }
    struct points all;
    struct points moved;
    assert_succeeds(ctx, points_share_run(pool, layout, owned, 0, ROWS, &all));
    assert_run_from(&all, 0, ROWS);
    assert_succeeds(ctx, points_share(pool, layout, owned, WANTED, shared, &moved));
    assert_rows_are(&moved, shared);
    assert_succeeds(ctx, points_gather(pool, layout, owned, WANTED, own, &moved));
    assert_rows_are(&moved, own);
    assert_succeeds(ctx, points_pick(pool, &all, WANTED, own, &moved));
    assert_rows_are(&moved, own);

    for (int64_t i = 0; i < WANTED; i++)
        for (int64_t row = 0; row < ROWS; row++) {
            bool same = true;
            for (int64_t k = 0; k < all.width; k++)
                same = same && expected_value(&all, own[i], k) == expected_value(&all, row, k);
            assert_int_equal(points_equal(&moved, i, &all, row), same);
            assert_int_equal(point_hash(&moved, i) == point_hash(&all, row), same);
        }
}

static void points_move_and_compare_whole(void **state) {
    check_every_kind(*state, check_moving);
}

/* Each rank writes its own points in two runs, and reads back all but the first. */
static void check_saving(struct pool *pool, const struct layout *layout,
                         const struct points *owned) {
    struct center_arrays centers = center_arrays_for(owned, owned->count, points_items(owned));
    struct points head = points_slice(owned, 0, 1);
    struct points tail = points_slice(owned, 1, owned->count - 1);
    struct archive_image image = {0};
    hid_t file = archive_create_image(&image);
    for (int64_t i = 0; i < centers.count; i++)
        assert_true(archive_add(file, centers.arrays[i]));
    assert_true(centers_write(file, &centers, pool, 0, &head));
    assert_true(centers_write(file, &centers, pool, 1, &tail));
    assert_true(H5Fclose(file) >= 0);

    struct points loaded = {.kind = owned->kind,
                            .count = tail.count,
                            .width = owned->width,
                            .code_count = owned->code_count};
    file = archive_open_image(&image);
    assert_null(centers_read(file, &centers, pool, 1, &loaded));
    assert_run_from(&loaded, layout->first + 1, tail.count);
    assert_true(H5Fclose(file) >= 0);
    free(image.bytes);
}

static void points_come_back_from_a_model_file(void **state) {
    check_every_kind(*state, check_saving);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rows_of_the_table_are_whole),
        cmocka_unit_test(points_read_as_they_were_stored),
        cmocka_unit_test(points_move_and_compare_whole),
        cmocka_unit_test(points_come_back_from_a_model_file),
    };
    return RUN_WITH_CONTEXT(tests);
}
