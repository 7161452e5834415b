/* .npy files, HDF5 datasets and tables in memory as sources, and precomputed matrices. */
#include "core/random.h"
#include "io/array/hdf5_util.h"
#include "io/matrix_file.h"
#include "support/io_files.h"
#include "support/support.h"

#include <math.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { N = 700, PICKED = 90 };

#define TYPED(type, shape) "{'descr': '" type "', 'fortran_order': False, 'shape': " shape "}"

static const char *read_path(context *ctx, const char *path, const char *uses) {
    return render_source(source_open(ctx, path, NULL), uses);
}

static const char *write_npy(const char *header, const void *bytes, size_t count) {
    const char *path = scratch_file("array.npy");
    FILE *file = fopen(path, "wb");
    fprintf(file, "\x93NUMPY%c%c%c%c%s", 1, 0, (int)strlen(header), 0, header);
    fwrite(bytes, 1, count, file);
    fclose(file);
    return path;
}

static void reads_every_width_and_byte_order(void **state) {
    context *ctx = *state;
    assert_string_equal(
        read_path(ctx, write_npy(TYPED(">f2", "(4,)"), "\x3E\x00\xC0\x00\x00\x01\x7E\x00", 8),
                  NULL),
        ": 1.5; -2; 5.9604644775390625e-08; nan;");
    assert_string_equal(
        read_path(ctx, write_npy(TYPED(">i2", "(1, 2)"), "\xFF\xFE\x01\x00", 4), "t"),
        ": <-2>|256;");
    assert_string_equal(read_path(ctx, write_npy(TYPED("<u2", "()"), "\xFF\xFE", 2), NULL),
                        ": 65279;");
    assert_string_equal(read_path(ctx, write_npy(TYPED("|b1", "(2,)"), "\x01\x00", 2), NULL),
                        ": 1; 0;");
    assert_string_equal(read_path(ctx, write_npy(TYPED("<f8", "(0, 3)"), "", 0), NULL), ":");
}

static void refuses_a_bad_npy_file(void **state) {
    static const struct {
        const char *header, *words;
    } cases[] = {{TYPED("<f8", "(2,)"), "truncated"},
                 {TYPED("<f4", "(1,)"), "longer than one array"},
                 {TYPED("<f8", "(4294967296, 4294967296)"), "truncated"},
                 {TYPED("<f8", "(99999999999999999999999,)"), "truncated"},
                 {TYPED("<f8", "(-1,)"), "damaged"},
                 {TYPED("|O", "(1,)"), "'|O'"},
                 {"{'descr': '<f8', 'shape': (1,)}", "damaged"},
                 {TYPED("<i8", "(1,)"), "2^53"}};
    context *ctx = *state;
    for (int64_t i = 0; i < COUNT_OF(cases); i++)
        assert_fails(ctx, read_path(ctx, write_npy(cases[i].header, "12345678", 8), "t"),
                     MERCER_ERROR_INPUT, cases[i].words);
    assert_fails(ctx,
                 read_path(ctx, scratch_text("a.npy", "\x93NUMPY\x02\x01\xFF\xFF\xFF\x7F{"), ""),
                 MERCER_ERROR_INPUT, "header claims");
    assert_fails(ctx, read_path(ctx, scratch_text("a.npy", "1,2\n"), ""), MERCER_ERROR_INPUT,
                 "does not start as an .npy");
}

static const char *read_public(context *ctx, const char *name) {
    char path[128];
    snprintf(path, sizeof path, "formats/npy/%s.npy", name);
    return read_path(ctx, public_file(path), NULL);
}

static void reads_the_public_npy_files(void **state) {
    context *ctx = *state;
    char name[64], types[] = "float32 float64 int8 int16 int32 int64 uint8 uint16 uint32 uint64";
    for (char *type = strtok(types, " "); type; type = strtok(NULL, " ")) {
        snprintf(name, sizeof name, "npyio/data_%s_2x3_corder", type);
        assert_string_equal(read_public(ctx, name), ": 0|1|2; 3|4|5;");
        snprintf(name, sizeof name, "npyio/data_%s_2x3_forder", type);
        assert_string_equal(read_public(ctx, name), ": 0|2|4; 1|3|5;");
    }
    for (int i = 0; i < 6; i++) {
        snprintf(name, sizeof name, "generated/v%d_%s", 1 + i / 2, i % 2 ? "be_fortran" : "le_c");
        assert_string_equal(read_public(ctx, name), ": 0|1|2; 3|4|5; 6|7|8; 9|10|11;");
    }
    assert_string_equal(read_public(ctx, "numpy/win64python2"), ": 1; 1;");
    assert_string_equal(read_public(ctx, "npyio/data_float64_scalar_corder"), ": 42;");
    static const char *const refused[][2] = {
        {"npyio/nans_inf", "row 2, column 1: the value is infinite"},
        {"npyz/structured", "structured array"},
        {"ndarray-npy/example_c64_little_endian_standard", "complex"},
        {"ndarray-npy/example_f64_big_endian_fortran", "3 dimensions"}};
    for (int64_t i = 0; i < COUNT_OF(refused); i++)
        assert_fails(ctx, read_public(ctx, refused[i][0]), MERCER_ERROR_INPUT, refused[i][1]);
}

/* Exact in float32, and different for every entry. */
static double entry(int64_t i, int64_t j) {
    return (double)(i * N + j);
}

static const double *all_entries(void) {
    static double values[N * N];
    for (int64_t k = 0; k < N * N; k++)
        values[k] = entry(k / N, k % N);
    return values;
}

static void add_dataset(hid_t file, const char *name, hid_t type, int dimensions,
                        const hsize_t *shape, bool compressed, const double *values) {
    hid_t space = H5Screate_simple(dimensions, shape, NULL), how = H5Pcreate(H5P_DATASET_CREATE);
    if (compressed) {
        H5Pset_chunk(how, dimensions, (hsize_t[]){shape[0] / 3 + 1, 3});
        H5Pset_deflate(how, 1);
    }
    hid_t dataset = H5Dcreate2(file, name, type, space, H5P_DEFAULT, how, H5P_DEFAULT);
    assert_true(!values ||
                H5Dwrite(dataset, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, values) >= 0);
    hdf5_close(dataset);
    hdf5_close(how);
    hdf5_close(space);
}

/* With a block in front, as MATLAB writes. */
static hid_t create_hdf5(const char *name) {
    hid_t how = H5Pcreate(H5P_FILE_CREATE);
    H5Pset_userblock(how, 512);
    hid_t file = H5Fcreate(scratch_file(name), H5F_ACC_TRUNC, how, H5P_DEFAULT);
    hdf5_close(how);
    return file;
}

static herr_t count_errors(hid_t stack, void *count) {
    (void)stack;
    ++*(int *)count;
    return 0;
}

static void reads_hdf5_quietly(void **state) {
    context *ctx = *state;
    const hsize_t shape[] = {2, 3, 1};
    hid_t file = create_hdf5("one.h5");
    add_dataset(file, "x", H5T_IEEE_F32BE, 2, shape, false, all_entries());
    hdf5_close(file);
    file = create_hdf5("many.h5");
    add_dataset(file, "packed", H5T_STD_I16LE, 2, shape, true, all_entries());
    add_dataset(file, "vector", H5T_IEEE_F64LE, 1, shape, true, all_entries());
    add_dataset(file, "cube", H5T_IEEE_F64LE, 3, shape, false, all_entries());
    add_dataset(file, "unwritten", H5T_IEEE_F64LE, 2, shape, false, NULL);
    add_dataset(file, "words", H5T_C_S1, 1, shape, false, NULL);
    H5Lcreate_external(scratch_file("one.h5"), "/x", file, "linked", H5P_DEFAULT, H5P_DEFAULT);
    hdf5_close(file);

    int errors = 0;
    struct hdf5_handler outer = hdf5_silence();
    H5Eset_auto2(H5E_DEFAULT, count_errors, &errors);
    static const char *const tables[] = {"one.h5", "one.h5:/x", "many.h5:packed",
                                         "many.h5:/linked"};
    for (int64_t i = 0; i < COUNT_OF(tables); i++)
        assert_string_equal(read_path(ctx, scratch_file(tables[i]), NULL), ": 0|1|2; 3|4|5;");
    assert_string_equal(read_path(ctx, scratch_file("many.h5:/vector"), NULL), ": 0; 1;");
    assert_int_equal(truncate(scratch_file("one.h5"), 1000), 0);
    static const char *const refused[][2] = {{"many.h5", "several datasets (/cube, /packed"},
                                             {"many.h5:/z", "no dataset /z; it has /cube"},
                                             {"many.h5:/cube", "3 dimensions"},
                                             {"many.h5:/unwritten", "never written"},
                                             {"many.h5:/words", "holds text"},
                                             {"none.h5:/x", "No such file"},
                                             {"one.h5:/x", "truncated"}};
    for (int64_t i = 0; i < COUNT_OF(refused); i++)
        assert_fails(ctx, read_path(ctx, scratch_file(refused[i][0]), NULL), MERCER_ERROR_INPUT,
                     refused[i][1]);
    assert_int_equal(errors, 0);
    assert_int_equal(H5Fget_obj_count(H5F_OBJ_ALL, H5F_OBJ_ALL), 0);
    assert_true(hdf5_silence().print == count_errors);
    hdf5_restore(outer);
}

static const char *write_square_npy(bool fortran) {
    char header[128];
    snprintf(header, sizeof header, "{'descr': '=f8', 'fortran_order': %s, 'shape': (%d, %d)}",
             fortran ? "True" : "False", N, N);
    return write_npy(header, all_entries(), sizeof(double) * N * N);
}

static void seeks_to_a_slice(void **state) {
    context *ctx = *state;
    const enum cell_use uses[N] = {[5] = CELL_NUMBER};
    for (int fortran = 0; fortran < 2; fortran++) {
        struct source *source = source_open(ctx, write_square_npy(fortran), NULL);
        struct row_block block;
        assert_succeeds(ctx, source && source_seek(source, N - 2) &&
                                 source_read(source, uses, 10, &block));
        assert_true(source->access == ACCESS_SLICES && block.rows == 2 && block.lines[1] == N);
        assert_close(block.numbers[1], fortran ? entry(5, N - 1) : entry(N - 1, 5), 0);
        source_close(source);
    }
}

static void reads_a_table_in_memory(void **state) {
    context *ctx = *state;
    const double values[] = {1, 2, 3, 4, NAN, 6};
    mercer_table *table = NULL;
    assert_int_equal(mercer_table_create(ctx, -1, &table), MERCER_ERROR_USAGE);
    assert_int_equal(mercer_table_create(ctx, 2, &table), MERCER_OK);
    assert_int_equal(mercer_table_add(table, "x", 2, NULL, 3, 1), MERCER_ERROR_USAGE);
    assert_int_equal(mercer_table_add(table, "x", 0, values, 3, 1), MERCER_ERROR_USAGE);
    assert_int_equal(mercer_table_add(table, "x", 2, values, 3, 1), MERCER_OK);
    assert_int_equal(mercer_table_add(table, "y", 1, values + 5, -3, 0), MERCER_OK);
    assert_string_equal(render_source(source_from_table(table), "nnt"),
                        "x1|x2|y: 1|2|<6>; 4|nan|<3>;");
    mercer_table_destroy(table);
    assert_int_equal(mercer_table_create(ctx, 0, &table), MERCER_OK);
    assert_int_equal(mercer_table_add(table, "x", 2, NULL, 2, 1), MERCER_OK);
    assert_string_equal(render_source(source_from_table(table), NULL), "x1|x2:");
    mercer_table_destroy(table);
}

/* Ascending runs, with jumps, repeats and steps back between them. */
static void pick(uint64_t stream, int64_t *indices) {
    for (int64_t i = 0; i < PICKED; i++) {
        uint64_t bits = random_bits(stream, i);
        int64_t step = bits % 8 == 0 ? (int64_t)(bits >> 8) % N : bits % 8 != 1;
        indices[i] = ((i ? indices[i - 1] : 0) + step) % N;
    }
}

enum stored { STORED_PLAIN, STORED_TRANSPOSED, STORED_LOWER };

static bool tile_is_right(const struct matrix_file *file, enum stored stored, uint64_t trial) {
    int64_t rows[PICKED], columns[PICKED], count = trial % 2 ? PICKED : 3;
    double tile[(PICKED + 1) * PICKED];
    pick(2 * trial, rows);
    pick(2 * trial + 1, columns);
    bool right = (stored == STORED_LOWER && trial % 4 < 2
                      ? matrix_file_read_symmetric
                      : matrix_file_read)(file, PICKED, rows, count, columns, tile, PICKED + 1);
    for (int64_t k = 0; k < PICKED * count; k++) {
        int64_t i = rows[k % PICKED], j = columns[k / PICKED];
        bool mirrored = stored == STORED_TRANSPOSED || (stored == STORED_LOWER && j > i);
        right &=
            tile[k % PICKED + k / PICKED * (PICKED + 1)] == (mirrored ? entry(j, i) : entry(i, j));
    }
    return right;
}

static struct matrix_file *check_matrix(context *ctx, const char *path, enum stored stored) {
    struct matrix_file *file = matrix_file_open(ctx, path, NULL);
    assert_succeeds(ctx, file);
    assert_int_equal(matrix_file_size(file), N);
    int wrong = 0;
#pragma omp parallel for num_threads(2) reduction(+ : wrong)
    for (uint64_t trial = 0; trial < 12; trial++)
        wrong += !tile_is_right(file, stored, trial);
    assert_int_equal(wrong, 0);
    return file;
}

static void reads_tiles_of_arrays(void **state) {
    context *ctx = *state;
    hid_t hdf5 = create_hdf5("k.h5");
    add_dataset(hdf5, "plain", H5T_IEEE_F32BE, 2, (hsize_t[]){N, N}, false, all_entries());
    add_dataset(hdf5, "packed", H5T_IEEE_F64LE, 2, (hsize_t[]){N, N}, true, all_entries());
    hdf5_close(hdf5);
    matrix_file_close(check_matrix(ctx, scratch_file("k.h5:/plain"), STORED_PLAIN));
    matrix_file_close(check_matrix(ctx, scratch_file("k.h5:/packed"), STORED_PLAIN));
    matrix_file_close(check_matrix(ctx, write_square_npy(true), STORED_TRANSPOSED));
    struct matrix_file *file = check_matrix(ctx, write_square_npy(false), STORED_PLAIN);
    assert_close(matrix_file_roundoff(file), 0x1p-53, 0);

    assert_int_equal(truncate(scratch_file("array.npy"), 1000), 0);
    int64_t last = N - 1;
    double value = 0;
    assert_false(matrix_file_read(file, 1, &last, 1, &last, &value, 1));
    assert_true(isnan(value));
    matrix_file_close(file);
    assert_fails(ctx, matrix_file_open(ctx, write_npy(TYPED("|u1", "(1, 2)"), "ab", 2), NULL),
                 MERCER_ERROR_INPUT, "1 rows and 2 columns");
}

static void reads_a_relationship_matrix(void **state) {
    context *ctx = *state;
    const char *path = scratch_file("k.grm.bin");
    FILE *values = fopen(path, "wb"), *ids = fopen(scratch_file("k.grm.id"), "w");
    for (int i = 0; i < N; i++) {
        fprintf(ids, "family\tline %d\n", i);
        for (int j = 0; j <= i; j++)
            fwrite(&(float){(float)entry(i, j)}, sizeof(float), 1, values);
    }
    fclose(values);
    fclose(ids);
    struct matrix_file *file = check_matrix(ctx, path, STORED_LOWER);
    assert_string_equal(matrix_file_ids(file)[N - 1], "line 699");
    assert_close(matrix_file_roundoff(file), 0x1p-24, 0);
    matrix_file_close(file);
    assert_int_equal(truncate(path, 12), 0);
    assert_fails(ctx, matrix_file_open(ctx, path, NULL), MERCER_ERROR_INPUT, "700 individuals");
    assert_int_equal(truncate(path, 16), 0);
    assert_fails(ctx, matrix_file_open(ctx, path, NULL), MERCER_ERROR_INPUT, "truncated");
}

static void reads_a_matrix_from_text(void **state) {
    context *ctx = *state;
    static const struct {
        const char *text, *name, *id;
    } forms[] = {{"1.5 2\n3 4\n", "", ""},
                 {"a;b\n1,5;2\n3;4\n", "b", ""},
                 {"a,1.5,2\nb,3,4\n", "", "b"},
                 {",a,b\na,1.5,2\nb,3,4\n", "b", "b"},
                 {"a b\na 1.5 2\nb 3 4\n", "b", "b"},
                 {"id,a,b\n7,1.5,2\n9,3,4\n", "b", "9"},
                 {",7,9\n7,1.5,2\n9,3,4\n", "9", "9"}};
    for (int64_t i = 0; i < COUNT_OF(forms); i++) {
        struct matrix_file *file = matrix_file_open(ctx, scratch_text("k", forms[i].text), NULL);
        const int64_t both[] = {0, 1};
        double k[4];
        assert_succeeds(ctx, file && matrix_file_read(file, 2, both, 2, both, k, 2));
        assert_true(matrix_file_size(file) == 2 && k[0] == 1.5 && k[1] == 3 && k[2] == 2 &&
                    k[3] == 4);
        assert_string_equal(matrix_file_names(file) ? matrix_file_names(file)[1] : "",
                            forms[i].name);
        assert_string_equal(matrix_file_ids(file) ? matrix_file_ids(file)[1] : "", forms[i].id);
        matrix_file_close(file);
    }
    static const char *const refused[][2] = {{"1 2 3\n4 5 6\n", "2 rows and 3 columns"},
                                             {"7 9\n1 2\n3 4\n", "--header yes"},
                                             {"a,b\n", "0 rows"},
                                             {"1 2\nNA 4\n", "line 2, column 1"},
                                             {"1 NaN\n3 4\n", "line 1, column 2"},
                                             {"1 1:1 2:1\n", "LIBSVM"}};
    for (int64_t i = 0; i < COUNT_OF(refused); i++)
        assert_fails(ctx, matrix_file_open(ctx, scratch_text("k", refused[i][0]), NULL),
                     MERCER_ERROR_INPUT, refused[i][1]);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(reads_every_width_and_byte_order),
                                       cmocka_unit_test(refuses_a_bad_npy_file),
                                       cmocka_unit_test(reads_the_public_npy_files),
                                       cmocka_unit_test(reads_hdf5_quietly),
                                       cmocka_unit_test(seeks_to_a_slice),
                                       cmocka_unit_test(reads_a_table_in_memory),
                                       cmocka_unit_test(reads_tiles_of_arrays),
                                       cmocka_unit_test(reads_a_relationship_matrix),
                                       cmocka_unit_test(reads_a_matrix_from_text)};
    return RUN_WITH_CONTEXT(tests);
}
