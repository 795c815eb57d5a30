/* Copies and memsets. Every copy blocks the host, but for an asynchronous upload of pinned memory. */
#include "driver.h"

static bool is_pinned(const void *host, size_t bytes) {
    Allocation *allocation = sim_allocation((Range){(uintptr_t)host, bytes});
    return allocation && allocation->on_host;
}

static CUresult run_copy(CUstream handle, const Effect *effect, const void *host, size_t bytes,
                         Stream **stream) {
    TRY(sim_find_stream(handle, stream));
    TRY(sim_refuse_in_capture(*stream));
    if (!handle) TRY(sim_refuse_in_any_capture(true));
    sim_spend(sim.memset_ns);
    Work work = {.kind = TRANSFER, .ns = sim_kernel_ns(0, bytes), .effect = *effect};
    work.pinned = is_pinned(host, bytes);
    return sim_submit(*stream, &work, ALONE);
}

/* The real call may return once the data is staged, so the caller learns nothing about order. */
static CUresult upload(CUdeviceptr device, const void *host, size_t bytes, CUstream handle,
                       bool async) {
    NOT_NULL(host);
    Range range = {device, bytes};
    Stream *stream;
    TRY(run_copy(handle, &(Effect){.target = range}, host, bytes, &stream));
    if (bytes) sim_write(range, host);
    if (!async || !is_pinned(host, bytes)) sim_wait(stream->order.after[stream->slot]);
    return sim_sticky_error;
}

static CUresult download(void *host, CUdeviceptr device, size_t bytes, CUstream handle) {
    NOT_NULL(host);
    Range range = {device, bytes};
    Stream *stream;
    TRY(run_copy(handle, &(Effect){.sources = {range}}, host, bytes, &stream));
    if (bytes) sim_read(range, host);
    return sim_wait_for_stream(stream);
}

CUresult cuMemcpyHtoD(CUdeviceptr device, const void *host, size_t bytes) {
    CONTEXT_CALL(CUDA_ERROR_UNKNOWN);
    return upload(device, host, bytes, NULL, false);
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr device, const void *host, size_t bytes, CUstream stream) {
    CONTEXT_CALL(CUDA_ERROR_UNKNOWN);
    return upload(device, host, bytes, stream, true);
}

CUresult cuMemcpyDtoH(void *host, CUdeviceptr device, size_t bytes) {
    CONTEXT_CALL(CUDA_ERROR_UNKNOWN);
    return download(host, device, bytes, NULL);
}

CUresult cuMemcpyDtoHAsync(void *host, CUdeviceptr device, size_t bytes, CUstream stream) {
    CONTEXT_CALL(CUDA_ERROR_UNKNOWN);
    return download(host, device, bytes, stream);
}

static CUresult set_bytes(CUdeviceptr device, unsigned char value, size_t bytes, CUstream handle) {
    Stream *stream;
    TRY(sim_find_stream(handle, &stream));
    if (!bytes) return CUDA_SUCCESS;
    Work work = {
        .kind = MEMSET,
        .ns = sim_kernel_ns(0, bytes),
        .effect = {.kind = FILL, .target = {device, bytes}, .value = value},
    };
    TRY(sim_check_range(work.effect.target));
    return sim_launch(stream, &work);
}

CUresult cuMemsetD8(CUdeviceptr device, unsigned char value, size_t bytes) {
    CONTEXT_CALL(CUDA_ERROR_UNKNOWN);
    return set_bytes(device, value, bytes, NULL);
}

CUresult cuMemsetD8Async(CUdeviceptr device, unsigned char value, size_t bytes, CUstream stream) {
    CONTEXT_CALL(CUDA_ERROR_UNKNOWN);
    return set_bytes(device, value, bytes, stream);
}
