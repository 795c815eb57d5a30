//
// It prints "name: value" lines, and exits with 1 if a call fails or the output is wrong.
//   stream_ns  one iteration of a free-running loop
//   queued_ns  one iteration when all its calls were submitted beforehand: the GPU's own pace
//   host_ns    the host's time in one such iteration's calls
//   conv_ns    the median of one convolution, likewise queued, between two events
#include <cuda.h>
#include <cudnn.h>
#include <nvrtc.h>

#include <algorithm>
#include <climits> // @if legacy bias relu
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <vector>

namespace {

// The sizes of a tensor are N, C, then the spatial ones, whatever the layout.
using Sizes = std::vector<int>; // @if legacy
using Sizes = std::vector<int64_t>; // @if graph
// @insert step_kinds
struct Step {
    StepKind kind;
    size_t scratch_bytes; // what the step clears in place of the result // @if scratch
};
// @if knobs
struct Knob {
    int type; // a cudnnBackendKnobType_t
    int64_t value;
};
// @end
// @if variables
struct Variable {
    const char *name, *value;
};
// @end

// ---- The case ----

// @insert case

// ---- Failures ----

[[noreturn]] void fail(const char *what, const char *why) {
    printf("failed: %.*s: %s\n", (int)strcspn(what, "("), what, why);
    exit(1);
}

void check(CUresult status, const char *call) {
    if (status == CUDA_SUCCESS) return;
    const char *name = "an unknown error";
    cuGetErrorName(status, &name);
    fail(call, name);
}

void check(cudnnStatus_t status, const char *call) {
    if (status != CUDNN_STATUS_SUCCESS) fail(call, cudnnGetErrorString(status));
}

void check(nvrtcResult status, const char *call) {
    if (status != NVRTC_SUCCESS) fail(call, nvrtcGetErrorString(status));
}

#define CHECK(call) check(call, #call)

// ---- The device, and this program's own kernels ----

const char KERNEL_SOURCE[] = R"cuda(
// @insert kernels
)cuda";

CUdevice device;
CUstream stream;
CUmodule module;
cudnnHandle_t cudnn;

int attribute(CUdevice_attribute which) {
    int value;
    CHECK(cuDeviceGetAttribute(&value, which, device));
    return value;
}

void compile_kernels() {
    char architecture[64];
    snprintf(architecture, sizeof architecture, "--gpu-architecture=sm_%d%d",
             attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR),
             attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR));
    const char *options[] = {architecture, "--std=c++14"};
    nvrtcProgram program;
    size_t bytes;
    CHECK(nvrtcCreateProgram(&program, KERNEL_SOURCE, "kernels.cu", 0, nullptr, nullptr));
    CHECK(nvrtcCompileProgram(program, 2, options));
    CHECK(nvrtcGetCUBINSize(program, &bytes));
    std::vector<char> image(bytes);
    CHECK(nvrtcGetCUBIN(program, image.data()));
    CHECK(cuModuleLoadData(&module, image.data()));
}

void open_device() {
    for (const Variable &variable : VARIABLES) setenv(variable.name, variable.value, 1); // @if variables
    CUcontext context;
    char name[256];
    int cuda_version;
    CHECK(cuInit(0));
    CHECK(cuDeviceGet(&device, 0));
    CHECK(cuDeviceGetName(name, sizeof name, device));
    CHECK(cuDriverGetVersion(&cuda_version));
    printf("device: %s\ncuda: %d\ncudnn: %zu\n", name, cuda_version, cudnnGetVersion());
    CHECK(cuDevicePrimaryCtxRetain(&context, device));
    CHECK(cuCtxSetCurrent(context));
    CHECK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    CHECK(cudnnCreate(&cudnn));
    CHECK(cudnnSetStream(cudnn, stream));
    compile_kernels();
}

CUdeviceptr allocate(size_t bytes) {
    CUdeviceptr address = 0;
    if (bytes) CHECK(cuMemAlloc(&address, bytes));
    return address;
}

// Each kernel takes a pointer and a number.
struct Kernel {
    CUfunction function = nullptr;
    unsigned long long arguments[2] = {};
    unsigned blocks = 1, threads = 1;

    Kernel() = default;
    Kernel(const char *name, CUdeviceptr address, unsigned long long number)
        : arguments{address, number} {
        CHECK(cuModuleGetFunction(&function, module, name));
    }

    // @if relu_kernel fill cold
    // Gives the kernel enough threads to work through so many bytes.
    Kernel &covering(size_t bytes) {
        threads = 256;
        const size_t most = 32 * attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
        blocks = std::min(most, (bytes - 1) / (16 * threads) + 1);
        return *this;
    }

    // @end
    void launch() {
        void *pointers[] = {&arguments[0], &arguments[1]};
        CHECK(cuLaunchKernel(function, blocks, 1, 1, threads, 1, 1, 0, stream, pointers, nullptr));
    }
};

// ---- Tensors ----

uint32_t random_bits() { return (uint32_t)mrand48(); }

struct Tensor {
    Sizes sizes, strides;
    cudnnDataType_t type = DATA_TYPE;
    size_t count = 1, width = 0;
    std::vector<unsigned char> host;
    CUdeviceptr address = 0;
    cudnnTensorDescriptor_t descriptor = nullptr; // @if legacy bias relu

    Tensor() = default;
    Tensor(const Sizes &shape, cudnnDataType_t stored)
        : sizes(shape), strides(shape), type(stored) {
        Sizes innermost_first;
        if (LAYOUT == CUDNN_TENSOR_NHWC) innermost_first.push_back(1);
        for (int axis = sizes.size() - 1; axis >= 0; axis--)
            if (axis != 1 || LAYOUT == CUDNN_TENSOR_NCHW) innermost_first.push_back(axis);
        for (int axis : innermost_first) {
            strides[axis] = count;
            count *= sizes[axis];
        }
        width = type == CUDNN_DATA_FLOAT ? 4 : type == CUDNN_DATA_INT8 ? 1 : 2;
        host.resize(count * width);
        address = allocate(host.size());
    }

    // @if legacy bias relu
    void describe_to_legacy_api() {
        if (descriptor) return;
        if (count > INT_MAX) fail("a tensor", "too large for the legacy API");
        const std::vector<int> dimensions(sizes.begin(), sizes.end());
        const std::vector<int> steps(strides.begin(), strides.end());
        CHECK(cudnnCreateTensorDescriptor(&descriptor));
        CHECK(cudnnSetTensorNdDescriptor(descriptor, type, sizes.size(), dimensions.data(),
                                         steps.data()));
    }

    // @end
    void *data() const { return (void *)address; }
    int fraction_bits() const { return type == CUDNN_DATA_HALF ? 10 : 8 * width - 9; }
    int exponent_bias() const { return type == CUDNN_DATA_HALF ? 15 : 127; }

    void randomise() {
        for (size_t i = 0; i < count; i++) {
            const uint32_t negative = random_bits() & 1;
            // @if int8
            if (type == CUDNN_DATA_INT8) {
                host[i] = (1 + random_bits() % LARGEST_INT8) * (negative ? -1 : 1);
                continue;
            }
            // @end
            uint32_t bits = negative << (8 * width - 1) |
                            (exponent_bias() + EXPONENT) << fraction_bits() |
                            random_bits() >> (32 - fraction_bits());
            memcpy(&host[i * width], &bits, width);
        }
        CHECK(cuMemcpyHtoDAsync(address, host.data(), host.size(), stream));
        CHECK(cuStreamSynchronize(stream));
    }

    double at(const Sizes &index) const {
        size_t offset = 0;
        for (size_t axis = 0; axis < sizes.size(); axis++) offset += index[axis] * strides[axis];
        uint32_t bits = 0;
        memcpy(&bits, &host[offset * width], width);
        if (type == CUDNN_DATA_INT8) return (int8_t)bits; // @if int8
        const int all_ones = 2 * exponent_bias() + 1, exponent = bits >> fraction_bits() & all_ones;
        if (exponent == all_ones) return NAN;
        const double fraction = ldexp(bits & ((1u << fraction_bits()) - 1), -fraction_bits());
        const double size =
            ldexp(fraction + (exponent > 0), std::max(exponent, 1) - exponent_bias());
        return bits >> (8 * width - 1) ? -size : size;
    }

    // The index of the nth element, counting in the order of `sizes`.
    Sizes index_of(size_t n) const {
        Sizes index = sizes;
        for (int axis = sizes.size() - 1; axis >= 0; n /= sizes[axis--])
            index[axis] = n % sizes[axis];
        return index;
    }
};

const float ZERO = 0;
const float ONE = 1; // @if bias relu
Tensor x, w, y;
Tensor bias; // @if fused bias
Tensor &result = y; // @if forward
Tensor &result = x; // x holds dx, which is computed from w and from dy in y. // @if backward_data
Tensor &result = w; // w holds dw, which is computed from x and from dy in y. // @if backward_filter
CUdeviceptr workspace;
size_t workspace_bytes;

void make_tensors() {
    x = Tensor(X, DATA_TYPE), w = Tensor(W, DATA_TYPE), y = Tensor(Y, DATA_TYPE);
    for (Tensor *operand : {&x, &w, &y})
        if (operand != &result) operand->randomise();
    // @if fused bias
    Sizes per_channel(result.sizes.size(), 1);
    per_channel[1] = result.sizes[1];
    bias = Tensor(per_channel, BIAS_TYPE);
    bias.randomise();
    // @end
}

void allocate_workspace(size_t required) {
    workspace_bytes = WORKSPACE_BYTES < 0 ? required : (size_t)WORKSPACE_BYTES;
    printf("workspace_required_bytes: %zu\nworkspace_given_bytes: %zu\n", required,
           workspace_bytes);
    if (required > workspace_bytes) fail("the workspace", "the call needs more than the limit");
    workspace = allocate(workspace_bytes);
}

// @insert convolution

// ---- One iteration ----

cudnnActivationDescriptor_t relu; // @if relu
Kernel relu_kernel; // @if relu_kernel
std::vector<Kernel> fills(SEQUENCE.size()); // by position in SEQUENCE // @if fill
Kernel flush; // @if cold
CUdeviceptr scratch; // @if scratch

// @if scratch
CUdeviceptr cleared_by(const Step &step) { return step.scratch_bytes ? scratch : result.address; }
size_t bytes_of(const Step &step) {
    return step.scratch_bytes ? step.scratch_bytes : result.host.size();
}

// @end
// @if prepared_steps
void prepare_steps() {
    result.describe_to_legacy_api(); // @if bias relu
    bias.describe_to_legacy_api(); // @if bias
    // @if relu
    CHECK(cudnnCreateActivationDescriptor(&relu));
    CHECK(cudnnSetActivationDescriptor(relu, CUDNN_ACTIVATION_RELU, CUDNN_NOT_PROPAGATE_NAN, 0));
    // @end
    // @if relu_kernel
    char name[32];
    snprintf(name, sizeof name, "bench_relu%d", (int)(8 * result.width));
    relu_kernel = Kernel(name, result.address, result.count).covering(result.host.size());
    // @end
    // @if scratch
    size_t scratch_bytes = 0;
    for (const Step &step : SEQUENCE) scratch_bytes = std::max(scratch_bytes, step.scratch_bytes);
    scratch = allocate(scratch_bytes);
    // @end
    // @if fill
    for (size_t position = 0; position < SEQUENCE.size(); position++) {
        const Step &step = SEQUENCE[position];
        if (step.kind != FILL) continue;
        const size_t bytes = bytes_of(step);
        fills[position] = Kernel("bench_fill", cleared_by(step), bytes).covering(bytes);
    }
    // @end
    // @if cold
    const size_t flush_bytes = 4 * (size_t)attribute(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE);
    const CUdeviceptr zeros = allocate(flush_bytes);
    CHECK(cuMemsetD8Async(zeros, 0, flush_bytes, stream));
    flush = Kernel("bench_flush", zeros, flush_bytes).covering(flush_bytes);
    // @end
}

// @end
void run_step(size_t position) {
    const Step &step = SEQUENCE[position];
    if (step.kind == CONV) convolve();
    // @if bias
    if (step.kind == BIAS)
        CHECK(cudnnAddTensor(cudnn, &ONE, bias.descriptor, bias.data(), &ONE, result.descriptor,
                             result.data()));
    // @end
    // @if relu
    if (step.kind == RELU)
        CHECK(cudnnActivationForward(cudnn, relu, &ONE, result.descriptor, result.data(), &ZERO,
                                     result.descriptor, result.data()));
    // @end
    // @if memset
    if (step.kind == MEMSET) CHECK(cuMemsetD8Async(cleared_by(step), 0, bytes_of(step), stream));
    // @end
    if (step.kind == RELU_KERNEL) relu_kernel.launch(); // @if relu_kernel
    if (step.kind == FILL) fills[position].launch(); // @if fill
}

// ---- The output check ----

// @if forward backward_filter
// Returns the element of x that a tap of the filter meets for one element of y, or 0 for padding.
double x_under(const Sizes &output, const Sizes &tap) {
    Sizes input = output;
    input[1] = output[1] / (W[0] / GROUPS) * W[1] + tap[1];
    for (size_t i = 0, axis = 2; axis < X.size(); i++, axis++) {
        input[axis] = output[axis] * STRIDE[i] - PAD[i] + tap[axis] * DILATION[i];
        if (input[axis] < 0 || input[axis] >= X[axis]) return 0;
    }
    return x.at(input);
}

// @end
// @if forward
double sum_at(const Sizes &output) {
    const size_t taps = w.count / W[0];
    double sum = 0;
    for (size_t n = 0; n < taps; n++) {
        const Sizes tap = w.index_of(output[1] * taps + n);
        sum += x_under(output, tap) * w.at(tap);
    }
    return sum;
}
// @end
// @if backward_data
double sum_at(const Sizes &input) {
    const size_t filters = W[0] / GROUPS, taps = w.count / W[0] / W[1];
    const size_t first_filter = input[1] / W[1] * filters, channel = input[1] % W[1];
    Sizes output = input;
    double sum = 0;
    for (size_t filter = first_filter; filter < first_filter + filters; filter++)
        for (size_t n = 0; n < taps; n++) {
            const Sizes tap = w.index_of((filter * W[1] + channel) * taps + n);
            output[1] = filter;
            bool lands = true;
            for (size_t i = 0, axis = 2; axis < X.size(); i++, axis++) {
                const int64_t start = input[axis] + PAD[i] - tap[axis] * DILATION[i];
                output[axis] = start / STRIDE[i];
                lands &= start >= 0 && start % STRIDE[i] == 0 && output[axis] < Y[axis];
            }
            if (lands) sum += y.at(output) * w.at(tap);
        }
    return sum;
}
// @end
// @if backward_filter
double sum_at(const Sizes &tap) {
    const size_t images = Y[0], positions = y.count / images / Y[1];
    double sum = 0;
    for (size_t image = 0; image < images; image++)
        for (size_t n = 0; n < positions; n++) {
            const Sizes output = y.index_of((image * Y[1] + tap[0]) * positions + n);
            sum += x_under(output, tap) * y.at(output);
        }
    return sum;
}
// @end

double expected_at(const Sizes &index) {
    double value = ALPHA * sum_at(index);
    value += bias.at(bias.index_of(index[1])); // @if fused
    value = std::max(0.0, value); // @if conv_bias_relu
    value = std::max(-128.0, std::min(127.0, value)); // @if int8
    return value;
}

bool output_is_right() {
    // @if fused
    // The result starts wrong, but finite, since the fused call may multiply it by 0.
    CHECK(cuMemsetD8Async(result.address, 0xf7, result.host.size(), stream));
    // @else
    // The result starts wrong: all ones is a NaN in every float.
    CHECK(cuMemsetD8Async(result.address, 0xff, result.host.size(), stream));
    // @end
    convolve();
    CHECK(cuMemcpyDtoHAsync(result.host.data(), result.address, result.host.size(), stream));
    CHECK(cuStreamSynchronize(stream));
    double squares = 0, largest = 0;
    for (size_t i = 0; i < CHECKED_ELEMENTS; i++) {
        const size_t n = result.count > CHECKED_ELEMENTS ? random_bits() % result.count : i;
        const Sizes index = result.index_of(n);
        double error = fabs(result.at(index) - expected_at(index)) / TYPICAL_OUTPUT;
        if (error < 0.501) error = 0; // int8 is rounded to a whole number. // @if int8
        squares += error * error;
        largest = std::max(largest, error);
    }
    const double rms = sqrt(squares / CHECKED_ELEMENTS);
    const bool right = rms <= RMS_BOUND && largest <= MAX_BOUND;
    printf("error_rms: %.3g\nerror_max: %.3g\noutput: %s\n", rms, largest,
           right ? "right" : "WRONG");
    return right;
}

// ---- Timing ----

const double GATE_LIMIT_NS = 250e6, CLOCK_PROBE_NS = 200e3, BLOCK_NS = 20e6;
const int MOST_QUEUED = 320; // launches and events: well short of filling the launch queue

// Host memory that the gate and the clock probe share with this program.
struct Shared {
    volatile unsigned open, expired;
    volatile unsigned long long cycles, span_ns;
} *shared;
Kernel gate, clock_probe;
std::vector<CUevent> events;
size_t events_used;

enum Pass { STREAM, QUEUED, QUEUED_CONVOLUTIONS };
struct Sample {
    std::vector<double> spans_ns; // one for each pair of events
    double iterations = 0, total_ns = 0, host_ns = 0, cycles = 0, cycles_ns = 0;
};

double now_ns() {
    timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1e9 + now.tv_nsec;
}

void record_event() { CHECK(cuEventRecord(events.at(events_used++), stream)); }

// Returns the host's time in the steps' calls.
double submit(int iterations, Pass pass, bool timed) {
    const bool around_steps = timed && pass == QUEUED_CONVOLUTIONS;
    const bool around_iterations = timed && !around_steps; // but not the flush // @if cold
    const bool around_all = timed && !around_steps; // @if warm
    double host_ns = 0;
    if (around_all) record_event(); // @if warm
    for (int i = 0; i < iterations; i++) {
        flush.launch(); // @if cold
        if (around_iterations) record_event(); // @if cold
        const double began = now_ns();
        for (size_t position = 0; position < SEQUENCE.size(); position++) {
            const bool bracketed = around_steps && SEQUENCE[position].kind == CONV;
            if (bracketed) record_event();
            run_step(position);
            if (bracketed) record_event();
        }
        host_ns += now_ns() - began;
        if (around_iterations) record_event(); // @if cold
    }
    if (around_all) record_event(); // @if warm
    return host_ns;
}

// False if the gate gave up waiting, as when a call blocks behind it.
bool run_block(int iterations, Pass pass, Sample &sample) {
    events_used = shared->open = shared->expired = 0;
    if (pass == STREAM)
        submit(1, pass, false); // so that the GPU is not waiting for the first launch
    else
        gate.launch();
    const double host_ns = submit(iterations, pass, true);
    clock_probe.launch();
    shared->open = 1;
    CHECK(cuStreamSynchronize(stream));
    if (shared->expired) return false;
    for (size_t i = 0; i < events_used; i += 2) {
        float ms;
        CHECK(cuEventElapsedTime(&ms, events[i], events[i + 1]));
        sample.spans_ns.push_back(ms * 1e6);
        sample.total_ns += ms * 1e6;
    }
    sample.iterations += iterations;
    sample.host_ns += host_ns;
    if (shared->span_ns < 1.1 * CLOCK_PROBE_NS) { // A longer one was pre-empted.
        sample.cycles += shared->cycles;
        sample.cycles_ns += shared->span_ns;
    }
    return true;
}

// Empty if not even one iteration can be queued.
Sample measure(Pass pass, double pace_ns, double duration_ns) {
    // @if cold
    const int events_each = pass == QUEUED_CONVOLUTIONS ? 2 * SEQUENCE.size() : 2;
    const double most = MOST_QUEUED / (LAUNCHES_PER_ITERATION + 1 + events_each);
    // @else
    const int events_each = pass == QUEUED_CONVOLUTIONS ? 2 * SEQUENCE.size() : 0;
    const double most = pass == STREAM ? 1e5 : MOST_QUEUED / (LAUNCHES_PER_ITERATION + events_each);
    // @end
    int iterations = std::max(1.0, std::min(most, std::min(BLOCK_NS, duration_ns) / pace_ns));
    Sample sample;
    const double began = now_ns();
    while (iterations && (!sample.iterations || now_ns() - began < duration_ns))
        if (!run_block(iterations, pass, sample)) iterations /= 2;
    return iterations ? sample : Sample();
}

// Runs each kernel once, since loading one behind the closed gate would block. Returns the time of
// one iteration.
double prepare_timing() {
    CUdeviceptr address;
    CHECK(cuMemHostAlloc((void **)&shared, sizeof *shared, CU_MEMHOSTALLOC_DEVICEMAP));
    CHECK(cuMemHostGetDevicePointer(&address, shared, 0));
    gate = Kernel("bench_gate", address, GATE_LIMIT_NS);
    clock_probe = Kernel("bench_clock_probe", address + 2 * sizeof(unsigned), CLOCK_PROBE_NS);
    events.resize(MOST_QUEUED + 2 * SEQUENCE.size());
    for (CUevent &event : events) CHECK(cuEventCreate(&event, CU_EVENT_DEFAULT));
    shared->open = 1;
    gate.launch();
    CHECK(cuStreamSynchronize(stream)); // before run_block closes the gate
    Sample tries; // The first loads kernels, and any other may be disturbed.
    for (int i = 0; i < 4; i++) run_block(1, STREAM, tries);
    double least_ns = INFINITY;
    for (double span_ns : tries.spans_ns) least_ns = std::min(least_ns, span_ns);
    return std::max(1000.0, least_ns);
}

void print_pass(const char *name, const Sample &sample) {
    printf("%s_ns: %.0f\n", name, sample.total_ns / sample.iterations);
    if (sample.cycles_ns)
        printf("%s_gpu_mhz: %.0f\n", name, 1e3 * sample.cycles / sample.cycles_ns);
}

void time_case() {
    const double pace_ns = prepare_timing();
    measure(STREAM, pace_ns, WARM_UP_NS);
    print_pass("stream", measure(STREAM, pace_ns, SAMPLE_NS));
    measure(QUEUED, pace_ns, WARM_UP_NS);
    const Sample queued = measure(QUEUED, pace_ns, SAMPLE_NS);
    if (!queued.iterations) {
        puts("not_measured: queued times, since the calls block the host while the GPU is held");
        return;
    }
    print_pass("queued", queued);
    printf("host_ns: %.0f\n", queued.host_ns / queued.iterations);
    std::vector<double> spans_ns = measure(QUEUED_CONVOLUTIONS, pace_ns, SAMPLE_NS).spans_ns;
    std::sort(spans_ns.begin(), spans_ns.end());
    if (!spans_ns.empty()) printf("conv_ns: %.0f\n", spans_ns[spans_ns.size() / 2]);
}

} // namespace

int main() {
    setvbuf(stdout, nullptr, _IOLBF, 0); // so that a crash loses no line
    open_device();
    make_tensors();
    prepare_convolution();
    prepare_steps(); // @if prepared_steps
    const bool right = output_is_right();
    time_case();
    return right ? 0 : 1;
}
