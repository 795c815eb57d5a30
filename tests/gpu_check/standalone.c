/* Times cuDNN convolutions with no code of bench's and no NVIDIA header.
 *
 *     standalone LIBRARY... < jobs
 *
 * It loads the libraries in order; NVRTC is optional. Each line of input is a job:
 *
 *     VERB n c h w filters kernel stride pad half math algorithm workspace steps iterations blocks
 *          direction engine knobs [knob value]...
 *
 * `time` measures `steps` (1: convolution; 3: with ReLU and memset) and `starve` understates the
 * workspace. A workspace of -1 is the required one. Each job prints one line of JSON.
 * The directions are 0 for forward, 1 for backward data and 2 for backward filter. An engine of -1
 * runs the legacy algorithm, and any other runs through the graph API with those knobs.
 *
 * There is no gate. Work of a fixed length is put ahead of each block, and the block counts only if
 * its start event has still not fired when the last call has returned. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef void *Handle;
typedef unsigned long long Address;

#define REQUIRED(X)                                                                                \
    X(cuInit, unsigned)                                                                            \
    X(cuDeviceGet, int *, int)                                                                     \
    X(cuDeviceGetAttribute, int *, int, int)                                                       \
    X(cuDevicePrimaryCtxRetain, Handle *, int)                                                     \
    X(cuCtxSetCurrent, Handle)                                                                     \
    X(cuStreamCreate, Handle *, unsigned)                                                          \
    X(cuStreamSynchronize, Handle)                                                                 \
    X(cuEventCreate, Handle *, unsigned)                                                           \
    X(cuEventRecord, Handle, Handle)                                                               \
    X(cuEventQuery, Handle)                                                                        \
    X(cuEventElapsedTime, float *, Handle, Handle)                                                 \
    X(cuMemAlloc_v2, Address *, size_t)                                                            \
    X(cuMemFree_v2, Address)                                                                       \
    X(cuMemHostAlloc, void **, size_t, unsigned)                                                   \
    X(cuMemHostGetDevicePointer_v2, Address *, void *, unsigned)                                   \
    X(cuMemcpyHtoDAsync_v2, Address, const void *, size_t, Handle)                                 \
    X(cuMemsetD8Async, Address, unsigned char, size_t, Handle)                                     \
    X(cuModuleLoadData, Handle *, const void *)                                                    \
    X(cuModuleGetFunction, Handle *, Handle, const char *)                                         \
    X(cuLaunchKernel, Handle, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,          \
      unsigned, Handle, void **, void **)                                                          \
    X(cudnnCreate, Handle *)                                                                       \
    X(cudnnSetStream, Handle, Handle)                                                              \
    X(cudnnCreateTensorDescriptor, Handle *)                                                       \
    X(cudnnCreateFilterDescriptor, Handle *)                                                       \
    X(cudnnCreateConvolutionDescriptor, Handle *)                                                  \
    X(cudnnCreateActivationDescriptor, Handle *)                                                   \
    X(cudnnSetTensor4dDescriptor, Handle, int, int, int, int, int, int)                            \
    X(cudnnSetFilter4dDescriptor, Handle, int, int, int, int, int, int)                            \
    X(cudnnSetConvolution2dDescriptor, Handle, int, int, int, int, int, int, int, int)             \
    X(cudnnSetConvolutionMathType, Handle, int)                                                    \
    X(cudnnSetActivationDescriptor, Handle, int, int, double)                                      \
    X(cudnnGetConvolutionForwardWorkspaceSize, Handle, Handle, Handle, Handle, Handle, int,        \
      size_t *)                                                                                    \
    X(cudnnConvolutionForward, Handle, const void *, Handle, const void *, Handle, const void *,   \
      Handle, int, void *, size_t, const void *, Handle, void *)                                   \
    X(cudnnGetConvolutionBackwardDataWorkspaceSize, Handle, Handle, Handle, Handle, Handle, int,   \
      size_t *)                                                                                    \
    X(cudnnGetConvolutionBackwardFilterWorkspaceSize, Handle, Handle, Handle, Handle, Handle, int, \
      size_t *)                                                                                    \
    X(cudnnConvolutionBackwardData, Handle, const void *, Handle, const void *, Handle,            \
      const void *, Handle, int, void *, size_t, const void *, Handle, void *)                     \
    X(cudnnConvolutionBackwardFilter, Handle, const void *, Handle, const void *, Handle,          \
      const void *, Handle, int, void *, size_t, const void *, Handle, void *)                     \
    X(cudnnBackendCreateDescriptor, int, Handle *)                                                 \
    X(cudnnBackendSetAttribute, Handle, int, int, int64_t, const void *)                           \
    X(cudnnBackendGetAttribute, Handle, int, int, int64_t, int64_t *, void *)                      \
    X(cudnnBackendFinalize, Handle)                                                                \
    X(cudnnBackendExecute, Handle, Handle, Handle)                                                 \
    X(cudnnActivationForward, Handle, Handle, const void *, Handle, const void *, const void *,    \
      Handle, void *)

#define OPTIONAL(X)                                                                                \
    X(nvrtcCreateProgram, Handle *, const char *, const char *, int, const char *const *,          \
      const char *const *)                                                                         \
    X(nvrtcCompileProgram, Handle, int, const char *const *)                                       \
    X(nvrtcGetCUBINSize, Handle, size_t *)                                                         \
    X(nvrtcGetCUBIN, Handle, char *)

#define DECLARE(name, ...) static int (*name)(__VA_ARGS__);
REQUIRED(DECLARE)
OPTIONAL(DECLARE)
static const char *(*cudnnGetErrorString)(int);

enum { NON_BLOCKING = 1, DEVICE_MAP = 2, SM_MAJOR = 75, SM_MINOR = 76, NOT_READY = 600 };
enum { NCHW = 0, FLOAT = 0, HALF = 2, CROSS_CORRELATION = 1, RELU = 1, NOT_PROPAGATE_NAN = 0 };
enum { SPIN_NS = 250000, BALLAST_BYTES = 128 << 20, LONGEST_HOLD = 256, MOST_MISSES = 40 };
enum { FORWARD, BACKWARD_DATA, BACKWARD_FILTER, MOST_KNOBS = 32, ALIGNMENT_BYTES = 32 };

/* The graph API's numbers. cudnn.h adds CUDNN_ to each name, and _DESCRIPTOR to a BACKEND_ one. */
enum {
    BACKEND_CONVOLUTION = 1,
    BACKEND_ENGINE = 2,
    BACKEND_ENGINECFG = 3,
    BACKEND_EXECUTION_PLAN = 5,
    BACKEND_KNOB_CHOICE = 7,
    BACKEND_OPERATION_CONVOLUTION_FORWARD = 10,
    BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER = 11,
    BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA = 12,
    BACKEND_OPERATIONGRAPH = 15,
    BACKEND_VARIANT_PACK = 16,
    BACKEND_TENSOR = 17,
    TYPE_HANDLE = 0,
    TYPE_DATA_TYPE = 1,
    TYPE_INT64 = 3,
    TYPE_FLOAT = 4,
    TYPE_VOID_PTR = 6,
    TYPE_CONVOLUTION_MODE = 7,
    TYPE_KNOB_TYPE = 9,
    TYPE_BACKEND_DESCRIPTOR = 15,
    ATTR_CONVOLUTION_COMP_TYPE = 100,
    ATTR_CONVOLUTION_CONV_MODE = 101,
    ATTR_CONVOLUTION_DILATIONS = 102,
    ATTR_CONVOLUTION_FILTER_STRIDES = 103,
    ATTR_CONVOLUTION_POST_PADDINGS = 104,
    ATTR_CONVOLUTION_PRE_PADDINGS = 105,
    ATTR_CONVOLUTION_SPATIAL_DIMS = 106,
    ATTR_ENGINECFG_ENGINE = 300,
    ATTR_ENGINECFG_KNOB_CHOICES = 302,
    ATTR_EXECUTION_PLAN_HANDLE = 400,
    ATTR_EXECUTION_PLAN_ENGINE_CONFIG = 401,
    ATTR_EXECUTION_PLAN_WORKSPACE_SIZE = 402,
    ATTR_KNOB_CHOICE_KNOB_TYPE = 600,
    ATTR_KNOB_CHOICE_KNOB_VALUE = 601,
    ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA = 700,
    ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA = 706,
    ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA = 712,
    ATTR_OPERATIONGRAPH_HANDLE = 800,
    ATTR_OPERATIONGRAPH_OPS = 801,
    ATTR_TENSOR_BYTE_ALIGNMENT = 900,
    ATTR_TENSOR_DATA_TYPE = 901,
    ATTR_TENSOR_DIMENSIONS = 902,
    ATTR_TENSOR_STRIDES = 903,
    ATTR_TENSOR_UNIQUE_ID = 906,
    ATTR_VARIANT_PACK_UNIQUE_IDS = 1000,
    ATTR_VARIANT_PACK_DATA_POINTERS = 1001,
    ATTR_VARIANT_PACK_WORKSPACE = 1003,
    ATTR_ENGINE_OPERATION_GRAPH = 1300,
    ATTR_ENGINE_GLOBAL_INDEX = 1301,
};
/* In every direction, an operation's other attributes come this far after its alpha. */
enum { TO_BETA = 1, TO_CONV_DESC = 2, TO_W = 3, TO_X = 4, TO_Y = 5 };

#define CHECK(call) check(call, #call)
static void check(int status, const char *call) {
    if (!status) return;
    fprintf(stderr, "%.*s: status %d\n", (int)strcspn(call, "("), call, status);
    exit(1);
}

typedef struct {
    int n, c, h, w, filters, kernel, stride, pad, half, math, algorithm, steps, iterations, blocks;
    int direction, engine, knob_count, knobs[MOST_KNOBS];
    long long workspace_bytes, knob_values[MOST_KNOBS];
    int y_h, y_w;
    Handle plan, pack;
    Address x, weights, y, workspace;
    size_t y_bytes;
} Job;

static Handle stream, cudnn, start, stop, spinner, x_shape, w_shape, y_shape, convolution, relu;
static Address ballast, spun_address;
static volatile unsigned long long *spun; /* cycles, nanoseconds */
static const float ONE = 1, ZERO = 0;

/* The name is one that the simulator knows to spin and then report two words. */
static const char SPINNER[] =
    "extern \"C\" __global__ void bench_clock_probe(unsigned long long *out,\n"
    "                                               unsigned long long ns) {\n"
    "    unsigned long long before, now, first = 0, cycles = 0;\n"
    "    asm volatile(\"mov.u64 %0, %%globaltimer;\" : \"=l\"(before));\n"
    "    while (true) {\n"
    "        asm volatile(\"mov.u64 %0, %%globaltimer;\" : \"=l\"(now));\n"
    "        if (!first && now != before) { first = now; cycles = clock64(); }\n"
    "        if (first && now - first >= ns) break;\n"
    "    }\n"
    "    out[0] = clock64() - cycles;\n"
    "    out[1] = now - first;\n"
    "}\n";

static void load(int count, char **paths) {
    for (int i = 0; i < count; i++)
        if (!dlopen(paths[i], RTLD_LAZY | RTLD_GLOBAL)) fprintf(stderr, "%s\n", dlerror());
#define FIND(name, ...) name = dlsym(RTLD_DEFAULT, #name);
#define INSIST(name, ...) FIND(name) check(!name, "finding " #name);
    REQUIRED(INSIST)
    INSIST(cudnnGetErrorString)
    OPTIONAL(FIND)
}

/* Without it the clock is unknown, and large memsets hold the stream. */
static void build_spinner(int device) {
    int major, minor;
    char architecture[64];
    const char *option = architecture;
    Handle program, module;
    size_t bytes;
    if (!nvrtcGetCUBIN) return;
    CHECK(cuDeviceGetAttribute(&major, SM_MAJOR, device));
    CHECK(cuDeviceGetAttribute(&minor, SM_MINOR, device));
    snprintf(architecture, sizeof architecture, "--gpu-architecture=sm_%d%d", major, minor);
    CHECK(nvrtcCreateProgram(&program, SPINNER, "spinner.cu", 0, NULL, NULL));
    if (nvrtcCompileProgram(program, 1, &option)) {
        fprintf(stderr, "NVRTC cannot compile with %s\n", architecture);
        return;
    }
    CHECK(nvrtcGetCUBINSize(program, &bytes));
    char *image = malloc(bytes);
    CHECK(nvrtcGetCUBIN(program, image));
    CHECK(cuModuleLoadData(&module, image));
    CHECK(cuModuleGetFunction(&spinner, module, "bench_clock_probe"));
    CHECK(cuMemHostAlloc((void **)&spun, 2 * sizeof *spun, DEVICE_MAP));
    CHECK(cuMemHostGetDevicePointer_v2(&spun_address, (void *)spun, 0));
}

static void open_gpu(void) {
    int device;
    Handle context;
    CHECK(cuInit(0));
    CHECK(cuDeviceGet(&device, 0));
    CHECK(cuDevicePrimaryCtxRetain(&context, device));
    CHECK(cuCtxSetCurrent(context));
    CHECK(cuStreamCreate(&stream, NON_BLOCKING));
    CHECK(cuEventCreate(&start, 0));
    CHECK(cuEventCreate(&stop, 0));
    CHECK(cudnnCreate(&cudnn));
    CHECK(cudnnSetStream(cudnn, stream));
    CHECK(cudnnCreateTensorDescriptor(&x_shape));
    CHECK(cudnnCreateTensorDescriptor(&y_shape));
    CHECK(cudnnCreateFilterDescriptor(&w_shape));
    CHECK(cudnnCreateConvolutionDescriptor(&convolution));
    CHECK(cudnnCreateActivationDescriptor(&relu));
    CHECK(cudnnSetActivationDescriptor(relu, RELU, NOT_PROPAGATE_NAN, 0));
    build_spinner(device);
    if (!spinner) CHECK(cuMemAlloc_v2(&ballast, BALLAST_BYTES));
}

/* Random signs and fractions, of size 0.5 to 1: zeros would draw less power than real data. */
static Address random_tensor(size_t count, int half) {
    size_t bytes = count * (half ? 2 : 4);
    void *values = malloc(bytes);
    Address address;
    check(!values, "malloc");
    for (size_t i = 0; i < count; i++) {
        uint32_t bits = (uint32_t)mrand48();
        if (half)
            ((uint16_t *)values)[i] = (bits >> 16 & 0x83ff) | 0x3800;
        else
            ((uint32_t *)values)[i] = (bits & 0x807fffff) | 0x3f000000;
    }
    CHECK(cuMemAlloc_v2(&address, bytes));
    CHECK(cuMemcpyHtoDAsync_v2(address, values, bytes, stream));
    CHECK(cuStreamSynchronize(stream));
    free(values);
    return address;
}

static void prepare(Job *job) {
    int type = job->half ? HALF : FLOAT, r = job->kernel, pad = job->pad, stride = job->stride;
    int h = (job->h + 2 * pad - r) / stride + 1, w = (job->w + 2 * pad - r) / stride + 1;
    CHECK(cudnnSetTensor4dDescriptor(x_shape, NCHW, type, job->n, job->c, job->h, job->w));
    CHECK(cudnnSetTensor4dDescriptor(y_shape, NCHW, type, job->n, job->filters, h, w));
    CHECK(cudnnSetFilter4dDescriptor(w_shape, type, NCHW, job->filters, job->c, r, r));
    CHECK(cudnnSetConvolution2dDescriptor(convolution, pad, pad, stride, stride, 1, 1,
                                          CROSS_CORRELATION, FLOAT));
    CHECK(cudnnSetConvolutionMathType(convolution, job->math));
    job->x = random_tensor((size_t)job->n * job->c * job->h * job->w, job->half);
    job->weights = random_tensor((size_t)job->filters * job->c * r * r, job->half);
    size_t y_count = (size_t)job->n * job->filters * h * w;
    job->y = random_tensor(y_count, job->half); /* A backward pass reads it. */
    job->y_bytes = y_count * (job->half ? 2 : 4);
    job->y_h = h;
    job->y_w = w;
}

static Handle create(int kind) {
    Handle descriptor;
    CHECK(cudnnBackendCreateDescriptor(kind, &descriptor));
    return descriptor;
}

static void set(Handle descriptor, int name, int type, int64_t count, const void *values) {
    CHECK(cudnnBackendSetAttribute(descriptor, name, type, count, values));
}

static void set_number(Handle descriptor, int name, int64_t number) {
    set(descriptor, name, TYPE_INT64, 1, &number);
}

static void set_enum(Handle descriptor, int name, int type, int value) {
    set(descriptor, name, type, 1, &value);
}

static void set_part(Handle descriptor, int name, Handle part) {
    set(descriptor, name, TYPE_BACKEND_DESCRIPTOR, 1, &part);
}

static Handle finalised(Handle descriptor) {
    CHECK(cudnnBackendFinalize(descriptor));
    return descriptor;
}

static Handle graph_tensor(const Job *job, char id, int64_t n, int64_t c, int64_t h, int64_t w) {
    int64_t sizes[] = {n, c, h, w}, strides[] = {c * h * w, h * w, w, 1};
    Handle tensor = create(BACKEND_TENSOR);
    set_enum(tensor, ATTR_TENSOR_DATA_TYPE, TYPE_DATA_TYPE, job->half ? HALF : FLOAT);
    set(tensor, ATTR_TENSOR_DIMENSIONS, TYPE_INT64, 4, sizes);
    set(tensor, ATTR_TENSOR_STRIDES, TYPE_INT64, 4, strides);
    set_number(tensor, ATTR_TENSOR_UNIQUE_ID, id);
    set_number(tensor, ATTR_TENSOR_BYTE_ALIGNMENT, ALIGNMENT_BYTES);
    return finalised(tensor);
}

static Handle graph_operation(const Job *job) {
    const int kinds[] = {BACKEND_OPERATION_CONVOLUTION_FORWARD,
                         BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA,
                         BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER};
    const int alphas[] = {ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA,
                          ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA,
                          ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA};
    int64_t pads[] = {job->pad, job->pad}, strides[] = {job->stride, job->stride}, ones[] = {1, 1};
    Handle settings = create(BACKEND_CONVOLUTION);
    set_enum(settings, ATTR_CONVOLUTION_COMP_TYPE, TYPE_DATA_TYPE, FLOAT);
    set_enum(settings, ATTR_CONVOLUTION_CONV_MODE, TYPE_CONVOLUTION_MODE, CROSS_CORRELATION);
    set_number(settings, ATTR_CONVOLUTION_SPATIAL_DIMS, 2);
    set(settings, ATTR_CONVOLUTION_PRE_PADDINGS, TYPE_INT64, 2, pads);
    set(settings, ATTR_CONVOLUTION_POST_PADDINGS, TYPE_INT64, 2, pads);
    set(settings, ATTR_CONVOLUTION_DILATIONS, TYPE_INT64, 2, ones);
    set(settings, ATTR_CONVOLUTION_FILTER_STRIDES, TYPE_INT64, 2, strides);

    Handle operation = create(kinds[job->direction]);
    int alpha = alphas[job->direction], n = job->n, k = job->filters, r = job->kernel;
    set(operation, alpha, TYPE_FLOAT, 1, &ONE);
    set(operation, alpha + TO_BETA, TYPE_FLOAT, 1, &ZERO);
    set_part(operation, alpha + TO_CONV_DESC, finalised(settings));
    set_part(operation, alpha + TO_W, graph_tensor(job, 'w', k, job->c, r, r));
    set_part(operation, alpha + TO_X, graph_tensor(job, 'x', n, job->c, job->h, job->w));
    set_part(operation, alpha + TO_Y, graph_tensor(job, 'y', n, k, job->y_h, job->y_w));
    return finalised(operation);
}

/* Returns cuDNN's status if it refuses the engine. Descriptors live until the program ends. */
static int build_plan(Job *job, size_t *required) {
    Handle graph = create(BACKEND_OPERATIONGRAPH), engine = create(BACKEND_ENGINE);
    Handle configuration = create(BACKEND_ENGINECFG), choices[MOST_KNOBS];
    int status;
    set_part(graph, ATTR_OPERATIONGRAPH_OPS, graph_operation(job));
    set(graph, ATTR_OPERATIONGRAPH_HANDLE, TYPE_HANDLE, 1, &cudnn);
    set_part(engine, ATTR_ENGINE_OPERATION_GRAPH, finalised(graph));
    set_number(engine, ATTR_ENGINE_GLOBAL_INDEX, job->engine);
    if ((status = cudnnBackendFinalize(engine))) return status;

    set_part(configuration, ATTR_ENGINECFG_ENGINE, engine);
    for (int i = 0; i < job->knob_count; i++) {
        choices[i] = create(BACKEND_KNOB_CHOICE);
        set_enum(choices[i], ATTR_KNOB_CHOICE_KNOB_TYPE, TYPE_KNOB_TYPE, job->knobs[i]);
        set_number(choices[i], ATTR_KNOB_CHOICE_KNOB_VALUE, job->knob_values[i]);
        finalised(choices[i]);
    }
    if (job->knob_count)
        set(configuration, ATTR_ENGINECFG_KNOB_CHOICES, TYPE_BACKEND_DESCRIPTOR, job->knob_count,
            choices);
    if ((status = cudnnBackendFinalize(configuration))) return status;

    job->plan = create(BACKEND_EXECUTION_PLAN);
    set_part(job->plan, ATTR_EXECUTION_PLAN_ENGINE_CONFIG, configuration);
    set(job->plan, ATTR_EXECUTION_PLAN_HANDLE, TYPE_HANDLE, 1, &cudnn);
    if ((status = cudnnBackendFinalize(job->plan))) return status;
    int64_t count, bytes;
    CHECK(cudnnBackendGetAttribute(job->plan, ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, TYPE_INT64, 1,
                                   &count, &bytes));
    *required = bytes;
    return 0;
}

static Handle variant_pack(const Job *job) {
    int64_t ids[] = {'x', 'w', 'y'};
    void *pointers[] = {(void *)job->x, (void *)job->weights, (void *)job->y};
    void *workspace = (void *)job->workspace;
    Handle pack = create(BACKEND_VARIANT_PACK);
    set(pack, ATTR_VARIANT_PACK_UNIQUE_IDS, TYPE_INT64, 3, ids);
    set(pack, ATTR_VARIANT_PACK_DATA_POINTERS, TYPE_VOID_PTR, 3, pointers);
    set(pack, ATTR_VARIANT_PACK_WORKSPACE, TYPE_VOID_PTR, 1, &workspace);
    return finalised(pack);
}

static int ask_workspace(Job *job, size_t *required) {
    if (job->engine >= 0) return build_plan(job, required);
    if (job->direction == BACKWARD_DATA)
        return cudnnGetConvolutionBackwardDataWorkspaceSize(cudnn, w_shape, y_shape, convolution,
                                                            x_shape, job->algorithm, required);
    if (job->direction == BACKWARD_FILTER)
        return cudnnGetConvolutionBackwardFilterWorkspaceSize(cudnn, x_shape, y_shape, convolution,
                                                              w_shape, job->algorithm, required);
    return cudnnGetConvolutionForwardWorkspaceSize(cudnn, x_shape, w_shape, convolution, y_shape,
                                                   job->algorithm, required);
}

static int convolve(const Job *job, size_t workspace_bytes) {
    void *x = (void *)job->x, *w = (void *)job->weights, *y = (void *)job->y;
    void *workspace = (void *)job->workspace;
    if (job->plan) return cudnnBackendExecute(cudnn, job->plan, job->pack);
    if (job->direction == BACKWARD_DATA)
        return cudnnConvolutionBackwardData(cudnn, &ONE, w_shape, w, y_shape, y, convolution,
                                            job->algorithm, workspace, workspace_bytes, &ZERO,
                                            x_shape, x);
    if (job->direction == BACKWARD_FILTER)
        return cudnnConvolutionBackwardFilter(cudnn, &ONE, x_shape, x, y_shape, y, convolution,
                                              job->algorithm, workspace, workspace_bytes, &ZERO,
                                              w_shape, w);
    return cudnnConvolutionForward(cudnn, &ONE, x_shape, x, w_shape, w, convolution, job->algorithm,
                                   workspace, workspace_bytes, &ZERO, y_shape, y);
}

static void iterate(const Job *job) {
    CHECK(convolve(job, job->workspace_bytes));
    if (job->steps == 1) return;
    void *y = (void *)job->y;
    CHECK(cudnnActivationForward(cudnn, relu, &ONE, y_shape, y, &ZERO, y_shape, y));
    CHECK(cuMemsetD8Async(job->y, 0, job->y_bytes, stream));
}

static void spin(unsigned long long ns) {
    void *arguments[] = {&spun_address, &ns};
    CHECK(cuLaunchKernel(spinner, 1, 1, 1, 1, 1, 1, 0, stream, arguments, NULL));
}

/* Whether the whole block was queued before it began. */
static int run_block(const Job *job, int hold) {
    if (spinner) spin((unsigned long long)hold * SPIN_NS);
    for (int i = 0; !spinner && i < hold; i++)
        CHECK(cuMemsetD8Async(ballast, 0, BALLAST_BYTES, stream));
    iterate(job); /* refills the cache */
    CHECK(cuEventRecord(start, stream));
    for (int i = 0; i < job->iterations; i++) iterate(job);
    CHECK(cuEventRecord(stop, stream));
    if (spinner) spin(SPIN_NS);
    int queued = cuEventQuery(start) == NOT_READY;
    CHECK(cuStreamSynchronize(stream));
    return queued;
}

/* As many blocks again go first, to settle the clock. */
static void time_job(const Job *job) {
    double total_ns = 0, cycles = 0, spun_ns = 0;
    int hold = 2, misses = 0;
    for (int block = -job->blocks; block < job->blocks; block++) {
        float ms;
        while (!run_block(job, hold)) {
            if (hold < LONGEST_HOLD) hold *= 2;
            if (++misses < MOST_MISSES) continue;
            printf(", \"problem\": \"the host could not get ahead of the GPU\"");
            return;
        }
        if (block < 0) continue;
        CHECK(cuEventElapsedTime(&ms, start, stop));
        total_ns += ms * 1e6;
        if (spinner && spun[1] < 1.1 * SPIN_NS) { /* a longer one was pre-empted */
            cycles += spun[0];
            spun_ns += spun[1];
        }
    }
    printf(", \"queued_ns\": %.1f", total_ns / job->blocks / job->iterations);
    if (spun_ns) printf(", \"gpu_mhz\": %.1f", 1000 * cycles / spun_ns);
}

/* The buffer keeps its full size, so a call that ignores the size overruns nothing. */
static void starve(const Job *job) {
    const char *labels[] = {"one_byte_short", "half", "none"};
    size_t sizes[] = {job->workspace_bytes - 1, job->workspace_bytes / 2, 0};
    for (int i = 0; job->workspace_bytes && i < 3; i++) {
        int status = convolve(job, sizes[i]);
        CHECK(cuStreamSynchronize(stream));
        printf(", \"%s\": \"%s (%d)\"", labels[i], cudnnGetErrorString(status), status);
    }
}

static void run_job(const char *verb, Job *job) {
    size_t required = 0;
    prepare(job);
    int status = ask_workspace(job, &required);
    if (job->workspace_bytes < 0) job->workspace_bytes = required;
    printf("{\"required_bytes\": %zu", required);
    int no_memory =
        !status && job->workspace_bytes && cuMemAlloc_v2(&job->workspace, job->workspace_bytes);
    if (!status && job->plan) job->pack = variant_pack(job);
    if (no_memory)
        printf(", \"problem\": \"the workspace cannot be allocated\"");
    else if (!status && job->plan && (size_t)job->workspace_bytes < required)
        /* A variant pack has no size for its workspace, so the engine would write past the end. */
        printf(", \"problem\": \"the engine needs more workspace than it was given\"");
    else if (status || (status = convolve(job, job->workspace_bytes)))
        printf(", \"problem\": \"%s (%d)\"", cudnnGetErrorString(status), status);
    else if (!strcmp(verb, "starve"))
        starve(job);
    else
        time_job(job);
    CHECK(cuStreamSynchronize(stream));
    puts("}");
    fflush(stdout);
    Address buffers[] = {job->x, job->weights, job->y, job->workspace};
    for (int i = 0; i < 4; i++)
        if (buffers[i]) CHECK(cuMemFree_v2(buffers[i]));
}

static void read_candidate(Job *job) {
    int fields = scanf("%d %d %d", &job->direction, &job->engine, &job->knob_count);
    check(fields != 3 || job->direction < FORWARD || job->direction > BACKWARD_FILTER ||
              job->knob_count < 0 || job->knob_count > MOST_KNOBS,
          "reading a job's direction and engine");
    for (int i = 0; i < job->knob_count; i++)
        check(scanf("%d %lld", &job->knobs[i], &job->knob_values[i]) != 2, "reading a knob");
}

int main(int argc, char **argv) {
    load(argc - 1, argv + 1);
    open_gpu();
    for (;;) {
        char verb[16];
        Job job = {0};
        int fields = scanf("%15s %d %d %d %d %d %d %d %d %d %d %d %lld %d %d %d", verb, &job.n,
                           &job.c, &job.h, &job.w, &job.filters, &job.kernel, &job.stride, &job.pad,
                           &job.half, &job.math, &job.algorithm, &job.workspace_bytes, &job.steps,
                           &job.iterations, &job.blocks);
        if (fields == EOF) return 0;
        check(fields != 16 || job.stride < 1, "reading a job");
        read_candidate(&job);
        run_job(verb, &job);
    }
}
