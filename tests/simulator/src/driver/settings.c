#include "settings.h"

#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define LENGTH(array) (sizeof(array) / sizeof *(array))
#define REFUSE(...) snprintf(sim.error, sizeof sim.error, __VA_ARGS__)
#define FAST_HOST "launch_ns=2000,memset_ns=2000,floor_ns=500,graph_floor_ns=400,"

Settings sim = {
#define X(name, value) .name = value,
    SIM_PARAMETERS(X)
#undef X
};

static const struct {
    const char *name;
    int64_t *value;
} parameters[] = {
#define X(name, value) {#name, &sim.name},
    SIM_PARAMETERS(X)
#undef X
};

static const struct {
    const char *name, *overrides;
} scenarios[] = {
    {"orin", ""},
    {"host-bound", "launch_ns=40000,memset_ns=40000,kernel_cap_ns=12000"},
    {"gpu-bound", "launch_ns=1000,memset_ns=1000,event_ns=1000,graph_launch_ns=2000,"
                  "latency_ns=1000,floor_ns=500,graph_floor_ns=400,event_floor_ns=200,"
                  "kernel_base_ns=100000,kernel_cap_ns=200000"},
    {"other-context", "launch_ns=2000,memset_ns=2000,floor_ns=500,graph_floor_ns=400,"
                      "kernel_base_ns=50000,kernel_cap_ns=200000,hole_ns=1024000"},
    {"clock-ramp", "launch_ns=60000,memset_ns=60000,kernel_base_ns=20000,kernel_cap_ns=4000,"
                   "clock_ramp=1"},
    {"blocking-call", "blocking_call=1"},
    {"periodic-block", FAST_HOST "kernel_base_ns=40000,kernel_cap_ns=20000,block_every=12"},
    {"helper-gaps", FAST_HOST "kernel_base_ns=40000,kernel_cap_ns=20000,helper_gap_ns=40000"},
    {"two-causes", "launch_ns=60000,memset_ns=60000,floor_ns=500,graph_floor_ns=400,"
                   "kernel_base_ns=15000,kernel_cap_ns=10000,hole_ns=1024000"},
    {"h200", "sm=90,sm_count=132,integrated=0,memory_bytes=150109880320,l2_bytes=62914560,"
             "clock_mhz=1980,queue_depth=1022,conv_call_ns=28000,launch_ns=6000,memset_ns=5000,"
             "event_floor_ns=1300,floor_ns=1200,graph_floor_ns=200,kernel_base_ns=3000,"
             "fp32_gflops=20000,tf32_gflops=50000,bandwidth_gbps=2500,l2_gbps=5000,miss_gbps=0"},
    {"crash", "winograd=abort"},
    {"hang", "winograd=hang"},
    {"wrong", "winograd=wrong"},
};

static const char *const behaviours[] = {
    [BEHAVES] = "ok",     [ABORTS] = "abort",         [SEGFAULTS] = "segv",
    [STICKS] = "sticky",  [IS_KILLED] = "kill",       [HANGS] = "hang",
    [IS_WRONG] = "wrong", [DOES_NOTHING] = "nothing", [SPOILS_CAPTURE] = "capture",
};

static void set_behaviour(const char *text) {
    for (size_t i = 0; i < LENGTH(behaviours); i++) {
        if (!strcmp(text, behaviours[i])) {
            sim.winograd = (Behaviour)i;
            return;
        }
    }
    REFUSE("SIM_SET: winograd cannot be '%.40s'; choose ok, abort, segv, sticky, kill, hang, "
           "wrong, nothing or capture",
           text);
}

static void set_number(const char *key, const char *text) {
    for (size_t i = 0; i < LENGTH(parameters); i++) {
        if (strcmp(key, parameters[i].name)) continue;
        char *end;
        errno = 0;
        long long value = strtoll(text, &end, 10);
        if (end == text || *end || errno || value < 0)
            REFUSE("SIM_SET: %s needs a whole number of 0 or more, not '%.40s'", key, text);
        else
            *parameters[i].value = value;
        return;
    }
    REFUSE("SIM_SET: there is no parameter '%.40s'; docs/simulator.md lists them", key);
}

static void override(const char *assignments) {
    char *copy = strdup(assignments), *rest;
    for (char *key = strtok_r(copy, ", ", &rest); key; key = strtok_r(NULL, ", ", &rest)) {
        char *text = strchr(key, '=');
        if (!text) {
            REFUSE("SIM_SET: write key=value, not '%.40s'", key);
            break;
        }
        *text++ = '\0';
        if (!strcmp(key, "winograd"))
            set_behaviour(text);
        else
            set_number(key, text);
    }
    free(copy);
}

static void choose_scenario(const char *name) {
    for (size_t i = 0; i < LENGTH(scenarios); i++) {
        if (!strcmp(name, scenarios[i].name)) {
            strcpy(sim.scenario, name);
            override(scenarios[i].overrides);
            return;
        }
    }
    REFUSE("SIM_SCENARIO: there is no scenario '%.40s'; choose one of:", name);
    for (size_t i = 0; i < LENGTH(scenarios); i++)
        strcat(strcat(sim.error, " "), scenarios[i].name);
}

/* Lowers the clock until a GPU that is always busy stays within the limit. */
static void limit_power(void) {
    double spare_mw = 1000.0 * sim.power_limit_w - sim.idle_mw;
    if (spare_mw <= 0)
        REFUSE("SIM_SET: power_limit_w must be above the idle power");
    else
        while (sim.clock_mhz > 1 && sim_busy_mw() > spare_mw) sim.clock_mhz--;
}

static const char *variable(const char *name, const char *otherwise) {
    const char *value = getenv(name);
    return value && *value ? value : otherwise;
}

void sim_load_settings(void) {
    static bool loaded;
    if (loaded) return;
    loaded = true;
    choose_scenario(variable("SIM_SCENARIO", "orin"));
    override(variable("SIM_SET", ""));
    sim.launch_blocking = !strcmp(variable("CUDA_LAUNCH_BLOCKING", "0"), "1");
    if (!(sim.queue_depth && sim.clock_mhz && sim.fp32_gflops && sim.tf32_gflops &&
          sim.bandwidth_gbps && sim.l2_gbps))
        REFUSE("SIM_SET: queue_depth, clock_mhz and the throughputs must be above 0");
    if (sim.power_limit_w) limit_power();
    if (sim.devices > 10) REFUSE("SIM_SET: devices must be 10 at most");
    if (*sim.error) fprintf(stderr, "simulator: %s\n", sim.error);
}
