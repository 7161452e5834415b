/* The Matern correlation f of any smoothness nu, in t = 2 min(nu, 1) r^2, as piecewise polynomials.
 * The leading bits of t pick a piece, and the rest are its variable. */
#ifndef MERCER_KERNEL_SIMD_MATERN_TABLE_H
#define MERCER_KERNEL_SIMD_MATERN_TABLE_H

enum {
    MATERN_FIRST_OCTAVE = -60, /* below it, two terms of the series are exact */
    MATERN_OCTAVES = 80,       /* above them, f underflows */
    MATERN_PIECE_BITS = 4,
    MATERN_PIECES = 1 << MATERN_PIECE_BITS, /* to an octave */
    MATERN_TERMS = 8                        /* a cache line */
};

enum matern_part {
    MATERN_EXPONENT, /* -log f */
    MATERN_RATE,     /* d log f / dt */
    MATERN_BY_NU,    /* d log f / d log nu, at a fixed r */
    MATERN_PARTS
};

struct matern_table {
    /* Coefficients in a variable that runs from -1/2 to 1/2 across the piece. */
    _Alignas(64) double pieces[MATERN_PARTS][MATERN_OCTAVES * MATERN_PIECES][MATERN_TERMS];
    double nu;                  /* 0 before it is first filled */
    double log_ratio, digammas; /* for the series */
};

/* Takes a few milliseconds, unless the table is already for this nu. */
void matern_tabulate(double nu, struct matern_table *table);

#endif
