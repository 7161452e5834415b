#include "io/text/plink.h"

#include "core/text/text.h"

#include <stdio.h>
#include <string.h>

static bool is_named(const struct source *source, int64_t column, const char *name) {
    if (column >= source->columns)
        return false;
    const char *found = source->names[column];
    return strcasecmp(found + (found[0] == '#'), name) == 0;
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
    return source->names ? layout_by_header(source) : layout_by_extension(source);
}
