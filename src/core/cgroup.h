/* The limits of this process's control groups, in version 1 or 2. A group is also bound by the
 * limits of all its ancestors, so each function gives the tightest; infinity if there is none. */
#ifndef MERCER_CORE_CGROUP_H
#define MERCER_CORE_CGROUP_H

/* The quota of processor time, as a number of cores. */
double cgroup_cores(void);

/* The bytes that the limit leaves to the caller, once others have what they hold and the kernel
 * cannot reclaim. `own` are the anonymous bytes that the caller holds already. */
double cgroup_memory(double own);

#endif
