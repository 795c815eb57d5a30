/* Activity records, in the oldest structures that every supported CUPTI declares. */
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

#include "profiler.h"

#define KIND(name) CUPTI_ACTIVITY_KIND_##name
#define DRIVER(name) {#name, CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_DRIVER_TRACE_CBID_##name}
#define RUNTIME(name) {#name, CUPTI_CB_DOMAIN_RUNTIME_API, CUPTI_RUNTIME_TRACE_CBID_##name}

enum { UNTIMED_EVERY = 7, MOST_NESTED_IDS = 8 };

static const struct Function {
    const char *name;
    CUpti_CallbackDomain domain;
    CUpti_CallbackId id;
} functions[] = {
    RUNTIME(cudaLaunchKernel_v7000), DRIVER(cuLaunchKernel),       DRIVER(cuMemsetD8Async),
    DRIVER(cuGraphLaunch),           DRIVER(cuEventRecord),        DRIVER(cuEventSynchronize),
    DRIVER(cuStreamSynchronize),     DRIVER(cuMemcpyHtoDAsync_v2), DRIVER(cuMemcpyDtoHAsync_v2),
    DRIVER(cuMemAlloc_v2),           DRIVER(cuMemFree_v2),
};

static __thread struct {
    CUpti_ExternalCorrelationKind kind;
    uint64_t id;
} external[MOST_NESTED_IDS];
static __thread int external_count;

size_t cupti_record_bytes(CUpti_ActivityKind kind) {
    switch (kind) {
        case KIND(CONCURRENT_KERNEL): return sizeof(CUpti_ActivityKernel6);
        case KIND(MEMSET): return sizeof(CUpti_ActivityMemset3);
        case KIND(MEMCPY): return sizeof(CUpti_ActivityMemcpy4);
        case KIND(DRIVER):
        case KIND(RUNTIME): return sizeof(CUpti_ActivityAPI);
        case KIND(OVERHEAD): return sizeof(CUpti_ActivityOverhead);
        case KIND(EXTERNAL_CORRELATION): return sizeof(CUpti_ActivityExternalCorrelation);
        default: return 0;
    }
}

static void emit(const void *record) {
    if (cupti_enabled(((const CUpti_Activity *)record)->kind)) cupti_write(record);
}

static const struct Function *function_named(const char *name) {
    for (size_t i = 0; i < LENGTH(functions); i++)
        if (!strcmp(name, functions[i].name)) return &functions[i];
    return NULL;
}

static bool knows(const char *name) { return function_named(name); }

static void record_call(const char *name, uint32_t correlation, int64_t start_ns, int64_t end_ns) {
    const struct Function *function = function_named(name);
    if (external_count)
        emit(&(CUpti_ActivityExternalCorrelation){
            .kind = KIND(EXTERNAL_CORRELATION),
            .externalKind = external[external_count - 1].kind,
            .externalId = external[external_count - 1].id,
            .correlationId = correlation,
        });
    static pid_t process;
    if (!process) process = getpid();
    emit(&(CUpti_ActivityAPI){
        .kind = function->domain == CUPTI_CB_DOMAIN_DRIVER_API ? KIND(DRIVER) : KIND(RUNTIME),
        .cbid = function->id,
        .start = cupti_time(start_ns),
        .end = cupti_time(end_ns),
        .processId = process,
        .threadId = (uint32_t)pthread_self(),
        .correlationId = correlation,
    });
}

/* Kernel names belong to CUPTI, and outlive their modules. */
static const char *kept(const char *name) {
    static char **names;
    static size_t count;
    for (size_t i = 0; i < count; i++)
        if (!strcmp(name, names[i])) return names[i];
    names = sim_resize(names, (count + 1) * sizeof *names);
    return names[count++] = strdup(name);
}

static void record_operation(const Activity *op) {
    static const char *const plain_names[] = {
        [MEMSET] = "memset", [TRANSFER] = "copy", [TIMESTAMP] = "event"};
    static long operations;
    const char *name = op->kernel ? op->kernel : plain_names[op->kind];
    sim_log("traced", "\"name\":\"%s\",\"start_ns\":%lld,\"end_ns\":%lld,\"starved_ns\":%lld", name,
            (long long)op->start_ns, (long long)op->end_ns, (long long)op->starved_ns);
    if (cupti_mode("abort")) cupti_die(SIGABRT);
    if (cupti_mode("winograd") && strstr(name, "_winograd_")) cupti_die(SIGKILL);
    if (op->kind == TIMESTAMP || cupti_mode("silent")) return;

    bool timed = !cupti_mode("untimed") || ++operations % UNTIMED_EVERY;
#define COMMON                                                                                \
    .start = timed ? cupti_time(op->start_ns) : 0, .end = timed ? cupti_time(op->end_ns) : 0, \
    .contextId = 1, .streamId = op->stream, .correlationId = op->correlation
    if (op->kernel) {
        emit(&(CUpti_ActivityKernel6){.kind = KIND(CONCURRENT_KERNEL), COMMON, .name = kept(name)});
    } else if (op->kind == MEMSET) {
        emit(&(CUpti_ActivityMemset3){.kind = KIND(MEMSET), COMMON, .bytes = op->bytes});
    } else {
        int device = CUPTI_ACTIVITY_MEMORY_KIND_DEVICE;
        int host =
            op->pinned ? CUPTI_ACTIVITY_MEMORY_KIND_PINNED : CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE;
        emit(&(CUpti_ActivityMemcpy4){
            .kind = KIND(MEMCPY),
            COMMON,
            .bytes = op->bytes,
            .copyKind =
                op->to_host ? CUPTI_ACTIVITY_MEMCPY_KIND_DTOH : CUPTI_ACTIVITY_MEMCPY_KIND_HTOD,
            .srcKind = op->to_host ? device : host,
            .dstKind = op->to_host ? host : device,
        });
    }
#undef COMMON
}

const Tracer cupti_tracer = {knows, record_call, record_operation};

CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain domain, uint32_t id, const char **name) {
    for (size_t i = 0; i < LENGTH(functions); i++) {
        if (functions[i].domain != domain || functions[i].id != id) continue;
        *name = functions[i].name;
        return CUPTI_SUCCESS;
    }
    return CUPTI_ERROR_INVALID_PARAMETER;
}

CUptiResult cuptiActivityPushExternalCorrelationId(CUpti_ExternalCorrelationKind kind,
                                                   uint64_t id) {
    ENTER(false);
    if (external_count == MOST_NESTED_IDS) return MISUSE("ids are pushed and never popped");
    external[external_count].kind = kind;
    external[external_count++].id = id;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityPopExternalCorrelationId(CUpti_ExternalCorrelationKind kind,
                                                  uint64_t *last) {
    ENTER(false);
    if (!external_count || external[external_count - 1].kind != kind)
        return MISUSE("no id of that kind was pushed");
    external_count--;
    if (last) *last = external[external_count].id;
    return CUPTI_SUCCESS;
}
