/* The numbers that scale the terms of a Gaussian process's kernel. A term of the outermost sum that
 * is written without one gets its own, which is estimated. Those that are written stay, unless
 * --fit-amplitude or --optimize frees them. Nothing here is collective. */
#ifndef MERCER_METHODS_GP_AMPLITUDES_H
#define MERCER_METHODS_GP_AMPLITUDES_H

#include "methods/gp/settings.h"
#include "select/tuning.h"

/* Gives each term that lacks one an amplitude of 1, whose number is marked as `implied`. */
bool gp_add_amplitudes(struct kernel *kernel);

/* Is this the value of such a number? */
bool gp_amplitude_is_unwritten(const struct kernel *kernel, const double *value);

/* Adds all that moves in the kernel to the tuning, in the order of kernel_tunables(). */
void gp_list_kernel(const struct gp_settings *settings, struct kernel *kernel,
                    struct tuning *tuning);

/* The one amplitude that moves, if it scales the whole kernel; or else NULL. */
const double *gp_whole_amplitude(const struct gp_settings *settings, const struct kernel *kernel);

/* Multiplies the kernel by the factor, if the amplitudes that move can do that. */
void gp_scale_amplitudes(const struct gp_settings *settings, struct kernel *kernel, double factor);

/* The rest may be asked before the amplitudes are added, as a plan does. */

/* Refuse a kernel that has no room for them, and --fit-amplitude where nothing can move. */
bool gp_check_room_for_amplitudes(const struct kernel *kernel);
bool gp_check_free_amplitudes(const struct gp_settings *settings, const struct kernel *kernel);

int64_t gp_count_moving_amplitudes(const struct gp_settings *settings, const struct kernel *kernel);

/* Do only variances move, so that scoring serves? */
bool gp_scores(const struct gp_settings *settings, const struct kernel *kernel);

/* Does the search leave the kernel a multiple of what it was? */
bool gp_only_scales(const struct gp_settings *settings, const struct kernel *kernel);

/* Can an eigendecomposition of the kernel serve each of so many targets? */
bool gp_shares_spectrum(const struct gp_settings *settings, const struct kernel *kernel,
                        int64_t targets);

#endif
