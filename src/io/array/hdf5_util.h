/* Calling HDF5 from a library: quietly, and with one way to close any handle. */
#ifndef MERCER_IO_ARRAY_HDF5_UTIL_H
#define MERCER_IO_ARRAY_HDF5_UTIL_H

#include <hdf5.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

/* The caller's way of printing HDF5's error stack. */
struct hdf5_handler {
    H5E_auto2_t print;
    void *data;
};

struct hdf5_handler hdf5_silence(void);

static inline void hdf5_restore(struct hdf5_handler handler) {
    H5Eset_auto2(H5E_DEFAULT, handler.print, handler.data);
}

/* Closes a handle of any kind; one that failed to open is fine. */
static inline void hdf5_close(hid_t handle) {
    if (handle > 0)
        H5Idec_ref(handle);
}

#define HDF5_CAN_UNLOCK (H5_VERSION_GE(1, 12, 1) || (H5_VERS_MINOR == 10 && H5_VERS_RELEASE >= 7))

/* Might it lock a file all the same? The site's variable outranks a program's wish. */
static inline bool hdf5_insists_on_locks(void) {
    const char *setting = getenv("HDF5_USE_FILE_LOCKING");
    if (!setting)
        return !HDF5_CAN_UNLOCK;
    return strcmp(setting, "FALSE") != 0;
}

/* File access without locking, which many cluster file systems refuse. */
static inline hid_t hdf5_unlocked_access(void) {
    hid_t access = H5Pcreate(H5P_FILE_ACCESS);
#if HDF5_CAN_UNLOCK
    H5Pset_file_locking(access, 0, 1);
#endif
    return access;
}

/* Negative on failure. */
static inline hid_t hdf5_open_to_read(const char *path) {
    hid_t access = hdf5_unlocked_access();
    hid_t file = H5Fopen(path, H5F_ACC_RDONLY, access);
    hdf5_close(access);
    return file;
}

#endif
