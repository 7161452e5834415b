/* Sinks and atomic files: what is written reads back, and a failure destroys nothing. */
#include "core/random.h"
#include "io/atomic_file.h"
#include "io/sink.h"
#include "support/io_files.h"
#include "support/support.h"

#include <math.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

enum { ROWS = 40, COLUMNS = 3, TEXT_SIZE = 8 };

static const char *const id_name[] = {"id"};
static const struct sink_column plain[COLUMNS] = {{.name = "a"}, {.name = "b"}, {.name = "c"}};

static bool write_table(context *ctx, const char *path, const struct sink_shape *shape,
                        int64_t rows, const char *const *texts, const double *numbers) {
    struct sink *sink = sink_open(ctx, path, shape);
    if (sink && sink_write(sink, rows, texts, numbers))
        return sink_close(sink, true);
    sink_close(sink, false);
    return false;
}

static void text_cannot_become_a_formula(void **state) {
    context *ctx = *state;
    const char *const labels[] = {"-1", "+1", "-x"};
    const char *const ids[] = {"=1+1", "@a", "a,\"b\"", " =x", "-2.5e3", "#7"};
    const struct sink_column column = {.name = "=name", .labels = labels, .label_count = 3};
    const struct sink_shape shape = {
        .text_count = 1, .text_names = id_name, .number_count = 1, .numbers = &column};
    const char *path = scratch_file("out.csv");
    assert_succeeds(ctx, write_table(ctx, path, &shape, 6, ids, (double[]){0, 1, 2, NAN, 0, 1}));
    assert_string_equal(file_contents(path, NULL),
                        "id,'=name\n'=1+1,-1\n'@a,+1\n\"a,\"\"b\"\"\",'-x\n\"' =x\",nan\n"
                        "-2.5e3,-1\n\"#7\",+1\n");
}

static void npy_holds_labels_by_value_or_position(void **state) {
    context *ctx = *state;
    const char *const numeric[] = {"-1", "+7"}, *const words[] = {"cat", "dog"};
    const struct sink_column columns[] = {{"a", numeric, 2}, {"b", words, 2}};
    const struct sink_shape shape = {
        .text_count = 1, .text_names = id_name, .number_count = 2, .numbers = columns};
    const char *path = scratch_file("out.npy");
    struct sink *sink = sink_open(ctx, path, &shape);
    assert_succeeds(ctx, sink && sink_write(sink, 2, words, (double[]){0, 1, 1, NAN}) &&
                             sink_write(sink, 0, NULL, NULL) &&
                             sink_write(sink, 1, words, (double[]){1, 0}) &&
                             sink_close(sink, true));
    assert_string_equal(render_source(source_open(ctx, path, NULL), NULL), ": -1|1; 7|nan; 7|0;");
    assert_non_null(strstr(file_contents(path, NULL) + 10, "'shape': (3, 2)"));
}

static void check_round_trip(context *ctx, uint64_t seed, const char *name, int64_t text_count) {
    static const char alphabet[] = "ab1 ,;|\t\"\n\r#.:%";
    int64_t rows = 1 + (int64_t)(seed % ROWS), columns = 1 + (int64_t)(seed / 3 % COLUMNS);
    char texts[ROWS][TEXT_SIZE] = {""};
    const char *ids[ROWS];
    double numbers[ROWS * COLUMNS];
    for (int64_t i = 0; i < rows; i++) {
        for (int64_t k = 0; k < (int64_t)(random_bits(seed, -i) % TEXT_SIZE); k++)
            texts[i][k] = alphabet[random_bits(seed, i * TEXT_SIZE + k) % (sizeof alphabet - 1)];
        if (texts[i][0] == '\t' || texts[i][0] == '\r')
            texts[i][0] = 'x'; /* these get the mark that keeps a formula from running */
        ids[i] = texts[i];
    }
    for (int64_t k = 0; k < rows * columns; k++) {
        double value = ldexp(random_normal(seed, k), (int)(random_bits(seed, k) % 80) - 30);
        numbers[k] = seed % 5 == 0 ? round(value) : value;
    }
    const struct sink_shape shape = {
        .text_count = text_count, .text_names = id_name, .number_count = columns, .numbers = plain};
    assert_succeeds(ctx, write_table(ctx, scratch_file(name), &shape, rows, ids, numbers));

    const enum cell_use uses[] = {CELL_TEXT, CELL_NUMBER, CELL_NUMBER, CELL_NUMBER};
    struct source *source = source_open(ctx, scratch_file(name), NULL);
    assert_succeeds(ctx, source);
    assert_int_equal(source->columns, text_count + columns);
    struct row_block block;
    assert_succeeds(ctx, source_read(source, uses + 1 - text_count, ROWS + 1, &block));
    assert_int_equal(block.rows, rows);
    for (int64_t k = 0; k < rows * columns; k++)
        assert_close(block.numbers[k], numbers[k / columns + k % columns * rows], 0);
    for (int64_t i = 0; i < rows * text_count; i++)
        assert_string_equal(block.texts[i], ids[i]);
    source_close(source);
}

static void tables_read_back_exactly(void **state) {
    static const char *const names[] = {"trip.csv", "trip.csv.gz", "trip.npy"};
    for (uint64_t seed = 0; seed < 300; seed++)
        check_round_trip(*state, seed, names[seed % 3], seed % 3 != 2 && seed % 7 != 0);
}

static void replaces_through_links_with_the_old_permissions(void **state) {
    context *ctx = *state;
    const char *real = scratch_text("real", "old"), *link = scratch_file("link");
    assert_true(chmod(real, 0640) == 0 && symlink("real", link) == 0);
    int64_t files = scratch_count();
    struct atomic_file file;
    assert_succeeds(ctx, atomic_file_check(ctx, link) && atomic_file_open(ctx, link, &file));
    fputs("lost", file.stream);
    atomic_file_discard(&file);
    assert_string_equal(file_contents(real, NULL), "old");

    assert_succeeds(ctx, atomic_file_open(ctx, link, &file));
    fputs("new", file.stream);
    assert_succeeds(ctx, atomic_file_commit(&file));
    atomic_file_discard(&file);
    struct stat status;
    assert_string_equal(file_contents(real, NULL), "new");
    assert_true(lstat(link, &status) == 0 && S_ISLNK(status.st_mode));
    assert_true(stat(real, &status) == 0 && (status.st_mode & 0777) == 0640);
    assert_int_equal(scratch_count(), files);
}

static void knows_one_file_by_two_names(void **state) {
    (void)state;
    const char *first = scratch_text("first", "1");
    assert_int_equal(link(first, scratch_file("second")), 0);
    assert_int_equal(symlink("future", scratch_file("pointer")), 0);
    assert_true(same_file(first, scratch_file("second")));
    assert_true(same_file(scratch_file("./future"), scratch_file("pointer")));
    assert_false(same_file(scratch_file("future"), scratch_file("other")));
    assert_false(same_file("-", "-") || same_file("/dev/null", "/dev/null"));
}

static void refuses_what_cannot_be_written(void **state) {
    context *ctx = *state;
    assert_fails(ctx, atomic_file_check(ctx, scratch_file("absent/out")), MERCER_ERROR_RESOURCE,
                 "create its directory");
    assert_fails(ctx, atomic_file_check(ctx, scratch_file(".")), MERCER_ERROR_RESOURCE,
                 "directory");
    assert_int_equal(symlink("loop", scratch_file("loop")), 0);
    assert_fails(ctx, atomic_file_check(ctx, scratch_file("loop")), MERCER_ERROR_RESOURCE, "links");
}

static void a_full_disk_destroys_nothing(void **state) {
    context *ctx = *state;
    static const double numbers[ROWS * COLUMNS] = {0};
    const struct sink_shape shape = {.number_count = COLUMNS, .numbers = plain};
    static const char *const names[] = {"full.csv", "full.csv.gz", "full.npy"};
    signal(SIGXFSZ, SIG_IGN);
    for (int64_t i = 0; i < COUNT_OF(names); i++) {
        const char *path = scratch_text(names[i], "old");
        int64_t files = scratch_count();
        struct rlimit limit;
        getrlimit(RLIMIT_FSIZE, &limit);
        setrlimit(RLIMIT_FSIZE, &(struct rlimit){.rlim_cur = 16, .rlim_max = limit.rlim_max});
        bool written = write_table(ctx, path, &shape, ROWS, NULL, numbers);
        setrlimit(RLIMIT_FSIZE, &limit);
        assert_fails(ctx, written, MERCER_ERROR_RESOURCE, "free some space");
        assert_string_equal(file_contents(path, NULL), "old");
        assert_int_equal(scratch_count(), files);
    }
}

static void writes_into_a_pipe_until_it_closes(void **state) {
    context *ctx = *state;
    const struct sink_shape shape = {.number_count = 1, .numbers = plain};
    int ends[2];
    char path[32], received[16] = "";
    assert_int_equal(pipe(ends), 0);
    snprintf(path, sizeof path, "/dev/fd/%d", ends[1]);
    assert_succeeds(ctx, write_table(ctx, path, &shape, 1, NULL, (double[]){0.5}));
    assert_int_equal(read(ends[0], received, sizeof received - 1), 6);
    assert_string_equal(received, "a\n0.5\n");

    signal(SIGPIPE, SIG_IGN);
    struct sink *sink = sink_open(ctx, path, &shape);
    assert_succeeds(ctx, sink);
    close(ends[0]);
    assert_fails(ctx, sink_close(sink, true), MERCER_ERROR_RESOURCE, "reader stopped");
    close(ends[1]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(text_cannot_become_a_formula),
        cmocka_unit_test(npy_holds_labels_by_value_or_position),
        cmocka_unit_test(tables_read_back_exactly),
        cmocka_unit_test(replaces_through_links_with_the_old_permissions),
        cmocka_unit_test(knows_one_file_by_two_names),
        cmocka_unit_test(refuses_what_cannot_be_written),
        cmocka_unit_test(a_full_disk_destroys_nothing),
        cmocka_unit_test(writes_into_a_pipe_until_it_closes)};
    return RUN_WITH_CONTEXT(tests);
}
