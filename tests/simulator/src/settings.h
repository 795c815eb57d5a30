/* The model's parameters, chosen by SIM_SCENARIO and overridden by SIM_SET. */
#pragma once
#include <cuda.h>
#include <stdint.h>

/* Every numeric parameter and its value in the `orin` scenario. docs/simulator.md explains them. */
#define SIM_PARAMETERS(X)           \
    X(launch_ns, 17000)             \
    X(conv_call_ns, 0)              \
    X(heuristic_ns, 0)              \
    X(plan_ns, 0)                   \
    X(memset_ns, 10000)             \
    X(event_ns, 2000)               \
    X(graph_launch_ns, 20000)       \
    X(first_use_ns, 300000)         \
    X(trace_ns, 1000)               \
    X(latency_ns, 5000)             \
    X(floor_ns, 2300)               \
    X(graph_floor_ns, 1000)         \
    X(event_floor_ns, 700)          \
    X(helper_gap_ns, 0)             \
    X(empty_ns, 1000)               \
    X(queue_depth, 1024)            \
    X(kernel_base_ns, 3000)         \
    X(kernel_cap_ns, 0)             \
    X(kernel_percent, 100)          \
    X(fp32_gflops, 5300)            \
    X(tf32_gflops, 21000)           \
    X(bandwidth_gbps, 150)          \
    X(clock_mhz, 1300)              \
    X(clock_ramp, 0)                \
    X(drift_ppm, 20)                \
    X(tick_ns, 32)                  \
    X(hole_ns, 0)                   \
    X(hole_period_ns, 5000000)      \
    X(devices, 1)                   \
    X(driver_version, CUDA_VERSION) \
    X(memory_bytes, 32LL << 30)     \
    X(largest_allocation_bytes, 0)  \
    X(sm_count, 16)                 \
    X(sm, 87)                       \
    X(integrated, 1)                \
    X(blocking_call, 0)             \
    X(block_every, 0)               \
    X(block_ns, 800000)             \
    X(broken_install, 0)            \
    X(broken_engines, 0)            \
    X(refused_executions, 0)        \
    X(heuristic_conversion, 0)      \
    X(l2_bytes, 4 << 20)            \
    X(l2_gbps, 450)                 \
    X(miss_gbps, 100)               \
    X(column_percent, 100)          \
    X(plain_nhwc_percent, 100)      \
    X(int8_relu, 1)                 \
    X(skip_pointwise, 0)            \
    X(idle_mw, 5000)                \
    X(busy_mw, 25000)               \
    X(power_limit_w, 0)             \
    X(sensor_lag_ns, 430000000)     \
    X(winograd_from, 1)

typedef enum {
    BEHAVES,
    ABORTS,
    SEGFAULTS,
    STICKS,
    IS_KILLED,
    HANGS,
    IS_WRONG,
    DOES_NOTHING,
    SPOILS_CAPTURE,
} Behaviour;

typedef struct {
#define X(name, value) int64_t name;
    SIM_PARAMETERS(X)
#undef X
    Behaviour winograd;
    int launch_blocking;
    char scenario[32];
    char error[400]; /* empty unless the environment could not be understood */
} Settings;

extern Settings sim;

/* Reads the environment the first time it is called. */
void sim_load_settings(void);

/* The power that a busy GPU adds, which is taken to go with the square of its clock. */
static inline double sim_busy_mw(void) {
    return sim.busy_mw * (sim.clock_mhz / 1300.0) * (sim.clock_mhz / 1300.0);
}
