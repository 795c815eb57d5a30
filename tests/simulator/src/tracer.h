/* What the driver tells the CUPTI stand-in. Times are on the host's monotonic clock. */
#pragma once
#include "work.h"

/* An operation that has ended. */
typedef struct {
    WorkKind kind;
    const char *kernel;
    uint64_t bytes;
    bool to_host, pinned;
    uint32_t stream, correlation;
    int64_t start_ns, end_ns;
    int64_t starved_ns; /* idle before it because it came late */
} Activity;

typedef struct {
    bool (*knows)(const char *function);
    void (*call)(const char *function, uint32_t correlation, int64_t start_ns, int64_t end_ns);
    void (*operation)(const Activity *activity);
} Tracer;

extern const Tracer *sim_tracer; /* NULL unless CUPTI is recording */

bool sim_finished(uint32_t ticket); /* also reports every operation that has ended by now */
