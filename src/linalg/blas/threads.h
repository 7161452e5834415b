/* The threads of a BLAS that keeps a pool of its own, as OpenBLAS's pthread build does and NumPy
 * brings into a Python process. That pool and OpenMP's each spin while the other works, so the BLAS
 * runs on one thread, and on all only for a long step of LAPACK or ScaLAPACK. Any other BLAS is
 * left to follow OpenMP. */
#ifndef MERCER_LINALG_BLAS_THREADS_H
#define MERCER_LINALG_BLAS_THREADS_H

/* Returns the count before, with which the caller restores it. 0 changes nothing. */
int blas_set_threads(int threads);

/* The same with OpenMP's count, if this rank's `flops` repay it and it is outside any team. */
int blas_threads_for(double flops);

/* One thread with any BLAS, for a routine whose many calls are each quicker than threads can meet.
 */
struct paused_threads {
    int openmp, blas;
};

struct paused_threads threads_pause(void);
void threads_resume(struct paused_threads paused);

#endif
