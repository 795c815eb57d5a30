/* Initialisation, the one device, and its primary context. */
#include "driver.h"

#define PRIMARY ((CUcontext)0xc0de0000)
#define INITIALISED_CALL \
    API_CALL;            \
    TRY(check_initialised())
#define DEVICE_CALL(device)    \
    INITIALISED_CALL;          \
    TRY(check_device(device)); \
    TRY(sim_injected(CUDA_ERROR_UNKNOWN))

static bool initialised;
static int chosen; /* A process sees only this one of the machine's GPUs. */
static int retained;
static __thread CUcontext current;

static CUresult check_initialised(void) {
    if (initialised) return CUDA_SUCCESS;
    return sim_violation(CUDA_ERROR_NOT_INITIALIZED, "cuInit has not succeeded");
}

static CUresult check_device(CUdevice device) {
    return device == 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

CUresult sim_check_context(void) {
    TRY(check_initialised());
    if (!current) return sim_violation(CUDA_ERROR_INVALID_CONTEXT, "no context is current");
    if (!retained)
        return sim_violation(CUDA_ERROR_CONTEXT_IS_DESTROYED, "the context was released");
    return sim_sticky_error;
}

CUresult cuInit(unsigned flags) {
    API_CALL;
    TRY(sim_injected(CUDA_ERROR_UNKNOWN));
    if (*sim.error) return CUDA_ERROR_INVALID_VALUE;
    if (flags) return INVALID("flags must be 0");
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    chosen = visible && strncmp(visible, "GPU-", 4) ? *visible - '0' : 0;
    if (chosen < 0 || chosen >= sim.devices) return CUDA_ERROR_NO_DEVICE;
    sim_open_power();
    initialised = true;
    return CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int *version) {
    API_CALL;
    TRY(sim_injected(CUDA_ERROR_UNKNOWN));
    NOT_NULL(version);
    *version = sim.driver_version;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int *count) {
    DEVICE_CALL(0);
    NOT_NULL(count);
    *count = 1;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal) {
    DEVICE_CALL(ordinal);
    NOT_NULL(device);
    *device = ordinal;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char *name, int length, CUdevice device) {
    DEVICE_CALL(device);
    NOT_NULL(name);
    snprintf(name, MAX(length, 0), "SIMULATED GPU (%s)", sim.scenario);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetPCIBusId(char *id, int length, CUdevice device) {
    DEVICE_CALL(device);
    NOT_NULL(id);
    snprintf(id, MAX(length, 0), "0000:00:00.0");
    return CUDA_SUCCESS;
}

static CUresult write_uuid(CUuuid *uuid) {
    NOT_NULL(uuid);
    memcpy(uuid->bytes, "SIMULATED-GPU-00", sizeof uuid->bytes);
    uuid->bytes[sizeof uuid->bytes - 1] += chosen;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetUuid(CUuuid *uuid, CUdevice device) {
    DEVICE_CALL(device);
    return write_uuid(uuid);
}

CUresult cuDeviceGetUuid_v2(CUuuid *uuid, CUdevice device) {
    DEVICE_CALL(device);
    return write_uuid(uuid);
}

CUresult cuDeviceTotalMem(size_t *bytes, CUdevice device) {
    DEVICE_CALL(device);
    NOT_NULL(bytes);
    *bytes = sim.memory_bytes;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device) {
    DEVICE_CALL(device);
    NOT_NULL(value);
#define ANSWER(name, answer) \
    case CU_DEVICE_ATTRIBUTE_##name: *value = (answer); return CUDA_SUCCESS
    switch (attribute) {
        ANSWER(COMPUTE_CAPABILITY_MAJOR, sim.sm / 10);
        ANSWER(COMPUTE_CAPABILITY_MINOR, sim.sm % 10);
        ANSWER(MULTIPROCESSOR_COUNT, sim.sm_count);
        ANSWER(CLOCK_RATE, sim.clock_mhz * 1000);
        ANSWER(MEMORY_CLOCK_RATE, 3199000);
        ANSWER(GLOBAL_MEMORY_BUS_WIDTH, 256);
        ANSWER(L2_CACHE_SIZE, sim.l2_bytes);
        ANSWER(INTEGRATED, sim.integrated);
        ANSWER(CAN_MAP_HOST_MEMORY, 1);
        ANSWER(UNIFIED_ADDRESSING, 1);
        ANSWER(CONCURRENT_KERNELS, 0);
        ANSWER(KERNEL_EXEC_TIMEOUT, 0);
        ANSWER(COMPUTE_MODE, CU_COMPUTEMODE_DEFAULT);
        ANSWER(ECC_ENABLED, 0);
        ANSWER(WARP_SIZE, 32);
        ANSWER(MAX_THREADS_PER_BLOCK, 1024);
        ANSWER(MAX_THREADS_PER_MULTIPROCESSOR, 1536);
        ANSWER(MAX_GRID_DIM_X, INT32_MAX);
        ANSWER(PCI_DOMAIN_ID, 0);
        ANSWER(PCI_BUS_ID, 0);
        ANSWER(PCI_DEVICE_ID, 0);
        default: return INVALID("attribute %d is not modelled", attribute);
    }
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
    DEVICE_CALL(device);
    NOT_NULL(context);
    retained++;
    *context = PRIMARY;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
    INITIALISED_CALL;
    TRY(check_device(device));
    if (!retained) return sim_violation(CUDA_ERROR_INVALID_CONTEXT, "the context is not retained");
    retained--;
    return sim_injected(CUDA_ERROR_UNKNOWN);
}

CUresult cuCtxSetCurrent(CUcontext context) {
    DEVICE_CALL(0);
    if (context && context != PRIMARY)
        return sim_violation(CUDA_ERROR_INVALID_CONTEXT, "%p is not a context", (void *)context);
    current = context;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext *context) {
    DEVICE_CALL(0);
    NOT_NULL(context);
    *context = current;
    return CUDA_SUCCESS;
}

CUresult cuCtxSynchronize(void) {
    CONTEXT_CALL(CUDA_ERROR_UNKNOWN);
    TRY(sim_refuse_in_any_capture(false));
    return sim_wait_for_device();
}

CUresult cuCtxSynchronize_v2(CUcontext context) {
    return context && context != PRIMARY ? CUDA_ERROR_INVALID_CONTEXT : cuCtxSynchronize();
}
