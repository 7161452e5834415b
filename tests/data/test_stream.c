#include "support/data_fixture.h"

#include "core/random.h"

#define INPUT MERCER_ERROR_INPUT

/* Replaces the schema by what a model file would give back. */
static void reload_schema(struct fixture *f) {
    struct pool pool = {.ctx = f->ctx};
    json_t *saved = schema_to_json(&f->schema);
    char *text = json_dumps(saved, JSON_COMPACT);
    json_t *read = json_loads(text, 0, NULL);
    struct schema copy;
    assert_succeeds(f->ctx, schema_from_json(f->ctx, read, &copy));
    json_t *again = schema_to_json(&copy);
    assert_true(json_equal(saved, again));
    assert_null(schema_difference(&pool, &f->schema, &copy));
    schema_release(&f->schema);
    f->schema = copy;
    json_decref(saved);
    json_decref(read);
    json_decref(again);
    free(text);
}

static void train(struct fixture *f, const char *command, const char *words, const char *text) {
    assert_succeeds(f->ctx, load(f, command, words, text));
    reload_schema(f);
}

static bool next_batch(struct fixture *f, int64_t most) {
    dataset_release(&f->batch);
    return stream_next(&f->stream, most, &f->batch);
}

static bool open_test(struct fixture *f, const char *words, const char *text) {
    put_file(f, "test.csv", text);
    stream_close(&f->stream);
    set_options(f, "predict", words);
    struct stream_request request = {.path = "test.csv",
                                     .target_path = option_text(f->opts, "target-file")};
    return stream_open(f->opts, &f->schema, &request, &f->stream);
}

static bool try_test(struct fixture *f, const char *words, const char *text) {
    return open_test(f, words, text) && next_batch(f, INT64_MAX);
}

static const struct dataset *read_test(struct fixture *f, const char *words, const char *text) {
    assert_succeeds(f->ctx, try_test(f, words, text));
    return gathered(f, &f->batch);
}

static void headers_match_by_name(void **state) {
    struct fixture f;
    fixture_start(&f, *state);
    train(&f, "krr", "id=name target=u,v drop=note", "name,size,Age,note,u,v\nn,1,2,t,3,4\n");
    const struct dataset *rows = read_test(&f, "", "v,extra, AGE ,size\n9,text,2,1\n");
    assert_points(rows, 1, 2);
    assert_targets(rows, NAN, 9);
    assert_int_equal(f.stream.id_count, 0);

    rows = read_test(&f, "", "age,Age,size,name\n7,2,1,me\n");
    assert_points(rows, 1, 2);
    assert_false(f.stream.has_targets);
    assert_string_equal(rows->ids, "me");

    rows = read_test(&f, "id=key,size", "size,Age,name,key\n1.5,2,me,k\n");
    assert_points(rows, 1.5, 2);
    assert_memory_equal(rows->ids, "k\0001.5", 6);
    assert_string_equal(f.stream.id_names[1], "size");

    rows = read_test(&f, "", ",size,Age\nr7,1,2\n");
    assert_string_equal(rows->ids, "r7");
    assert_fails(f.ctx, try_test(&f, "", "sise,Age\n1,2\n"), INPUT, "did you mean 'sise'?");
    assert_fails(f.ctx, try_test(&f, "", "size,Age,size\n1,2,3\n"), INPUT, "several");

    train(&f, "krr", "", "été,b,y\n1,2,3\n");
    rows = read_test(&f, "", "B,ÉTÉ\n4,5\n");
    assert_points(rows, 5, 4);

    train(&f, "krr", "", "x,x,y\n1,2,3\n");
    rows = read_test(&f, "", "x,x\n4,5\n");
    assert_points(rows, 4, 5);
    assert_fails(f.ctx, try_test(&f, "", "x,y\n1,2\n"), INPUT, "several");
    fixture_end(&f);
}

static void other_files_match_by_position(void **state) {
    struct fixture f;
    fixture_start(&f, *state);
    train(&f, "krr", "target=2 drop=3", "1.5,2,3,4\n");
    const struct dataset *rows = read_test(&f, "", "5,6,7,8\n");
    assert_points(rows, 5, 8);
    assert_targets(rows, 6);
    rows = read_test(&f, "", "p,q,r\n5,7,8\n");
    assert_points(rows, 5, 8);
    rows = read_test(&f, "delimiter=,", "5,8\n");
    assert_points(rows, 5, 8);
    rows = read_test(&f, "id=1", "77,5,8\n");
    assert_points(rows, 5, 8);
    assert_fails(f.ctx, try_test(&f, "", "1,2,3,4,5\n"), INPUT, "needs 2 features");

    train(&f, "krr", "", ",a,b,y\nr,1,2,3\n");
    assert_fails(f.ctx, try_test(&f, "", "1,2,3\n"), INPUT, "ambiguous");

    fixture_unload(&f);
    assert_succeeds(f.ctx, schema_single_feature(f.ctx, "x", &f.schema));
    reload_schema(&f);
    rows = read_test(&f, "", "t\n0.5\n");
    assert_points(rows, 0.5);
    rows = read_test(&f, "", "t,x\n0.5,2\n");
    assert_points(rows, 2);
    fixture_end(&f);
}

static void test_rows_are_preprocessed_as_in_training(void **state) {
    struct fixture f;
    fixture_start(&f, *state);
    train(&f, "svc", "standardize one-hot=k missing=mean", "x,k,y\n1,10,a\n5,9,b\n");
    const char *text = "x,k,y\n7,9.0,b\n,8,c\n3,7,\n";
    const struct dataset *rows = read_test(&f, "", text);
    assert_points(rows, 2, 1, 0, 0, 0, 0, 0, 0, 0);
    assert_targets(rows, 1, -1, NAN);
    rows = read_test(&f, "missing=drop", text);
    assert_true(rows->usable[0] && !rows->usable[1]);
    assert_fails(f.ctx, try_test(&f, "missing=refuse", text), INPUT, "test.csv, line 3, column 1");

    f.warnings[0] = '\0';
    assert_succeeds(f.ctx, open_test(&f, "", text));
    for (int64_t row = 0; row <= 3; row++) {
        assert_succeeds(f.ctx, next_batch(&f, 1));
        assert_int_equal(f.batch.layout.total, row < 3);
        assert_true(f.batch.layout.count == 0 || f.batch.origin[0] == row);
    }
    assert_int_equal(warnings_with(&f, "the level"), 1);
    fixture_end(&f);
}

static void target_files_pair_with_test_rows(void **state) {
    struct fixture f;
    fixture_start(&f, *state);
    put_file(&f, "y.csv", "line,w,y\nn,1,2\n");
    train(&f, "gp", "target-file=y.csv id=line noise-column=w", "x\n1\n");
    put_file(&f, "y.csv", "y,line\n5,p\n6,q\n");
    const struct dataset *rows = read_test(&f, "target-file=y.csv", "x,w,y\n1,3,0\n2,4,0\n");
    assert_targets(rows, 5, 6);
    assert_values(rows->noise, 2, 3, 4);
    assert_string_equal(rows->ids + rows->id_starts[1], "q");
    assert_fails(f.ctx, try_test(&f, "target-file=y.csv", "x\n1\n"), INPUT, "test.csv has 1 rows");
    assert_fails(f.ctx, try_test(&f, "target-file=y.csv", "x\n1\n2\n3\n"), INPUT, "y.csv has 2");
    put_file(&f, "y.csv", "z\n5\n");
    assert_fails(f.ctx, try_test(&f, "target-file=y.csv", "x\n1\n"), INPUT, "none of the model's");
    fixture_end(&f);
}

static void assert_entries(const struct dataset *rows, const char *expected) {
    char text[256] = "";
    assert_true(rows->points.kind->sparse);
    const struct sparse_entry *entries = point_record(&rows->points, 0);
    for (int64_t i = 0; i < points_items(&rows->points); i++)
        snprintf(text + strlen(text), sizeof text - strlen(text), " %lld:%g",
                 (long long)entries[i].index, entries[i].value);
    assert_string_equal(text + 1, expected);
}

static void unseen_libsvm_indices_lie_beyond_the_width(void **state) {
    struct fixture f;
    fixture_start(&f, *state);
    train(&f, "krr", "standardize", "1 1:2 3:4\n2 2:6\n");
    const struct dataset *rows = read_test(&f, "", "7 1:3 9:0\n");
    assert_points(rows, 2, -1, -1);
    assert_targets(rows, 7);
    assert_entries(read_test(&f, "", "7 0:8 1:1 2:6 4:5\n"), "1:1 2:-1 3:8 4:5");
    rows = read_test(&f, "", "1,3,2\n");
    assert_points(rows, 0, 0, 0);
    assert_fails(f.ctx, try_test(&f, "", "1,3,2,7\n"), INPUT, "needs 3 features");

    train(&f, "kpca", "", "1 0:2 999:4\n2 5:6\n");
    assert_entries(gathered(&f, &f.training.all), "0:2 999:4 5:6");
    assert_entries(read_test(&f, "", "7 1:1 1000:2\n"), "1:1 1000:2");
    assert_false(f.stream.has_targets);
    assert_fails(f.ctx, try_test(&f, "", "1,2,3\n"), INPUT, "not a LIBSVM file");
    fixture_end(&f);
}

static void precomputed_test_rows_follow_the_matrix(void **state) {
    struct fixture f;
    fixture_start(&f, *state);
    put_file(&f, "y.csv", "y\n1\n2\n");
    train(&f, "gp", "kernel=precomputed target-file=y.csv", ",p,q\np,2,1\nq,1.000000001,3\n");
    const struct dataset *rows = gathered(&f, &f.training.all);
    assert_true(rows->points.kind->matrix_rows);
    assert_points(rows, 0, 1);
    assert_string_equal(rows->ids + rows->id_starts[1], "q");
    put_file(&f, "d.csv", "9\n");
    rows = read_test(&f, "test-diagonal=d.csv", ",q,p\nnew,5,4\n");
    assert_points(rows, 4, 5);
    assert_values(rows->diagonal, 1, 9);
    assert_string_equal(rows->ids, "new");
    assert_fails(f.ctx, try_test(&f, "", "1,2,3\n"), INPUT, "each of the 2 rows");
    assert_fails(f.ctx, try_test(&f, "", "p,r\n1,2\n"), INPUT, "(q)");
    fixture_end(&f);
}

static void each_rank_streams_its_own_table(void **state) {
    static const double values[] = {1, 2, 3, 4, 5, 6};
    struct fixture f;
    fixture_start(&f, *state);
    train(&f, "krr", "", "x2,x1,y\n1,2,3\n");
    int64_t own = f.ctx->rank % 2 ? 0 : 3;
    mercer_table *table = NULL;
    assert_int_equal(mercer_table_create(f.ctx, own, &table), MERCER_OK);
    assert_int_equal(mercer_table_add(table, "x", 2, values, 2, 1), MERCER_OK);
    struct stream_request request = {.table = table};
    assert_succeeds(f.ctx, stream_open(f.opts, &f.schema, &request, &f.stream));
    assert_succeeds(f.ctx, next_batch(&f, 2) && next_batch(&f, 2));
    if (own > 0) {
        assert_points(&f.batch, 6, 5);
        assert_int_equal(f.batch.origin[0], f.ctx->rank / 2 * 3 + 2);
    }
    assert_succeeds(f.ctx, next_batch(&f, 2));
    assert_int_equal(f.batch.layout.total, 0);
    fixture_end(&f);
    mercer_table_destroy(table);
}

static void schemas_tell_their_difference(void **state) {
    struct fixture f;
    struct pool pool = {.ctx = *state};
    fixture_start(&f, *state);
    train(&f, "krr", "standardize", "a,b,y\n1,2,3\n2,4,5\n");
    struct schema first = f.schema;
    f.schema = (struct schema){0};
    train(&f, "krr", "standardize target=1", "t,a,b\n0,2,4\n0,1,2\n");
    assert_null(schema_difference(&pool, &first, &f.schema));
    train(&f, "krr", "standardize", "a,b,y\n1,2,3\n2,5,5\n");
    assert_non_null(strstr(schema_difference(&pool, &first, &f.schema), "standardize 'b'"));
    train(&f, "krr", "standardize", "b,a,y\n1,2,3\n2,4,5\n");
    assert_non_null(strstr(schema_difference(&pool, &first, &f.schema), "feature 1"));
    schema_release(&first);
    pool_release(&pool);
    fixture_end(&f);
}

/* A damaged description is refused, or else is safe to read test rows with. */
static void damaged_schemas_do_no_harm(void **state) {
    static const char *const text = ",x,k,w,t,y\nr,1,a,1,2,p\ns,2,b,1,3,q\n";
    static const char replacements[] = "0123456789-\"xn[";
    struct fixture f;
    fixture_start(&f, *state);
    train(&f, "svc", "standardize one-hot=k weights=w id=t missing=mean", text);
    assert_succeeds(f.ctx, open_test(&f, "", text));
    json_t *sound = schema_to_json(&f.schema);
    int64_t refused = 0;
    for (int64_t trial = 0; trial < 1500; trial++) {
        char *damaged = json_dumps(sound, JSON_COMPACT);
        damaged[random_bits(1, trial) % strlen(damaged)] =
            replacements[random_bits(2, trial) % strlen(replacements)];
        json_t *json = json_loads(damaged, 0, NULL);
        struct stream_request request = {.path = "test.csv"};
        fixture_unload(&f);
        if (!schema_from_json(f.ctx, json, &f.schema)) {
            assert_int_equal(f.ctx->status, INPUT);
            refused += json != NULL;
        } else if (stream_open(f.opts, &f.schema, &request, &f.stream) && next_batch(&f, 9)) {
            assert_int_equal(f.batch.points.width, f.schema.feature_count);
        }
        clear_error(f.ctx);
        json_decref(json);
        free(damaged);
    }
    assert_true(refused > 100);
    json_decref(sound);
    fixture_end(&f);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(headers_match_by_name),
        cmocka_unit_test(other_files_match_by_position),
        cmocka_unit_test(test_rows_are_preprocessed_as_in_training),
        cmocka_unit_test(target_files_pair_with_test_rows),
        cmocka_unit_test(unseen_libsvm_indices_lie_beyond_the_width),
        cmocka_unit_test(precomputed_test_rows_follow_the_matrix),
        cmocka_unit_test(each_rank_streams_its_own_table),
        cmocka_unit_test(schemas_tell_their_difference),
        cmocka_unit_test(damaged_schemas_do_no_harm),
    };
    return RUN_WITH_CONTEXT(tests);
}
