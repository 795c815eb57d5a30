/* Internals of the libcuda stand-in. */
#pragma once
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tracer.h"

#define INVALID(...) ((CUresult)sim_violation(CUDA_ERROR_INVALID_VALUE, __VA_ARGS__))
#define NOT_NULL(pointer) \
    if (!(pointer)) return INVALID(#pointer " is null")
#define REQUIRE(Type, name, kind, handle)   \
    Type *name = sim_require(kind, handle); \
    if (!name) return CUDA_ERROR_INVALID_HANDLE

/* An injected fault stops most calls before they act. Calls that release something act first and
 * end with `return sim_injected(...)`, so whatever is still alive afterwards is a real leak. */
static inline CUresult sim_injected(CUresult status) {
    return sim_fault_injected() ? status : CUDA_SUCCESS;
}
#define RELEASING_CALL \
    API_CALL;          \
    TRY(sim_check_context())
#define CONTEXT_CALL(fault) \
    RELEASING_CALL;         \
    TRY(sim_injected(fault))

/* timeline.c: the device runs one operation at a time, in the order of submission. */
typedef uint32_t Ticket; /* an operation's place in that order, from 1 */

typedef struct {
    int64_t time_ns, busy_ns, starved_ns, gap_ns, other_ns;
    int64_t convs, ops, events, graph_ops;
    double cycles, clock_mhz;
    const char *algorithm;
    bool gated;
} Counters;

typedef enum { ALONE, GRAPH_HEAD, GRAPH_BODY } Origin;

Ticket sim_enqueue(const Work *work, Origin origin, int stream_slot);
void sim_wait(Ticket ticket);
Ticket sim_last_submitted(void);
long sim_closed_gates(void);
extern long sim_expired_gates;
extern CUresult sim_sticky_error;

/* power.c: tells the stand-in for NVML when the device is busy. */
void sim_open_power(void);
void sim_draw_power(int64_t start_ns, int64_t end_ns);

/* tracing.c: tells the tracer, if there is one, of the driver's calls and of cuDNN's launches. */
void sim_trace_enter(const char *function);
void sim_trace_leave(void);
bool sim_trace_library_launch(void); /* whether it entered a call, which must then be left */
uint32_t sim_correlation(void);      /* of the current call; 0 if that is not traced */

/* governor.c */
double sim_clock_share(int64_t at_ns); /* of the full clock */
void sim_govern(int64_t starved_ns, int64_t busy_ns, bool gate);

/* ordering.c: for each stream's slot, the last of its tickets known to come before. */
enum { STREAM_SLOTS = 32 };
typedef struct {
    Ticket after[STREAM_SLOTS];
} Order;

typedef struct Capture Capture;

struct Stream {
    int slot;
    bool blocking; /* ordered with the default stream */
    Order order;
    Capture *capture;
    long captured; /* how much it has added to captures */
    long joined;   /* how much of that another stream has waited for */
};

/* A point in a stream, for other streams to wait on. */
typedef struct {
    Order order;
    int slot;
    long capture_id, captured; /* 0 outside a capture */
} Mark;

extern Stream *sim_streams[STREAM_SLOTS];
extern Order sim_host_order;
void sim_merge(Order *into, const Order *from);
void sim_order_with_default_stream(Stream *stream);
bool sim_ordered_after(const Stream *stream, const Order *uses);
Mark sim_mark(const Stream *stream);
CUresult sim_wait_for_mark(Stream *stream, const Mark *mark);

/* stream.c */
CUresult sim_submit(Stream *stream, const Work *work, Origin origin);
CUresult sim_wait_for_device(void);

/* event.c */
void sim_stamp_event(CUevent event, const Counters *counters);

/* capture.c */
typedef struct {
    Work *nodes;
    CUgraphNode *handles;
    size_t count;
    bool uploaded;
} Graph;

CUresult sim_capture_work(Stream *stream, const Work *work);
CUresult sim_capture_status(const Stream *stream);
long sim_capture_id(const Stream *stream);
CUresult sim_capture_wait(Stream *stream, const Mark *mark);
/* Spoil the captures that the current call is not allowed in. */
CUresult sim_refuse_in_capture(Stream *stream);
CUresult sim_refuse_in_any_capture(bool allowed_if_relaxed);
void sim_spoil_capture_of(const Mark *mark);
long sim_open_captures(void);

/* contents.c: an allocation stores the writes made to it, and works out bytes when read. */
typedef struct {
    long references;
    uint64_t bytes, hash;
    uint8_t data[];
} Blob;

typedef struct {
    struct Write *writes;
    size_t count, capacity;
} Contents;

void sim_read(Range range, void *out);
void sim_write(Range range, const void *data);
void sim_apply(const Effect *effect);
void sim_forget(Contents *contents);

/* memory.c */
typedef struct Allocation {
    struct Allocation *next;
    Range range;
    bool on_host, mapped;
    Contents contents;
    Order reads, writes;
    uint64_t last_use, used_bytes; /* for the cache; uses are numbered from 1 */
} Allocation;

Allocation *sim_allocation(Range range); /* the one that holds all of it, or NULL */
CUresult sim_check_use(const Stream *stream, const Effect *effect);
void sim_note_use(const Stream *stream, const Effect *effect);
long sim_allocations(void);
Allocation *sim_first_allocation(void);

/* cache.c: notes what the work touches, and gives the time that its misses add. */
int64_t sim_use_cache(const Effect *effect);

/* convolve.c: the output's bytes, valid until the next call. */
const uint8_t *sim_convolve(const Convolution *convolution, Blob *first, Blob *second, Blob *bias);

/* Versions of entry points that cuda.h hides behind a macro, or that only some releases have. */
#undef cuDeviceGetUuid
#undef cuEventElapsedTime
#undef cuGetProcAddress
#undef cuGraphKernelNodeGetParams
CUresult cuDeviceGetUuid(CUuuid *uuid, CUdevice device);
CUresult cuEventElapsedTime(float *ms, CUevent start, CUevent stop);
CUresult cuEventElapsedTime_v2(float *ms, CUevent start, CUevent stop);
CUresult cuGraphKernelNodeGetParams(CUgraphNode node, CUDA_KERNEL_NODE_PARAMS_v1 *params);
CUresult cuCtxSynchronize_v2(CUcontext context);
CUresult cuFuncGetName(const char **name, CUfunction function);
