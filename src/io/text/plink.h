/* The tables of people that PLINK and GCTA read: .fam, .psam, phenotypes and covariates. */
#ifndef MERCER_IO_TEXT_PLINK_H
#define MERCER_IO_TEXT_PLINK_H

#include "io/source.h"

/* What these files write for a trait or covariate that was not recorded. */
enum { PLINK_MISSING = -9 };

/* Tells the layout by the source's header or, where it has none, by its file's name. */
struct plink_layout plink_layout_of(const struct source *source);

#endif
