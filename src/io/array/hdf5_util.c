#include "io/array/hdf5_util.h"

#include <stdatomic.h>
#include <stdlib.h>

/* After a damaged file, HDF5 may fail to shut down, and says so at length unless it is silenced. */
static void silence_for_exit(void) {
    H5Eset_auto2(H5E_DEFAULT, NULL, NULL);
}

struct hdf5_handler hdf5_silence(void) {
    static atomic_flag registered = ATOMIC_FLAG_INIT;
    struct hdf5_handler handler = {0};
    H5Eget_auto2(H5E_DEFAULT, &handler.print, &handler.data);
    H5Eset_auto2(H5E_DEFAULT, NULL, NULL);
    if (!atomic_flag_test_and_set(&registered))
        (void)atexit(silence_for_exit); /* runs before HDF5's own, which those calls registered */
    return handler;
}
