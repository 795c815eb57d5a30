/* NVML. It has an energy counter, and lacks every function that is not defined here, such as the
 * lists of processes. With SIM_NVML=old it is an old driver's, which gives only its version, and
 * with SIM_NVML=none it reports that no driver is loaded. */
#include <errno.h>
#include <stdbool.h>
#include <string.h>
#include <time.h>

#include "power.h"

/* It runs in a process without the driver, so it has its own copy of the settings. */
#pragma GCC visibility push(hidden)
#include "driver/settings.c"
#pragma GCC visibility pop

enum { SUCCESS = 0, NOT_SUPPORTED = 3, NOT_FOUND = 6, DRIVER_NOT_LOADED = 9 };
enum { SLOTS_PER_UPDATE = 10, LAGS_REMEMBERED = 10 };

/* The bytes of "SIMULATED-GPU-00", which cuDeviceGetUuid gives. The last numbers the GPU. */
static const char UUID[] = "GPU-53494d55-4c41-5445-442d-4750552d3030";

static Slot *slots;
static pid_t reader;
static int64_t counted_until; /* a slot's number */
static double counted_mj;

static bool is_mode(const char *name) { return !strcmp(variable("SIM_NVML", ""), name); }

/* The sensor's reading as a slot begins. Like an INA3221's, it moves a fixed part of the way to
 * each new sample, so it nears a new load exponentially. */
static double sensed_mw(int64_t at) {
    int64_t lag = sim.sensor_lag_ns / SLOT_NS;
    if (lag < 1) lag = 1;
    int64_t remembered = LAGS_REMEMBERED * lag;
    double busy_ns = 0;
    for (int64_t number = at > remembered ? at - remembered : 0; number < at; number++) {
        const Slot *slot = &slots[number % SLOTS];
        busy_ns += ((slot->number == number ? slot->busy_ns : 0) - busy_ns) / lag;
    }
    return sim.idle_mw + sim_busy_mw() * busy_ns / SLOT_NS;
}

/* The slot at which the sensor last updated what it shows. */
static int64_t last_update(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    int64_t slot = (now.tv_sec * 1000000000LL + now.tv_nsec) / SLOT_NS;
    return slot - slot % SLOTS_PER_UPDATE;
}

static bool has_sensor(void) {
    if (is_mode("old")) return false;
    if (!slots) {
        sim_load_settings();
        reader = getpid();
        unlink(slots_path(reader));
        slots = map_slots(reader, O_CREAT | O_EXCL);
        counted_until = last_update();
    }
    return slots;
}

__attribute__((destructor)) static void remove_slots(void) {
    if (slots && reader == getpid()) unlink(slots_path(reader));
}

int nvmlInitWithFlags(unsigned flags) { return is_mode("none") ? DRIVER_NOT_LOADED : SUCCESS; }

int nvmlShutdown(void) { return SUCCESS; }

int nvmlSystemGetDriverVersion(char *version, unsigned length) {
    snprintf(version, length, "470.0");
    return is_mode("old") ? SUCCESS : NOT_SUPPORTED;
}

int nvmlDeviceGetHandleByUUID(const char *uuid, const void **device) {
    *device = UUID;
    return strncmp(uuid, UUID, strlen(UUID) - 1) ? NOT_FOUND : SUCCESS;
}

int nvmlDeviceGetEnforcedPowerLimit(const void *device, unsigned *limit_mw) {
    sim_load_settings();
    *limit_mw = 1000 * sim.power_limit_w;
    return *limit_mw && !is_mode("old") ? SUCCESS : NOT_SUPPORTED;
}

int nvmlDeviceGetPowerUsage(const void *device, unsigned *power_mw) {
    if (!has_sensor()) return NOT_SUPPORTED;
    *power_mw = sensed_mw(last_update());
    return SUCCESS;
}

int nvmlDeviceGetTotalEnergyConsumption(const void *device, unsigned long long *energy_mj) {
    if (!has_sensor()) return NOT_SUPPORTED;
    for (int64_t until = last_update(); counted_until < until;)
        counted_mj += sensed_mw(++counted_until) * SLOT_NS / 1e9;
    *energy_mj = counted_mj;
    return SUCCESS;
}
