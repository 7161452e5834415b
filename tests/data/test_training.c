#include "support/data_fixture.h"

#include "core/random.h"

#define USAGE MERCER_ERROR_USAGE
#define INPUT MERCER_ERROR_INPUT

static const char *const table = "a,b,c,y\n1,2,3,4\n5,6,7,8\n9,10,11,12\n";

static void options_give_columns_their_roles(void **state) {
    struct fixture f;
    fixture_start(&f, *state);
    assert_succeeds(f.ctx, load(&f, "krr", "", table));
    assert_ptr_equal(f.training.rows, &f.training.all);
    const struct dataset *all = gathered(&f, &f.training.all);
    assert_points(all, 1, 2, 3, 5, 6, 7, 9, 10, 11);
    assert_targets(all, 4, 8, 12);
    assert_int_equal(all->lines[2], 4);

    assert_succeeds(f.ctx, load(&f, "krr", "target=C,1 id=y", table));
    all = gathered(&f, &f.training.all);
    assert_points(all, 2, 6, 10);
    assert_targets(all, 3, 7, 11, 1, 5, 9);
    assert_string_equal(f.schema.target_names[1], "a");
    assert_string_equal(all->ids + all->id_starts[2], "12");

    assert_succeeds(f.ctx, load(&f, "gp", "noise-std-column=y trend=a", table));
    all = gathered(&f, &f.training.all);
    assert_points(all, 2, 6, 10);
    assert_targets(all, 3, 7, 11);
    assert_values(all->noise, 3, 16, 64, 144);
    assert_values(all->trend, 3, 1, 5, 9);

    assert_succeeds(f.ctx, load(&f, "kpca", "target=2-3", table));
    all = gathered(&f, &f.training.all);
    assert_points(all, 1, 4, 5, 8, 9, 12);
    assert_int_equal(all->target_count, 0);

    assert_succeeds(f.ctx, load(&f, "krr", "drop=\"p,q\"", ",\"p,q\",x,y\nr1,1,2,3\nr2,4,5,6\n"));
    all = gathered(&f, &f.training.all);
    assert_points(all, 2, 5);
    assert_string_equal(all->ids + all->id_starts[1], "r2");
    fixture_end(&f);
}

static void a_target_file_supplies_what_data_lacks(void **state) {
    struct fixture f;
    fixture_start(&f, *state);
    put_file(&f, "y.csv", "name,u,w,v,g\nn1,1,2,3,b\nn2,4,0,6,a\nn3,7,8,9,a\n");
    const char *words = "target-file=y.csv join=none id=name,a weights=w fold-column=g";
    assert_succeeds(f.ctx, load(&f, "krr", words, table));
    const struct dataset *rows = gathered(&f, f.training.rows);
    assert_points(rows, 2, 3, 4, 10, 11, 12);
    assert_targets(rows, 1, 7, 3, 9);
    assert_values(rows->weights, 2, 2, 8);
    assert_values(rows->folds, 2, 1, 0);
    assert_memory_equal(rows->ids + rows->id_starts[1], "n3\0009", 5);
    assert_int_equal(rows->origin[1], 2);
    assert_fails(f.ctx, load(&f, "krr", words, "a,b\n1,2\n"), INPUT, "1 rows but y.csv has 3");

    assert_succeeds(
        f.ctx, load(&f, "krr", "target-file=y.csv target=u id=name", ",x\nn1,1\nn3,2\nn2,3\n"));
    assert_fails(f.ctx,
                 load(&f, "krr", "target-file=y.csv target=u id=name", ",x\nm1,1\nm3,2\nm2,3\n"),
                 INPUT, "has none of the ids");
    fixture_end(&f);
}

static void bad_requests_name_their_cause(void **state) {
    static const struct {
        const char *command, *words, *text;
        mercer_status status;
        const char *message;
    } cases[] = {
        {"krr", "target=prise", "size,price\n1,2\n", USAGE, "did you mean 'price'?"},
        {"krr", "drop=5", NULL, USAGE, "there is no column 5"},
        {"krr", "drop=0", NULL, USAGE, "there is no column 0"},
        {"krr", "drop=1-99999999999999999999", NULL, USAGE, "there is no column"},
        {"krr", "drop=3-2", NULL, USAGE, "runs backwards"},
        {"krr", "drop=a,,b", NULL, USAGE, "empty item"},
        {"krr", "drop=a", "a,a,y\n1,2,3\n", USAGE, "several columns"},
        {"krr", "drop=a", "1,2,3\n", USAGE, "no header"},
        {"krr", "drop=y target=y", NULL, USAGE, "both --target and --drop"},
        {"krr", "id=a weights=a", NULL, USAGE, "both --weights and --id"},
        {"krr", "weights=a,b", NULL, USAGE, "takes one column"},
        {"krr", "drop=1-3", NULL, USAGE, "left as a feature"},
        {"krr", "drop=1-4", NULL, USAGE, "leaves no target"},
        {"svr", "target=a,b", NULL, USAGE, "takes one target"},
        {"gp", "noise-column=a noise-std-column=b", NULL, USAGE, "not both"},
        {"krr", "", "x,y\n", INPUT, "has no rows"},
        {"krr", "", "x,y\n1,2\n3,4\n5,6\n,8\n", INPUT, "train.csv, line 5, column 1 (x)"},
        {"krr", "", "x,z,y\n1,2,3\n\n4,NA,NA\n,6,7\n,8,9\n", INPUT, "line 4, column 2 (z)"},
        {"krr", "weights=w", "x,w,y\n1,1,2\n3,-1,4\n", INPUT, "-1 is negative"},
        {"krr", "weights=w missing=mean", "x,w,y\n1,1,2\n3,,4\n", INPUT, "line 3, column 2"},
        {"krr", "weights=w", "x,w,y\n1,0,2\n", INPUT, "no row to fit"},
        {"krr", "missing=mean", "x,z,y\n1,,2\n3,,4\n", INPUT, "(z) has no value"},
        {"krr", "missing=drop target=2,3", "x,z,y\n1,,2\n3,,4\n", INPUT, "(z) has no value"},
        {"krr", "fold-column=g", "x,g,y\n1,1,2\n3,1.0,4\n", INPUT, "only one value"},
        {"krr", "holdout=0.5", "x,y\n1,2\n", INPUT, "none can be held out"},
        {"krr", "", "x,y\n1,cat\n2,dog\n", INPUT, "krr --classify"},
        {"krr", "", "x,y\ncat,1\ndog,2\n", INPUT, "--one-hot x"},
        {"svc", "", "x,y\n1,1\n2,+1\n", INPUT, "only one class"},
        {"svc", "", "x,y\n1,1\n2,2.5\n", INPUT, "fractional"},
        {"svc", "", "x;y\n1,5;1\n2;2,5\n", INPUT, "fractional"},
        {"krr", "standardize", "1 1:1\n2 9000:1\n", USAGE, "kept sparse"},
        {"krr", "target=1", "1 1:1\n2 2:1\n", USAGE, "its label"},
        {"krr", "one-hot=1", "1 1:1\n2 2:1\n", USAGE, "LIBSVM"},
        {"krr", "kernel=precomputed", "1,0\n0,1\n", USAGE, "--target-file"},
        {"kpca", "kernel=precomputed standardize", "1,0\n0,1\n", USAGE, "has none"},
        {"kpca", "kernel=precomputed", "1,.9\n.1,1\n", INPUT, "(1, 2) is 0.9 but (2, 1) is 0.1"},
        {"kpca", "kernel=precomputed", "1,.5\n.5000001,1\n", INPUT, "not symmetric"},
        {"kpca", "kernel=precomputed", "1,0\nnan,1\n", INPUT, "column 1"},
        {"krr", "", "x,y\n1,a\n", INPUT, "correct it, or name another --target, or for classes"},
        {"krr", "", "x,y\na,1\n", INPUT, "correct it, or for a column of text give --drop x"},
    };
    struct fixture f;
    fixture_start(&f, *state);
    for (int64_t i = 0; i < COUNT_OF(cases); i++)
        assert_fails(
            f.ctx,
            load(&f, cases[i].command, cases[i].words, cases[i].text ? cases[i].text : table),
            cases[i].status, cases[i].message);
    fixture_end(&f);
}

static void missing_values_follow_the_policy(void **state) {
    const char *text = "x,kind,u,v\n1,b,1,\n,a,2,3\n5,,4,5\n100,c,,\n3,b,6,7\n";
    struct fixture f;
    fixture_start(&f, *state);
    assert_succeeds(f.ctx, load(&f, "krr", "target=u,v one-hot=kind missing=drop", text));
    const struct dataset *all = gathered(&f, &f.training.all);
    assert_points(all, 1, 1, 0, 0, 0, 0, 100, 0, 3, 1);
    assert_true(all->usable[0] && !all->usable[1] && !all->usable[2] && all->usable[3]);
    all = gathered(&f, f.training.rows);
    assert_targets(all, 1, 6, NAN, 7);

    assert_succeeds(f.ctx, load(&f, "krr", "target=u,v one-hot=kind missing=mean", text));
    all = gathered(&f, f.training.rows);
    assert_points(all, 1, 0, 1, 3, 1, 0, 5, 1.0 / 3, 2.0 / 3, 3, 0, 1);
    assert_string_equal(f.schema.feature_names[2], "kind=b");
    assert_int_equal(warnings_with(&f, "line 5, column 2 (kind): the level 'c'"), 1);
    fixture_end(&f);
}

static void classes_sort_by_value_or_by_bytes(void **state) {
    struct fixture f;
    fixture_start(&f, *state);
    assert_succeeds(f.ctx, load(&f, "svc", "", "x,y\n1,10\n2,+1\n3,9\n4,1.0\n5,-1\n6,1\n"));
    const struct dataset *all = gathered(&f, &f.training.all);
    assert_targets(all, 3, 1, 2, 1, 0, 1);
    assert_string_equal(f.schema.class_labels[1], "+1");
    assert_int_equal(schema_class(&f.schema, "1e1"), 3);
    assert_int_equal(schema_class(&f.schema, "2"), -1);

    assert_succeeds(f.ctx, load(&f, "svc", "weights=w", "x,w,y\n1,1,b\n2,1,10\n3,1,9\n4,0,a\n"));
    all = gathered(&f, &f.training.all);
    assert_targets(all, 2, 0, 1, -1);

    assert_succeeds(f.ctx, load(&f, "svc", "", "x,y\n1,9007199254740993\n2,9007199254740992\n"));
    assert_int_equal(f.schema.class_count, 2);
    fixture_end(&f);
}

static void standardizing_is_stable(void **state) {
    const char *text = "time,flat,huge,lon,y\n1700000001,0.3,1e300,1,0\n"
                       "1700000003,0.30000000000000004,-1e300,900,0\n";
    struct fixture f;
    fixture_start(&f, *state);
    put_file(&f, "train.csv", text);
    struct training_request request = {"train.csv", .targets = TARGET_NUMBER, .unscaled = "lon"};
    assert_succeeds(f.ctx, load_request(&f, "krr", "standardize", request));
    const double *points = points_doubles(&gathered(&f, &f.training.all)->points);
    const double expected[] = {-1, 0, 1, 1, 1, 0, -1, 900};
    for (int i = 0; i < 8; i++)
        assert_close(points[i], expected[i], 1e-15);
    assert_close(schema_original_value(&f.schema, 0, 1), 1700000003, 0);
    fixture_end(&f);
}

enum { ROWS = 1000, WIDTH = 3 };

/* The same random rows on any number of ranks: none on the first, and ever more on the others. */
static void load_memory(struct fixture *f, const char *words) {
    static double values[ROWS * WIDTH];
    for (int i = 0; i < ROWS * WIDTH; i++)
        values[i] = 1e6 * (i % WIDTH) + exp(5 * random_normal(7, i));
    int64_t rank = f->ctx->rank;
    int64_t ranks = f->ctx->ranks;
    int64_t first = ROWS * rank * (rank - 1) / max64(1, ranks * (ranks - 1));
    int64_t end = ranks == 1 ? ROWS : ROWS * (rank + 1) * rank / (ranks * (ranks - 1));
    mercer_table *rows = NULL;
    assert_int_equal(mercer_table_create(f->ctx, end - first, &rows), MERCER_OK);
    assert_int_equal(mercer_table_add(rows, "x", WIDTH, values + first * WIDTH, WIDTH, 1), 0);
    struct training_request request = {.table = rows, .targets = TARGET_NUMBER};
    assert_succeeds(f->ctx, load_request(f, "krr", words, request));
    mercer_table_destroy(rows);
    assert_in_range(f->training.rows->layout.count, f->training.rows->layout.total / ranks,
                    ceil_div(f->training.rows->layout.total, ranks));
}

static void ranks_do_not_change_a_bit(void **state) {
    const char *words = "standardize holdout=0.25 train-rows=600";
    context *alone = NULL;
    assert_int_equal(mercer_context_create(MPI_COMM_SELF, &alone), MERCER_OK);
    struct fixture f;
    struct fixture single = {.ctx = alone};
    fixture_start(&f, *state);
    load_memory(&f, words);
    load_memory(&single, words);
    const struct dataset *rows = gathered(&f, f.training.rows);
    assert_int_equal(rows->points.count, 600);
    assert_memory_equal(points_doubles(&rows->points),
                        points_doubles(&single.training.rows->points), sizeof(double[600][2]));
    assert_memory_equal(rows->lines, single.training.rows->lines, sizeof(int64_t[600]));
    double sums[2] = {0, 0};
    for (int64_t i = 0; i < 600; i++) {
        sums[0] += point_value(&rows->points, i, 1);
        sums[1] += pow(point_value(&rows->points, i, 1), 2);
    }
    assert_close(sums[0] / 600, 0, 1e-12);
    assert_close(sums[1] / 600, 1, 1e-12);
    fixture_unload(&single);
    mercer_options_destroy(single.opts);
    mercer_context_destroy(alone);
    fixture_end(&f);
}

static void mark_origins(struct fixture *f, const struct dataset *data, int marks[ROWS]) {
    const struct dataset *rows = gathered(f, data);
    for (int64_t i = 0; i < rows->points.count; i++) {
        assert_true(i == 0 || rows->origin[i] > rows->origin[i - 1]);
        marks[rows->origin[i]]++;
    }
}

static int count_marks(const int marks[ROWS], int times) {
    int count = 0;
    for (int i = 0; i < ROWS; i++)
        count += marks[i] == times;
    return count;
}

static void subsets_are_nested_and_avoid_the_holdout(void **state) {
    static const char *const words[] = {"holdout=0.2", "holdout=0.2 train-rows=300",
                                        "holdout=0.2 train-rows=70"};
    struct fixture f;
    int marks[ROWS] = {0};
    fixture_start(&f, *state);
    for (int i = 0; i < 3; i++) {
        load_memory(&f, words[i]);
        mark_origins(&f, f.training.rows, marks);
        const struct layout *layout = &f.training.all.layout;
        int64_t held = 0;
        for (int64_t row = 0; row < layout->count; row++) {
            assert_int_equal(f.training.held_out[row], marks[layout->first + row] == 0);
            held += f.training.held_out[row];
        }
        assert_int_equal(count_across(f.ctx, held), 200);
    }
    assert_int_equal(count_marks(marks, 3), 70);
    assert_int_equal(count_marks(marks, 2), 230);

    memset(marks, 0, sizeof marks);
    for (int64_t count = 20; count <= 2000; count *= 10) {
        dataset_release(&f.batch);
        assert_succeeds(f.ctx, dataset_sample(&f.training.all, count, "test", &f.batch));
        mark_origins(&f, &f.batch, marks);
    }
    assert_int_equal(count_marks(marks, 3), 20);
    assert_int_equal(count_marks(marks, 2), 180);
    assert_int_equal(count_marks(marks, 1), 800);
    fixture_end(&f);
}

/* Several blocks, so that they are dealt to the ranks and then put in order. */
static void a_long_file_ends_up_in_order(void **state) {
    enum { LONG = 13000 };
    struct fixture f;
    fixture_start(&f, *state);
    FILE *file = f.ctx->rank == 0 ? fopen("train.csv", "w") : NULL;
    for (int i = 0; file && i < LONG; i++)
        fprintf(file, "%d %d:%d 900000:1\n", i % 3, i + 1, i + 7);
    assert_true(!file || fclose(file) == 0);
    assert_succeeds(f.ctx, load(&f, "svc", "", NULL));
    const struct dataset *all = &f.training.all;
    assert_true(all->points.kind->sparse);
    assert_int_equal(all->points.width, 900000);
    assert_int_equal(all->layout.total, LONG);
    for (int64_t i = 0, row = all->layout.first; i < all->layout.count; i++, row++) {
        const struct sparse_entry *entries = point_record(&all->points, i);
        assert_int_equal(all->points.starts[i + 1], 2 * (i + 1));
        assert_int_equal(entries[0].index, row);
        assert_close(entries[0].value, (double)row + 7, 0);
        assert_close(all->targets[i], (double)(row % 3), 0);
        assert_int_equal(all->lines[i], row + 1);
    }
    fixture_end(&f);
}

/* So wide that they travel in pieces, of which the ranks want different numbers. */
static void wide_points_are_gathered_whole(void **state) {
    enum { OWN = 5, WIDE = 100000 };
    context *ctx = *state;
    struct pool pool = {.ctx = ctx};
    double *values = NEW(&pool, OWN * WIDE, double);
    for (int64_t i = 0; i < OWN * WIDE; i++)
        values[i] = (double)(ctx->rank * OWN * WIDE + i);
    int64_t count = ctx->rank == 1 ? 0 : 8 - ctx->rank;
    int64_t rows[8];
    for (int64_t i = 0; i < count; i++)
        rows[i] = (7 * i + ctx->rank) % (OWN * ctx->ranks);
    struct dataset from;
    struct dataset to;
    assert_succeeds(ctx, dataset_from_points(ctx, OWN, WIDE, values, &from));
    assert_succeeds(ctx, dataset_gather(&from, count, rows, &to));
    for (int64_t i = 0; i < count * WIDE; i++) {
        int64_t expected = rows[i / WIDE] * WIDE + i % WIDE;
        assert_close(points_doubles(&to.points)[i], (double)expected, 0);
    }
    dataset_release(&from);
    dataset_release(&to);
    pool_release(&pool);
}

static void kernel_columns_become_features(void **state) {
    struct fixture f;
    struct pool pool = {.ctx = *state};
    int64_t count = 0;
    int64_t *features = NULL;
    fixture_start(&f, *state);
    assert_succeeds(f.ctx, load(&f, "krr", "one-hot=k target=y", "y,k,x\n1,a,2\n3,b,4\n"));
    assert_succeeds(f.ctx, schema_features(&f.schema, &pool, "x,2", &count, &features));
    assert_int_equal(count, 3);
    assert_memory_equal(features, ((const int64_t[]){2, 0, 1}), sizeof(int64_t[3]));
    assert_fails(f.ctx, schema_features(&f.schema, &pool, "1-2", &count, &features), USAGE,
                 "(y) is not a feature");
    pool_release(&pool);
    fixture_end(&f);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(options_give_columns_their_roles),
        cmocka_unit_test(a_target_file_supplies_what_data_lacks),
        cmocka_unit_test(bad_requests_name_their_cause),
        cmocka_unit_test(missing_values_follow_the_policy),
        cmocka_unit_test(classes_sort_by_value_or_by_bytes),
        cmocka_unit_test(standardizing_is_stable),
        cmocka_unit_test(ranks_do_not_change_a_bit),
        cmocka_unit_test(subsets_are_nested_and_avoid_the_holdout),
        cmocka_unit_test(a_long_file_ends_up_in_order),
        cmocka_unit_test(wide_points_are_gathered_whole),
        cmocka_unit_test(kernel_columns_become_features),
    };
    return RUN_WITH_CONTEXT(tests);
}
