#include "io/text/foreign.h"

#include <ctype.h>

/* In any case. A space in the pattern stands for any blanks and line ends, and 9 for digits. */
static bool opens_with(const struct text_input *input, const char *pattern) {
    const char *at = input->at;
    for (; *pattern; pattern++) {
        if (*pattern == ' ') {
            while (at < input->end && isspace((unsigned char)*at))
                at++;
        } else if (*pattern == '9') {
            while (at < input->end && isdigit((unsigned char)*at))
                at++;
        } else if (at < input->end && tolower((unsigned char)*at) == *pattern) {
            at++;
        } else {
            return false;
        }
    }
    return true;
}

bool foreign_refuse(const struct text_input *input) {
    static const char json[] = "JSON; convert it to CSV, as with pandas' read_json and to_csv";
    static const char web_page[] = "a web page; download the data file itself";
    static const struct {
        const char *pattern, *what;
    } formats[] = {
        {"%%matrixmarket",
         "a Matrix Market file; convert it with scipy.io.mmread, and save the dense array as .npy"},
        {"ncols 9 nrows", "an ESRI ASCII grid; convert it with gdal_translate -of XYZ"},
        {" { \"", json},
        {" [ { \"", json},
        {" [ [", json},
        {" <?xml", "XML; convert it to CSV, as with pandas' read_xml and to_csv"},
        {" <!doctype html", web_page},
        {" <html", web_page},
        {"version https://git-lfs", "a Git LFS pointer; fetch the data with git lfs pull"}};
    for (int64_t i = 0; i < COUNT_OF(formats); i++)
        if (opens_with(input, formats[i].pattern))
            return fail(input->ctx, MERCER_ERROR_INPUT, "%s is %s", input->name, formats[i].what);
    return true;
}
