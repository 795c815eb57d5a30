/* Entering and leaving a call, host time, injected faults and violations. */
#include <pthread.h>
#include <stdarg.h>
#include <time.h>

#include "driver.h"

enum { SPIN_NS = 300000 }; /* a sleep may overshoot by this much, so waits end with a spin */

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static long calls, failing_call, violations;
static __thread struct {
    const char *function;
    int64_t time_ns;
    bool fails;
} current;

int64_t sim_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

int sim_enter(const char *function, bool counted) {
    pthread_mutex_lock(&lock);
    sim_load_settings();
    current.function = function;
    current.time_ns = sim_now();
    current.fails = counted && ++calls == failing_call;
    if (current.fails) sim_log("fault", "\"call\":\"%s\"", function);
    if (counted) sim_finished(0); /* every call looks at the gate's flag */
    if (counted) sim_trace_enter(function);
    return 0;
}

void sim_leave(int *entered) {
    sim_trace_leave();
    pthread_mutex_unlock(&lock);
}

bool sim_fault_injected(void) { return current.fails; }

int64_t sim_host_time(void) { return current.time_ns; }

static void spin_until(int64_t until_ns) {
    do current.time_ns = sim_now();
    while (current.time_ns < until_ns);
}

void sim_spend(int64_t ns) { spin_until(current.time_ns + ns); }

void sim_pause(int64_t until_ns) {
    pthread_mutex_unlock(&lock);
    for (int64_t ns; (ns = until_ns - SPIN_NS - sim_now()) > 0;)
        nanosleep(&(struct timespec){ns / 1000000000, ns % 1000000000}, NULL);
    spin_until(until_ns);
    pthread_mutex_lock(&lock);
}

int sim_violation(int status, const char *format, ...) {
    char message[300];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    for (char *c = message; *c; c++) /* keeps it one line, and a valid JSON string */
        if (*c < ' ' || *c > '~' || *c == '"' || *c == '\\') *c = '?';
    violations++;
    fprintf(stderr, "simulator: violation in %s: %s\n", current.function, message);
    sim_log("violation", "\"call\":\"%s\",\"message\":\"%s\"", current.function, message);
    return status;
}

void sim_fail_at(long n) {
    ENTER(false);
    failing_call = n > 0 ? calls + n : 0;
}

long sim_count(const char *name) {
    ENTER(false);
    long closed_gates = sim_closed_gates(); /* first: looking may expire one */
    const struct {
        const char *name;
        long value;
    } counts[] = {
        {"calls", calls},
        {"violations", violations},
        {"allocations", sim_allocations()},
        {"streams", sim_live(STREAM)},
        {"events", sim_live(EVENT)},
        {"modules", sim_live(MODULE)},
        {"graphs", sim_live(GRAPH) + sim_live(GRAPH_EXEC)},
        {"descriptors", sim_live(TENSOR_DESCRIPTOR) + sim_live(FILTER_DESCRIPTOR) +
                            sim_live(CONVOLUTION_DESCRIPTOR) + sim_live(ACTIVATION_DESCRIPTOR) +
                            sim_live(BACKEND_DESCRIPTOR)},
        {"handles", sim_live(DNN_HANDLE)},
        {"open_captures", sim_open_captures()},
        {"closed_gates", closed_gates},
        {"expired_gates", sim_expired_gates},
    };
    for (size_t i = 0; i < LENGTH(counts); i++)
        if (!strcmp(name, counts[i].name)) return counts[i].value;
    fprintf(stderr, "simulator: sim_count knows no '%s'; docs/simulator.md lists the names\n",
            name);
    return -1;
}
