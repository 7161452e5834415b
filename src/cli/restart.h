/* Libraries read some of their settings only as they load. To change one, the command executes
 * itself again. A setting that the environment has chosen stands, and where the command cannot be
 * executed these functions return. */
#ifndef MERCER_CLI_RESTART_H
#define MERCER_CLI_RESTART_H

/* GCC's OpenMP lets a waiting thread spin for milliseconds. Beside another job, that keeps the core
 * from the very thread that it waits for. Only GOMP_SPINCOUNT shortens the spin.
 *
 * No library may have been initialised. The new process would inherit what they do to this one, as
 * when OpenMP binds it to a single core. */
void restart_for_short_spin(char *const *arguments, char *const *environment);

/* See mercer_blas_coretype(). It needs the BLAS to be initialised, and the function above to have
 * been called. */
void restart_for_blas_core(char *const *arguments);

#endif
