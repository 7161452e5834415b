#include "io/output_name.h"

#include "core/text/text.h"

#include <stdio.h>
#include <string.h>

/* Any other extension, such as .txt or .dat, promises nothing. */
static const char formats[] =
    ".csv .tsv .npy .h5 .hdf5 .json .svg .gz .bz2 .xz .zst .zip .tar .tgz .7z .xlsx .xls .ods "
    ".parquet .feather .arrow .npz .mat .rds .rdata .dta .sav .pkl .pickle .joblib .onnx .pt .arff "
    ".mtx .xml .html .yaml .yml .toml .jsonl .sqlite .nc .nc4 .tif .tiff .asc .grd .shp .gpkg "
    ".geojson .kml .vtk .xyz .extxyz .bin .bed .pdf .png .jpg .jpeg .gif .webp .eps .ps .svgz";

static bool ends_in_one_of(const char *path, const char *extensions) {
    while (*extensions) {
        int length = (int)strcspn(extensions, " ");
        char extension[16];
        snprintf(extension, sizeof extension, "%.*s", length, extensions);
        if (has_suffix(path, extension))
            return true;
        extensions += length;
        extensions += strspn(extensions, " ");
    }
    return false;
}

static bool promises_another(const char *path, const char *written) {
    return ends_in_one_of(path, formats) && !ends_in_one_of(path, written);
}

static bool check_table(context *ctx, const char *option, const char *path) {
    bool zipped = has_suffix(path, ".gz");
    int length = (int)strlen(path);
    if (zipped)
        length -= (int)strlen(".gz");
    char name[FILENAME_MAX];
    snprintf(name, sizeof name, "%.*s", length, path);
    const char *written = zipped ? ".csv .tsv" : ".csv .tsv .npy";
    return !promises_another(name, written) ||
           fail(ctx, MERCER_ERROR_USAGE,
                "--%s %s names a format that is not written; end the name in .csv, .tsv, .csv.gz, "
                ".tsv.gz or .npy",
                option, path);
}

bool output_name_check(context *ctx, const char *option, const char *path) {
    static const struct {
        const char *option, *extensions, *advice;
    } others[] = {{"model", ".h5 .hdf5", ".h5"},
                  {"report", ".json", ".json"},
                  {"plot", ".svg", ".svg"},
                  {"sbatch", "", ".sh"}};
    for (int64_t i = 0; i < COUNT_OF(others); i++)
        if (strcmp(option, others[i].option) == 0)
            return !promises_another(path, others[i].extensions) ||
                   fail(ctx, MERCER_ERROR_USAGE,
                        "--%s %s names a format that is not written; end the name in %s", option,
                        path, others[i].advice);
    return check_table(ctx, option, path);
}
