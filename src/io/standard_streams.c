#include "io/standard_streams.h"

#include "io/atomic_file.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* 0 where it is unknown. */
static long parent_of(long process) {
    char line[256];
    long parent = 0;
    snprintf(line, sizeof line, "/proc/%ld/status", process);
    FILE *file = fopen(line, "re");
    if (!file)
        return 0;
    while (fgets(line, sizeof line, file))
        if (strncmp(line, "PPid:", 5) == 0)
            parent = strtol(line + 5, NULL, 10);
    fclose(file);
    return parent;
}

/* Wrappers such as `time` pass a stream on, so the launcher is the first ancestor with another. */
struct stream_path standard_stream_path(int stream) {
    struct stream_path path;
    struct stat own, other;
    snprintf(path.text, sizeof path.text, "/dev/fd/%d", stream);
    if (!getenv("OMPI_COMM_WORLD_SIZE") || fstat(stream, &own) != 0)
        return path;
    bool relayed = stream == STDIN_FILENO ? S_ISFIFO(own.st_mode) : isatty(stream);
    if (!relayed)
        return path;
    for (long process = getppid(); process > 0; process = parent_of(process)) {
        snprintf(path.text, sizeof path.text, "/proc/%ld/fd/%d", process, stream);
        if (stat(path.text, &other) != 0 || !same_inode(&own, &other))
            break;
    }
    return path;
}

bool shows_on_terminal(int descriptor) {
    struct stat written, output, end;
    if (!isatty(descriptor))
        return false;
    if (fstat(descriptor, &written) != 0 || fstat(STDOUT_FILENO, &output) != 0 ||
        !same_inode(&written, &output))
        return true;
    return stat(standard_stream_path(STDOUT_FILENO).text, &end) == 0 && S_ISCHR(end.st_mode) &&
           stat("/dev/null", &output) == 0 && end.st_rdev != output.st_rdev;
}

static void *drain(void *unused) {
    char bytes[1 << 12];
    ssize_t got;
    do {
        got = read(STDIN_FILENO, bytes, sizeof bytes);
    } while (got > 0 || (got < 0 && errno == EINTR));
    return unused;
}

/* Closing the pipe would not do, as slurmstepd goes on queueing for it. */
void standard_input_decline(void) {
    struct stat status;
    pthread_t thread;
    if (getenv("SLURM_STEP_ID") && fstat(STDIN_FILENO, &status) == 0 && S_ISFIFO(status.st_mode) &&
        pthread_create(&thread, NULL, drain, NULL) == 0)
        pthread_detach(thread);
}
