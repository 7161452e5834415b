/* The tables of people that PLINK and GCTA read: .fam, .psam, phenotypes and covariates. */
#ifndef MERCER_IO_TEXT_PLINK_H
#define MERCER_IO_TEXT_PLINK_H

#include "io/source.h"
#include "io/text/cell.h"

/* Tells the layout by the source's header or, where it has none, by its file's name. */
struct plink_layout plink_layout_of(const struct source *source);

struct plink_codes {
    bool told;
    unsigned char *seen; /* per column, a bit for each of 0, 1, 2 and any other value; or NULL */
};

bool plink_start(struct pool *pool, const struct source *source,
                 const struct source_settings *settings, struct plink_codes *codes);

/* Empties the record's cells that hold -9, the missing value of a trait or covariate. */
void plink_blank_codes(struct plink_codes *codes, const struct source *source,
                       const enum cell_use *uses, const struct record *record);

/* After the last row. PLINK reads a trait of only 0, 1 and 2 as missing, control and case, and GCTA
 * does not, so that is refused unless --missing-code is given. */
bool plink_check_status(const struct plink_codes *codes, const struct source *source);

#endif
