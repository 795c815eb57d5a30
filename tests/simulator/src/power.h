/* How the driver tells NVML when the GPU is busy. The process that reads the energy counter makes a
 * file, and the drivers of its children map it. With no such file, a driver records nothing. */
#pragma once
#include <fcntl.h>
#include <limits.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { SLOT_NS = 10000000, SLOTS = 1 << 13 };

/* The GPU's busy time in one slot of CLOCK_MONOTONIC. Slot n is kept at n % SLOTS. */
typedef struct {
    int64_t number, busy_ns;
} Slot;

static inline const char *slots_path(pid_t reader) {
    static char path[PATH_MAX];
    const char *folder = getenv("TMPDIR");
    snprintf(path, sizeof path, "%s/bench-simulated-power-%d", folder && *folder ? folder : "/tmp",
             reader);
    return path;
}

/* Returns the slots of that reader, or null. `flags` may ask for the file to be made. */
static inline Slot *map_slots(pid_t reader, int flags) {
    int file = open(slots_path(reader), O_RDWR | O_NOFOLLOW | O_CLOEXEC | flags, 0600);
    if (file < 0) return NULL;
    size_t bytes = SLOTS * sizeof(Slot);
    void *slots = MAP_FAILED;
    if (!ftruncate(file, bytes))
        slots = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    return slots == MAP_FAILED ? NULL : slots;
}
