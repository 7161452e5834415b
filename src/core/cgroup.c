#include "core/cgroup.h"

#include "core/text/text.h"

#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

enum { LINE_SIZE = 128 };

/* Version 1 spells "no limit" as a number just below 2^63. */
static const double no_limit = 0x1p62;

/* What follows `key` on the first line of a group's file that starts with it; empty if none. */
static const char *read_setting(const char *group, const char *name, const char *key,
                                char line[LINE_SIZE]) {
    char path[2 * PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", group, name);
    return read_line_after(path, key, line, LINE_SIZE);
}

static double read_bytes(const char *group, const char *name, const char *key) {
    char line[LINE_SIZE];
    return read_number(read_setting(group, name, key, line), NULL);
}

/* Infinite for "max" and -1, and where the group has no such file. */
static double read_limit(const char *group, const char *name) {
    char line[LINE_SIZE];
    const char *start = read_setting(group, name, "", line);
    const char *end = NULL;
    double limit = read_number(start, &end);
    return end == start || limit < 0 || limit > no_limit ? INFINITY : limit;
}

struct group_limit {
    double limit;
    double used; /* of that, by all the group's processes and for good */
};

static struct group_limit cores_in_version_1(const char *group) {
    double quota = read_limit(group, "cpu.cfs_quota_us");
    if (isinf(quota))
        return (struct group_limit){.limit = INFINITY};
    return (struct group_limit){.limit = quota / read_limit(group, "cpu.cfs_period_us")};
}

/* The file holds the quota, or "max", and then the period. */
static struct group_limit cores_in_version_2(const char *group) {
    char line[LINE_SIZE];
    const char *rest = NULL;
    double quota = read_number(read_setting(group, "cpu.max", "", line), &rest);
    return (struct group_limit){.limit = quota > 0 ? quota / read_number(rest, NULL) : INFINITY};
}

/* The kernel can drop the pages on its two lists of file pages, which leave out those of tmpfs and
 * shared memory. Version 1 does not itemise the kernel's own memory, which is mostly caches too. */
static struct group_limit memory_in_version_1(const char *group) {
    double limit = read_limit(group, "memory.limit_in_bytes");
    if (isinf(limit))
        return (struct group_limit){.limit = INFINITY};
    double caches = read_bytes(group, "memory.stat", "total_active_file ") +
                    read_bytes(group, "memory.stat", "total_inactive_file ") +
                    read_bytes(group, "memory.kmem.usage_in_bytes", "");
    double used = read_bytes(group, "memory.usage_in_bytes", "") - caches;
    return (struct group_limit){.limit = limit, .used = used};
}

/* Past memory.high, a job crawls. */
static struct group_limit memory_in_version_2(const char *group) {
    double limit = fmin(read_limit(group, "memory.max"), read_limit(group, "memory.high"));
    if (isinf(limit))
        return (struct group_limit){.limit = INFINITY};
    double caches = read_bytes(group, "memory.stat", "active_file ") +
                    read_bytes(group, "memory.stat", "inactive_file ") +
                    read_bytes(group, "memory.stat", "slab_reclaimable ");
    double used = read_bytes(group, "memory.current", "") - caches;
    return (struct group_limit){.limit = limit, .used = used};
}

typedef struct group_limit limit_reader(const char *group);

struct controller {
    const char *name;
    limit_reader *version_1, *version_2;
};

/* From a group up to the root of its hierarchy. A container may see only that root. */
static double least_along(const char *mount, const char *path, limit_reader *read, double own) {
    char group[PATH_MAX];
    snprintf(group, sizeof group, "%s%s", mount, strcmp(path, "/") == 0 ? "" : path);
    double least = INFINITY;
    while (true) {
        struct group_limit found = read(group);
        double used_by_others = fmax(found.used - own, 0);
        least = fmin(least, found.limit - used_by_others);
        char *slash = strrchr(group + strlen(mount), '/');
        if (!slash)
            return least;
        *slash = '\0';
    }
}

/* Each line of /proc/self/cgroup is "ID:CONTROLLERS:PATH". Version 2's names no controllers. */
static double least_left(struct controller controller, double own) {
    FILE *file = fopen("/proc/self/cgroup", "re");
    if (!file)
        return INFINITY;
    char mount_1[LINE_SIZE];
    snprintf(mount_1, sizeof mount_1, "/sys/fs/cgroup/%s", controller.name);
    double least = INFINITY;
    char line[PATH_MAX];
    while (fgets(line, sizeof line, file)) {
        char *rest = line;
        strsep(&rest, ":");
        const char *controllers = strsep(&rest, ":");
        const char *path = strsep(&rest, "\n");
        if (!path)
            continue;
        if (controllers[0] == '\0')
            least = fmin(least, least_along("/sys/fs/cgroup", path, controller.version_2, own));
        else if (list_contains(controllers, ',', controller.name))
            least = fmin(least, least_along(mount_1, path, controller.version_1, own));
    }
    fclose(file);
    return least;
}

double cgroup_cores(void) {
    struct controller cpu = {
        .name = "cpu", .version_1 = cores_in_version_1, .version_2 = cores_in_version_2};
    return least_left(cpu, 0);
}

double cgroup_memory(double own) {
    struct controller memory = {
        .name = "memory", .version_1 = memory_in_version_1, .version_2 = memory_in_version_2};
    return least_left(memory, own);
}
