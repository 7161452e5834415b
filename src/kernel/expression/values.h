/* Reads the parameters of a kernel expression, and checks each against its range:
 *
 *   value    = quotient | "fixed(" quotient ")" | "bounded(" quotient bounds ")"
 *   quotient = NUMBER ["/" (NUMBER | "d")]
 *   bounds   = "," quotient "," (quotient | "inf")
 *
 * A length may have "median", "ard" or "[" value {"," value} "]" in the place of the quotient, and
 * nu may be "free(" value ")". */
#ifndef MERCER_KERNEL_EXPRESSION_VALUES_H
#define MERCER_KERNEL_EXPRESSION_VALUES_H

#include "kernel/expression/scanner.h"
#include "kernel/kernel.h"

/* Does a value come next, and not a term? */
bool value_comes_next(struct scanner *in);

/* A number in a sum or a product. */
bool parse_amplitude(struct scanner *in, struct parameter *amplitude);

/* What follows "l=", and what follows a slot's name and "=". */
bool parse_lengths(struct scanner *in, struct term *term);
bool parse_slot(struct scanner *in, struct term *term, enum slot slot);

#endif
