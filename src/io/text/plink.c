#include "io/text/plink.h"

#include "core/text/text.h"
#include "io/reader.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

static bool is_named(const struct source *source, int64_t column, const char *name) {
    if (column >= source->columns)
        return false;
    const char *found = source->names[column];
    if (found[0] == '#')
        found++;
    return strcasecmp(found, name) == 0;
}

static bool has_extension(const struct source *source, const char *extension) {
    char zipped[16];
    snprintf(zipped, sizeof zipped, "%s.gz", extension);
    return has_suffix(source->name, extension) || has_suffix(source->name, zipped);
}

static struct plink_layout layout_by_header(const struct source *source) {
    struct plink_layout layout = {0};
    if (is_named(source, 0, "FID") && is_named(source, 1, "IID"))
        layout.ids = 2;
    else if (strcmp(source->names[0], "IID") == 0 || strcmp(source->names[0], "#IID") == 0)
        layout.ids = 1;
    else
        return layout;
    int64_t next = layout.ids;
    if (is_named(source, next, "SID"))
        next++;
    bool parents = is_named(source, next, "PAT") && is_named(source, next + 1, "MAT");
    if (parents)
        next += 2;
    /* In a file of covariates, sex is one of them. */
    if (is_named(source, next, "SEX") && (parents || has_extension(source, ".psam")))
        next++;
    layout.first_trait = next;
    return layout;
}

static struct plink_layout layout_by_extension(const struct source *source) {
    static const struct {
        const char *extension;
        int64_t first_trait;
    } kinds[] = {{".fam", 5},   {".psam", 5},   {".phen", 2}, {".pheno", 2},
                 {".covar", 2}, {".qcovar", 2}, {".cov", 2}};
    /* GEMMA's phenotypes and matrices of covariances take these names too, but have no ids. */
    if (source->columns < 3 || source->cells[0] == CELLS_FRACTIONS ||
        source->cells[1] == CELLS_FRACTIONS)
        return (struct plink_layout){0};
    for (int64_t i = 0; i < COUNT_OF(kinds); i++)
        if (has_extension(source, kinds[i].extension) && source->columns >= kinds[i].first_trait)
            return (struct plink_layout){.ids = 2, .first_trait = kinds[i].first_trait};
    return (struct plink_layout){0};
}

struct plink_layout plink_layout_of(const struct source *source) {
    if (source->names)
        return layout_by_header(source);
    return layout_by_extension(source);
}

bool plink_start(struct pool *pool, const struct source *source,
                 const struct source_settings *settings, struct plink_codes *codes) {
    bool traits = has_extension(source, ".fam") || has_extension(source, ".psam") ||
                  has_extension(source, ".phen") || has_extension(source, ".pheno");
    codes->told = settings->quiet;
    if (!traits || settings->codes_given)
        return true;
    codes->seen = NEW(pool, source->columns, unsigned char);
    return codes->seen != NULL;
}

enum { SEEN_0_1_2 = 7, SEEN_OTHER = 8 };

void plink_blank_codes(struct plink_codes *codes, const struct source *source,
                       const enum cell_use *uses, const struct record *record) {
    struct cell *cells = (struct cell *)record->cells;
    for (int64_t j = source->plink.first_trait; j < source->columns; j++) {
        if (uses[j] == CELL_SKIP || (!codes->seen && cells[j].text[0] != '-'))
            continue;
        double value = cell_value(cells[j]);
        if (value == -9) {
            cells[j].length = 0;
            if (!codes->told)
                note(source->ctx, "%s: read -9 as a missing value, as PLINK does", source->name);
            codes->told = true;
        } else if (codes->seen && !isnan(value) && !(uses[j] & CELL_OPTIONAL)) {
            if (value == 0 || value == 1 || value == 2)
                codes->seen[j] |= 1 << (int)value;
            else
                codes->seen[j] |= SEEN_OTHER;
        }
    }
}

bool plink_check_status(const struct plink_codes *codes, const struct source *source) {
    if (!codes->seen)
        return true;
    for (int64_t j = 0; j < source->columns; j++)
        if (codes->seen[j] == SEEN_0_1_2)
            return fail(source->ctx, MERCER_ERROR_INPUT,
                        "%s: %s holds only 0, 1 and 2, which PLINK reads as missing, control and "
                        "case; write NA for each 0, or give --missing-code none if 0 is a value",
                        source->name, show_column(source, j).text);
    return true;
}
