/* Makes LeakSanitizer usable with MPI, by wrapping its start and end through the profiling layer.
 * MPI_Finalize unloads plug-ins whose memory then looks lost, and which no suppression can name
 * any more, so the check comes before it. */
#include <mercer.h>

#ifdef MERCER_SANITIZE
#include <sanitizer/lsan_interface.h>

int MPI_Init_thread(int *argc, char ***argv, int required, int *provided) {
    __lsan_disable();
    int error = PMPI_Init_thread(argc, argv, required, provided);
    __lsan_enable();
    return error;
}

int MPI_Init(int *argc, char ***argv) {
    int provided = 0;
    return MPI_Init_thread(argc, argv, MPI_THREAD_SINGLE, &provided);
}

int MPI_Finalize(void) {
    __lsan_do_leak_check();
    return PMPI_Finalize();
}

/* What MPI's own threads and plug-ins lose. */
MERCER_API const char *__lsan_default_suppressions(void) {
    return "leak:libpmix\nleak:libevent\nleak:/mca_\n";
}
#endif
