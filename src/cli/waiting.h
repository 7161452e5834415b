/* GCC's OpenMP lets a waiting thread spin for milliseconds. Beside another job, that keeps the core
 * from the very thread that it waits for. Only GOMP_SPINCOUNT shortens the spin, and OpenMP reads
 * that as it loads. */
#ifndef MERCER_CLI_WAITING_H
#define MERCER_CLI_WAITING_H

/* Executes the command again with a short spin, unless the environment has chosen one. Where that
 * cannot be done it returns, and the spin stays long.
 *
 * No library may have been initialised. The new process would inherit what they do to this one, as
 * when OpenMP binds it to a single core. */
void waiting_restart(char *const *arguments, char *const *environment);

#endif
