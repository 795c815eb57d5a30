/* cuLaunchKernel. The kernels of kernels/ are known by name; each takes a pointer and a number. */
#include "driver.h"

enum { ARGUMENTS = 2, PACKET_BYTES = 16, MAX_THREADS = 1024, MAX_GRID_YZ = 65535 };
static const uint64_t LONGEST_NS = 1ull << 60;

static CUresult read_extra(const Kernel *kernel, void **extra, uint64_t *arguments) {
    const void *buffer = NULL;
    const size_t *bytes = NULL;
    for (; *extra != CU_LAUNCH_PARAM_END; extra += 2) {
        if (*extra == CU_LAUNCH_PARAM_BUFFER_POINTER)
            buffer = extra[1];
        else if (*extra == CU_LAUNCH_PARAM_BUFFER_SIZE)
            bytes = extra[1];
        else
            return INVALID("unknown key %p in extra", *extra);
    }
    if (!buffer || !bytes) return INVALID("extra needs both a buffer and its size");
    if (*bytes != (size_t)kernel->parameter_bytes)
        return INVALID("%s takes %d bytes of arguments, not %zu", kernel->name,
                       kernel->parameter_bytes, *bytes);
    memcpy(arguments, buffer, *bytes);
    return CUDA_SUCCESS;
}

static CUresult read_arguments(const Kernel *kernel, void **params, void **extra,
                               uint64_t *arguments) {
    if (kernel->parameters != ARGUMENTS || !kernel->all_64_bit)
        return INVALID("%s does not have the two 64-bit parameters that are modelled",
                       kernel->name);
    if (!params == !extra) return INVALID("give exactly one of kernelParams and extra");
    if (extra) return read_extra(kernel, extra, arguments);
    for (int i = 0; i < ARGUMENTS; i++) {
        NOT_NULL(params[i]);
        memcpy(&arguments[i], params[i], sizeof *arguments);
    }
    return CUDA_SUCCESS;
}

/* A kernel that spins and reports through two words of mapped host memory. */
static CUresult describe_spinner(Work *work, WorkKind kind, int word_bytes, uint64_t address,
                                 uint64_t ns) {
    work->kind = kind;
    work->ns = MIN(ns, LONGEST_NS);
    work->mapped = (Range){address, 2 * word_bytes};
    Allocation *allocation = sim_allocation(work->mapped);
    if (!allocation || !allocation->mapped || address % word_bytes)
        return INVALID("%s needs two aligned words of mapped host memory", work->kernel->name);
    return CUDA_SUCCESS;
}

static CUresult describe_relu(Work *work, Format format, uint64_t address, uint64_t count) {
    int width = sim_format_bytes(format);
    Range range = {address, MIN(count, UINT64_MAX / width) * width};
    work->ns = sim_kernel_ns(0, 2.0 * range.bytes);
    work->effect = (Effect){.kind = RELU, .target = range, .format = format};
    return sim_check_range(range);
}

static CUresult describe_flush(Work *work, uint64_t address, uint64_t bytes) {
    work->ns = sim_kernel_ns(0, bytes);
    work->effect = (Effect){.sources = {{address, bytes}}};
    return sim_check_range(work->effect.sources[0]);
}

/* Each row of the grid reads one half and writes the other. The copied bytes are not modelled. */
static CUresult describe_copy(Work *work, uint64_t address, uint64_t bytes) {
    double moved = (double)bytes * work->grid[1];
    bool in_l2 = bytes <= (uint64_t)sim.l2_bytes;
    work->ns = in_l2 ? sim_kernel_ns(moved / sim.l2_gbps, 0) : sim_kernel_ns(0, moved);
    work->effect = (Effect){
        .kind = FILL,
        .value = POISON,
        .sources = {{address, bytes / 2}},
        .target = {address + bytes / 2, bytes / 2},
    };
    return sim_check_range((Range){address, bytes});
}

static CUresult describe(Work *work, uint64_t address, uint64_t number) {
    const char *name = work->kernel->name;
    if (!strcmp(name, "bench_gate")) return describe_spinner(work, GATE, 4, address, number);
    if (!strcmp(name, "bench_clock_probe"))
        return describe_spinner(work, CLOCK_PROBE, 8, address, number);
    if (!strcmp(name, "bench_watcher")) return describe_spinner(work, WATCHER, 8, address, number);
    if (!strcmp(name, "bench_empty")) {
        work->ns = sim.empty_ns;
        return CUDA_SUCCESS;
    }
    if (address % PACKET_BYTES) return INVALID("%s is given a misaligned pointer", name);
    if (!strcmp(name, "bench_relu32")) return describe_relu(work, FP32, address, number);
    if (!strcmp(name, "bench_relu16")) return describe_relu(work, FP16, address, number);
    if (!strcmp(name, "bench_relu8")) return describe_relu(work, INT8, address, number);
    if (!strcmp(name, "bench_flush")) return describe_flush(work, address, number);
    if (!strcmp(name, "bench_copy")) return describe_copy(work, address, number);
    if (strcmp(name, "bench_fill"))
        return sim_violation(CUDA_ERROR_NOT_SUPPORTED, "kernel %s is not modelled", name);
    work->ns = sim_kernel_ns(0, number);
    work->effect = (Effect){.kind = FILL, .target = {address, number}};
    return sim_check_range(work->effect.target);
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream stream_handle, void **params, void **extra) {
    CONTEXT_CALL(CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES);
    REQUIRE(Kernel, kernel, FUNCTION, function);
    Stream *stream;
    TRY(sim_find_stream(stream_handle, &stream));
    double threads = (double)block_x * block_y * block_z;
    if (!threads || threads > MAX_THREADS || !grid_x || !grid_y || !grid_z || grid_x > INT32_MAX ||
        MAX(grid_y, grid_z) > MAX_GRID_YZ || shared_bytes > 48 << 10)
        return INVALID("the grid, block or shared memory size is out of range");
    uint64_t arguments[ARGUMENTS];
    TRY(read_arguments(kernel, params, extra, arguments));
    Work work = {
        .kind = KERNEL,
        .kernel = kernel,
        .grid = {grid_x, grid_y, grid_z},
        .block = {block_x, block_y, block_z},
    };
    TRY(describe(&work, arguments[0], arguments[1]));
    return sim_launch(stream, &work);
}
