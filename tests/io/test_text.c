/* Text tables and LIBSVM files as people save them: the right cells, or the reason why not. */
#include "support/io_files.h"
#include "support/support.h"

#include <stdio.h>
#include <string.h>

struct example {
    const char *text;
    const char *expected; /* as render_source() has it, or words of the error */
    const char *uses;
    const char *said; /* words of a note or warning; NULL if there must be none */
    struct source_settings settings;
    const char *name;
};

#define XY "x|y: 1.5|2; 3|-4.25;"
#define BARE ": 1.5|2; 3|-4.25;"
#define READS(content, ...)                                                                        \
    { .text = (content), .expected = __VA_ARGS__ }

static char heard[4096];

static void listen_to(void *user, mercer_log_kind kind, const char *line) {
    (void)user;
    (void)kind;
    snprintf(heard + strlen(heard), sizeof heard - strlen(heard), "%s\n", line);
}

static void check(context *ctx, const struct example *examples, int64_t count, bool valid) {
    mercer_context_set_log(ctx, listen_to, NULL);
    int wrong = 0;
    for (const struct example *e = examples; e < examples + count; e++) {
        heard[0] = '\0';
        const char *path = scratch_text(e->name ? e->name : "table.txt", e->text);
        const char *got = render_source(source_open(ctx, path, &e->settings), e->uses);
        bool right = !got && ctx->status == MERCER_ERROR_INPUT && strstr(ctx->message, e->expected);
        if (valid)
            right = got && strcmp(got, e->expected) == 0 &&
                    (e->said ? strstr(heard, e->said) != NULL : !heard[0]);
        if (!right)
            print_error("%s\ngave: %s\n%snot: %s\n\n", e->text, got ? got : ctx->message, heard,
                        e->expected);
        wrong += !right;
        clear_error(ctx);
    }
    assert_int_equal(wrong, 0);
}

static void finds_the_delimiter(void **state) {
    static const struct example examples[] = {
        READS("x,y\n1.5,2\n3,-4.25\n", XY),
        READS("x;y\r\n1.5;2\r\n3;-4.25", XY),
        READS("x\ty\r1.5\t2\r3\t-4.25\r", XY),
        READS("x|y\n1.5|2\n3|-4.25\n\x1A", XY),
        READS("  x    y\n 1.5   2 \n  3 \t-4.25\n\n", XY),
        READS("\t1.5\t2\n\t3\t-4.25\n", BARE),
        READS("1.5\t\t2\n3\t-4.25\n", BARE),
        READS(" x , y \n1.5, 2\n3, -4.25\n", XY),
        READS("\"x\",\"y\"\n\"1.5\", \" 2\"\n\"3\",\"-4.25\"\n", XY),
        READS("sep=;\nx;y\n1.5;2\n3;-4.25\n", XY),
        READS("x,y,\n1.5,2,\n3,-4.25,\n,,\n", XY),
        READS("x,y\n1.5,2,\n3,-4.25,\n", XY),
        READS("1.5,2,\n3,-4.25,\n", BARE, .said = "empty cells after column 2"),
        READS("x:y\n1.5:2\n3:-4.25\n", XY, .settings = {.delimiter = ":"}),
        READS("a\tb\tc\n1\t\t3\n\t5\t6\n", "a|b|c: 1|nan|3; nan|5|6;"),
        READS("name,y\nLine 12,5\nLine 13,6\n", "name|y: <Line 12>|5; <Line 13>|6;", "t"),
        READS("Line 12\t5\nLine 13\t6\n", ": <Line 12>|5; <Line 13>|6;", "t"),
        READS("x,tags\n1,a;b\n2,c;d\n", "x|tags: 1|<a;b>; 2|<c;d>;", "nt"),
        READS("2.5, Line 12\nNA, Line 7\n", ": 2.5|<Line 12>; nan|<Line 7>;", "nt"),
        READS("body mass\n1.5\n2\n", "body mass: 1.5; 2;")};
    check(*state, examples, COUNT_OF(examples), true);
}

static void reads_numbers_as_written(void **state) {
    static const struct example examples[] = {
        READS("x;y\n1,5;2\n3;-4,25\n", XY),
        READS("1,5;2\n3;-4,25\n", BARE),
        READS("x y\n1,5 2\n3 -4,25\n", XY),
        READS("1,5 2,0\n3,0 -4,25\n", BARE),
        READS("\"a, b\" \"y\"\n\"c d\" 4,5\n", "a, b|y: <c d>|4.5;", "t"),
        READS("My results so far\n\nid y\na1 4,5\na2 1,5\n", "id|y: <a1>|4.5; <a2>|1.5;", "t",
              "as a title"),
        READS("x,y\n\"1,5\",2\n3,\"-4,25\"\n", XY),
        READS("x y\n0.15D+01 +2.\n3E0 \xE2\x88\x92"
              "4.25\n",
              XY),
        READS("x;y\n1,234;0,5\n", "x|y: 1.234|0.5;"),
        READS("x;y\n1,234;5\n", "x|y: 1.234|5;", .settings = {.decimal = "comma"}),
        READS("x;y\n1.234;5\n", "x|y: 1.234|5;", .settings = {.decimal = "."}),
        READS("x,y\n1.234,5\n", "x|y: 1.234|5;"),
        READS("x\n1,5\n2\n", "x: 1.5; 2;", .settings = {.decimal = ","}),
        READS("1,5\n2,7\n", ": 1|5; 2|7;", .settings = {.delimiter = ","}),
        READS("x,y\n1,5\n2,7\n", "x|y: 1|5; 2|7;"),
        READS("a,b,c\nNA,,1\nNaN,?,.\n#N/A,2,None\n", "a|b|c: nan|nan|1; nan|nan|nan; nan|2|nan;"),
        READS("y\n1\n\"\"\n2\n", "y: 1; nan; 2;")};
    check(*state, examples, COUNT_OF(examples), true);
}

static void finds_the_header(void **state) {
    static const struct example examples[] = {
        READS("5.1,3.5,setosa\n4.9,3,virginica\n", ": 5.1|3.5|<setosa>; 4.9|3|<virginica>;", "nnt"),
        READS("a,1.5\nb,2\n", ": <a>|1.5; <b>|2;", "t"),
        READS("NA,2.5\n3,4\n", ": nan|2.5; 3|4;"),
        READS(",2.5\n3,4\n", ": nan|2.5; 3|4;"),
        READS("height,male\n1.5,male\n", "height|male: 1.5|<male>;", "nt"),
        READS("Na,K\n1,2\n", "Na|K: 1|2;"),
        READS("400nm,410nm\n1.5,2\n", "400nm|410nm: 1.5|2;"),
        READS("0,1,y\n1.5,2,3\n", "0|1|y: 1.5|2|3;"),
        READS("0,1\n1.5,2.5\n0.5,0.5\n3.0,4.0\n", "0|1: 1.5|2.5; 0.5|0.5; 3|4;"),
        READS("0,1,2\n1.5,2.5,a\n", "0|1|2: 1.5|2.5|<a>;", "nnt"),
        READS("0,1,2\n1,0,1.5\n2,1.5,0\n", ": 0|1|2; 1|0|1.5; 2|1.5|0;"),
        READS("0,1,2\n2,0,1\n1,1,0\n", ": 0|1|2; 2|0|1; 1|1|0;"),
        READS("0\n0.5\n0.7\n", ": 0; 0.5; 0.7;"),
        READS("2024-01-01\n2024-01-02\n", ": 19723; 19724;"),
        READS(",Unnamed: 0,x\n0,5,1.5\n", "|Unnamed: 0|x (indexed): 0|5|1.5;"),
        READS("...1,x\n1,1.5\n2,3\n", "...1|x (indexed): 1|1.5; 2|3;"),
        READS("...1,x\n7,1.5\n2,3\n", "...1|x: 7|1.5; 2|3;"),
        READS("40,45,50\n.5,1.5,2.5\n", ": 40|45|50; 0.5|1.5|2.5;", .settings = {.header = "no"}),
        READS("0,1\n1.5,2.5\n", "0|1: 1.5|2.5;", .settings = {.header = "yes"}),
        READS("x,y\n1,2\n", ": <x>|<y>; <1>|<2>;", "tt", .settings = {.header = "no"}),
        READS("x,y\n", "x|y:"),
        READS("kind\na\nb\na\n", "kind: <a>; <b>; <a>;", "t"),
        READS("a\nb\na\n", ": <a>; <b>; <a>;", "t"),
        READS(",x\n0,1.5\n1,2\n", "|x (indexed): 0|1.5; 1|2;"),
        READS(",0,1\n0,1.5,2\n1,3,4\n", "|0|1 (indexed): 0|1.5|2; 1|3|4;"),
        READS("\"\",\"x\"\n\"7\",1.5\n\"3\",2\n", "|x (indexed): <7>|1.5; <3>|2;", "t"),
        READS("\"x\" \"y\"\n\"7\" 1.5 2\n\"3\" 3 4\n", "|x|y (indexed): 7|1.5|2; 3|3|4;"),
        READS("x\ty\n1\t1.5\t2\n2\t3\t4\n", "|x|y (indexed): 1|1.5|2; 2|3|4;"),
        READS("x y\n7 1.5 2\n3 3 4\n", "|x|y (indexed): 7|1.5|2; 3|3|4;",
              .settings = {.header = "yes"})};
    check(*state, examples, COUNT_OF(examples), true);
}

static void skips_what_is_not_data_and_says_so(void **state) {
    static const struct example examples[] = {
        READS("# x y\n1.5 2\n3 -4.25\n", XY),
        READS("# by \"me\n#x,y\n#---\n1.5,2\n# the end\n3,-4.25\n", XY),
        READS("#IID site\na x\nb -9\n", "IID|site: <a>|<x>; <b>|<>;", "tt", "-9 as a missing"),
        READS("# x, y\n1.5 2\n3 -4.25\n", XY),
        READS("% x y\n1.5 2\n3 -4.25\n", XY),
        READS("# Source: here, there\n1.5,2\n3,-4.25\n", BARE),
        READS("# a,b\nx,y\n1.5,2\n\n  \n3,-4.25\n", XY),
        READS("Results of 2024\n\nx,y\n1.5,2\n3,-4.25\n", XY, .said = "1 line above the table"),
        READS("Results,\n,\nx,y\n1.5,2\n3,-4.25\n", XY, .said = "1 line above the table"),
        READS("Some results\n\nx y\n1.5 2\n3 -4.25\n", XY, .said = "1 line above the table"),
        READS("Results\n\na,1\nb,2\n", ": <a>|1; <b>|2;", "t", "as a title"),
        READS("Results\n1.5,2\n3,-4.25\n", BARE, .said = "1 line above the table"),
        READS("x,y\n1.5,2\n,\n3,-4.25\n", XY, .said = "skipped line 3"),
        READS("x,y\n1.5,2\n,\n\n3,-4.25\n,\n", "x|y: 1.5|2; nan|nan; 3|-4.25;",
              .settings = {.test_rows = true}),
        READS("x\n\n1\n\n\n\n\n2\n\n", "x: nan; 1; nan; nan; nan; nan; 2;",
              .settings = {.test_rows = true}),
        READS("# by: me\n\n1\n2\n", ": 1; 2;", .settings = {.test_rows = true}),
        READS("id,y\n# 1,2\nb,3\n# c,4\n", "id|y: <# 1>|2; <b>|3;", "t", "skipped line 4"),
        READS("x,y\n1.5,2\n#9,9\n3,-4.25\n", XY, .said = "skipped line 3"),
        READS("id,y\n#1,2\nb,3\nc,4\n", "id|y: <#1>|2; <b>|3; <c>|4;", "t"),
        READS("id,y\n#1,2\n#2,3\n", "id|y: <#1>|2; <#2>|3;", "t"),
        READS("id,y\na,1\n%,2\nb,4\n", "id|y: <a>|1; <%>|2; <b>|4;", "t"),
        READS("c,y\na,1\nb,3\naverage,2\naverage,2\n",
              "c|y: <a>|1; <b>|3; <average>|2; <average>|2;", "t"),
        READS("x,y\n1,3\n1,3\n2,6\n4,12\n8,24\n16,48\n", "x|y: 1|3; 1|3; 2|6; 4|12; 8|24; 16|48;"),
        READS("id,y\nBP,2\nEni,4\nTotal,5\n", "id|y: <BP>|2; <Eni>|4; <Total>|5;", "t")};
    check(*state, examples, COUNT_OF(examples), true);
}

static void keeps_text(void **state) {
    static const struct example examples[] = {
        READS("\xEF\xBB\xBFx,y\n1.5,2\n3,-4.25\n", XY),
        READS("caf\xE9,y\n\x80 5,1\n", "caf\xC3\xA9|y: <\xE2\x82\xAC 5>|1;", "t",
              .settings = {.encoding = "cp1252"}),
        READS("id,y\n\"a,\"\"b\"\"\nc\",1\n007,2\n5\" nail,3\n",
              "id|y: <a,\"b\"\nc>|1; <007>|2; <5\" nail>|3;", "t"),
        READS("when,y\n2024-01-31 12:00,1\n2024-02-01 13:00,2\n", "when|y: |1; |2;", "-")};
    check(*state, examples, COUNT_OF(examples), true);
}

static void refuses_what_is_wrong_or_ambiguous(void **state) {
    static const struct example examples[] = {
        READS("", "is empty"),
        READS("# nothing\n\n", "only blank lines or comments"),
        READS("x,y\n1,2\n\n3\n4,5\n", "line 4: the row has 1 cell where"),
        READS("x,y\n1,2\n3,4,5\n4,5\n", "line 3: the row has 3 cells"),
        READS("1.5,2\n3,4,5\n6,7,8\n", "line 1: '1.5,2' has 2 cells"),
        READS("2\n1.5 2\n3 4\n", "line 1: '2' has 1"),
        READS("x,y,z\n1.5,2\n3,4\n", "line 1: 'x,y,z' has 3 cells"),
        READS("x,y\n5,234.5,2\n7,100.5,3\n", "--header yes"),
        READS("x,y\n\"a\nb\",1\nc,d\n", "line 4, column 2 (y): 'd'", "t"),
        READS("x,kind\n1,a\n", "--drop kind, --id kind or --one-hot kind"),
        READS("day,y\n31/01/2024,1\n", "'31/01/2024' is a date"),
        READS("x,y\n1,inf\n", "line 2, column 2 (y): 'inf' is infinite"),
        READS("x,y\n1,1e999\n", "too large"),
        READS("x,y\n1,0x10\n", "'0x10' is not a number"),
        READS("x,y\n1,2\n\"3,4\n5,6\n", "line 3: a quote opens"),
        READS("1,5\n2,7\n", "line 1: '1,5' may be two columns"),
        READS("x\n1,5\n2,7\n", "--decimal comma", .name = "table.csv"),
        READS("Line 12,5\nLine 13,6\n", "--delimiter , or --delimiter space", "t"),
        READS("1,5\n2,7\n", "--decimal comma", .name = "table.csv"),
        READS("x;y\n1,234;5\n", "'1,234' may have a decimal comma or a thousands"),
        READS("x;y\n1.234;5\n", "--decimal point"),
        READS("x;y\n1.234;0,5\n", "'1.234' has a point"),
        READS("x,y\n\"1,234\",0.5\n", "'1,234' has a comma"),
        READS("x;y\n1.234,5;2\n", "without thousands separators"),
        READS("1.5x,2\n3,4\n", "line 1, column 1: '1.5x'"),
        READS("5.1x,setosa\n4.9,setosa\n", "line 1, column 1: '5.1x'", "nt"),
        READS("x,2019,2020\n1,2,3\n4,5,6\n", "--header yes"),
        READS(",7,9\na,1,2\nb,3,4\n", "--header yes", "t"),
        READS("0,1\n0.1,0.995\n0.2,0.98\n", "'0,1' may be the columns' names"),
        READS("0\n2.5\n-1.5\n", "--header yes or --header no"),
        READS("40,45,50\n.5,1.5,2.5\n", "--header yes or --header no"),
        READS("2019,2020,2021,2022\n5,3000,7,1\n4000,1,8,3000\n", "--header yes or --header no"),
        READS("id,y\na,2\n#b,3\nc,4\n", "line 3: '#b,3' may be a row or a comment", "t"),
        READS("id,y\na,2\nb,4\nTotal:,6\nc,1\n", "line 4: the row holds the totals", "t"),
        READS("id,y\na,2\nb,4\nMittelwert,3\n", "line 4: the row holds the totals", "t"),
        READS("0,1,2\n1,0,0\n0,2,1\n1,1,2\n0,0,0\n2,1,0\n1,2,2\n0,1,1\n2,0,2\n", "--header yes"),
        READS("x,y\n1,2\n2,1\n3,5\n4,1\n5,2\n,11\n", "line 7: the row holds the totals"),
        READS("id,y\nTOTAL,6\na,2\nb,4\n", "line 2: the row holds the totals", "t"),
        READS("id,x,y\na,2,1\nb,4,NA\nMean,3,1\n", "line 4: the row holds the totals", "t"),
        READS("x,y\n1,2\n2,1\n3,5\n4,1\n5,2\n15,11\n", "line 7: the row holds the totals"),
        READS("PK\x03\x04...", ".xlsx")};
    check(*state, examples, COUNT_OF(examples), false);
}

static void reads_libsvm(void **state) {
    static const struct example valid[] = {
        READS("+1 1:0.5 7:-2 \n-1\n\n# note\n2.5\t0:1e3 # why\r\n",
              ": 1|1=0.5|7=-2; -1; 2.5|0=1000;"),
        READS("-1\n+1 qid:3 2147483647:1\n", ": <-1>; <+1>|2147483647=1;", "t"),
        READS("cat 1:1 2:2\n", ": <cat>|1=1|2=2;", "t"),
        READS("1:1 2:2\n", ": nan|1=1|2=2;"),
        READS("1\n2\n", ": 1; 2;", .settings = {.format = "libsvm"}),
        READS("1.5 12:30\n", ": 1.5|<12:30>;", "nt", .settings = {.format = "text"})};
    static const struct example invalid[] = {
        READS("1 1:1\n1 3:1 2:1\n", "line 2: '2:1' repeats an index or is out of order"),
        READS("1 1:1 1:2\n", "must ascend"),
        READS("1 1:1\n1 2:\n", "line 2: '2:' is not index:value"),
        READS("1 1:1\n1 2:nan\n", "'2:nan'"),
        READS("1 1:1\n1 -2:1\n", "'-2:1'"),
        READS("1 99999999999999999999999:1\n", "above the limit"),
        READS("1,2 1:1 2:1\n", "several labels"),
        READS("cat 1:1 2:2\n", "'cat' is not a finite number")};
    check(*state, valid, COUNT_OF(valid), true);
    check(*state, invalid, COUNT_OF(invalid), false);
}

static void refuses_a_bad_delimiter_or_path(void **state) {
    context *ctx = *state;
    const char *path = scratch_text("table.csv", "x,y\n1,2\n");
    static const char *const wrong[] = {"", ",,", "7", "\"", "."};
    for (int64_t i = 0; i < COUNT_OF(wrong); i++)
        assert_fails(ctx, source_open(ctx, path, &(struct source_settings){.delimiter = wrong[i]}),
                     MERCER_ERROR_USAGE, "--delimiter");
    assert_fails(ctx, source_open(ctx, scratch_file("absent"), NULL), MERCER_ERROR_INPUT, "absent");
    assert_fails(ctx, source_open(ctx, scratch_file(""), NULL), MERCER_ERROR_INPUT, "directory");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(finds_the_delimiter), cmocka_unit_test(reads_numbers_as_written),
        cmocka_unit_test(finds_the_header),    cmocka_unit_test(skips_what_is_not_data_and_says_so),
        cmocka_unit_test(keeps_text),          cmocka_unit_test(refuses_what_is_wrong_or_ambiguous),
        cmocka_unit_test(reads_libsvm),        cmocka_unit_test(refuses_a_bad_delimiter_or_path)};
    return RUN_WITH_CONTEXT(tests);
}
