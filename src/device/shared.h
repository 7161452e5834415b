/* What the kernels and the code that launches them must agree on. Both compile it. */
#ifndef MERCER_DEVICE_SHARED_H
#define MERCER_DEVICE_SHARED_H

enum { BLOCK_THREADS = 256, COLUMN_GROUP = 8 };

/* Which entries of an array count. */
enum triangle {
    BOTH_TRIANGLES,
    LOWER_ONLY,      /* the upper triangle is left alone */
    LOWER_AND_ZEROS, /* it becomes zeros */
    LOWER_HALVED     /* it becomes zeros, and the diagonal is halved */
};

/* What a row or a column is reduced to. */
enum reduction { REDUCE_SUM, REDUCE_PRODUCTS, REDUCE_SQUARES, REDUCE_LARGEST };

/* What a term's derivative is by. The last three are of one or two coordinates. */
enum derivative_by {
    BY_AMPLITUDE,
    BY_SCALE,
    BY_OFFSET,
    BY_NU,
    BY_POWER,
    BY_SQUARE,
    BY_GAP,
    BY_TURN
};

enum { FUSED_THREADS = 128, FUSED_PARAMETERS = 256 };

/* A term's parameters, as a fused product lists them. Any weights of its coordinates follow. */
enum { TERM_SCALE, TERM_OFFSET, TERM_POWER, TERM_WEIGHTS };

#endif
