/* What each algorithm supports, needs and launches. Every figure is an assumption. The support
 * follows cuDNN 9.14 on an H200, as far as the checks in results/h200 tried it. */
#include <math.h>

#include "dnn.h"

#define ALGO(name) CUDNN_CONVOLUTION_FWD_ALGO_##name
#define NEEDS(condition, status, reason) \
    TRY((condition) ? CUDNN_STATUS_SUCCESS : dnn_fail(BY_MAJOR(NOT_SUPPORTED, status), reason))

enum { N, C, D, H, W };
enum { FFT_TILE = 32, LARGEST_FFT = 256, MOST_ROUNDS = 1500 };

/* A backward algorithm is modelled as the forward one that works in the same way. */
typedef struct {
    const char *name;
    cudnnConvolutionFwdAlgo_t method;
    bool atomic;
} Algorithm;

#define LIKE_FORWARD(name) {#name, ALGO(name), false}
#define DATA(name) [CUDNN_CONVOLUTION_BWD_DATA_ALGO_##name]
#define FILTER(name) [CUDNN_CONVOLUTION_BWD_FILTER_ALGO_##name]

static const Algorithm algorithms[][ALGO(COUNT)] = {
    [FORWARD] =
        {
            LIKE_FORWARD(IMPLICIT_GEMM),
            LIKE_FORWARD(IMPLICIT_PRECOMP_GEMM),
            LIKE_FORWARD(GEMM),
            LIKE_FORWARD(DIRECT),
            LIKE_FORWARD(FFT),
            LIKE_FORWARD(FFT_TILING),
            LIKE_FORWARD(WINOGRAD),
            LIKE_FORWARD(WINOGRAD_NONFUSED),
        },
    [BACKWARD_DATA] =
        {
            DATA(0) = {"ALGO_0", ALGO(IMPLICIT_GEMM), true},
            DATA(1) = {"ALGO_1", ALGO(IMPLICIT_PRECOMP_GEMM), false},
            DATA(FFT) = LIKE_FORWARD(FFT),
            DATA(FFT_TILING) = LIKE_FORWARD(FFT_TILING),
            DATA(WINOGRAD) = LIKE_FORWARD(WINOGRAD),
            DATA(WINOGRAD_NONFUSED) = LIKE_FORWARD(WINOGRAD_NONFUSED),
        },
    [BACKWARD_FILTER] =
        {
            FILTER(0) = {"ALGO_0", ALGO(IMPLICIT_GEMM), true},
            FILTER(1) = {"ALGO_1", ALGO(IMPLICIT_PRECOMP_GEMM), false},
            FILTER(FFT) = LIKE_FORWARD(FFT),
            FILTER(3) = {"ALGO_3", ALGO(IMPLICIT_PRECOMP_GEMM), true},
            FILTER(WINOGRAD) = LIKE_FORWARD(WINOGRAD),
            FILTER(WINOGRAD_NONFUSED) = LIKE_FORWARD(WINOGRAD_NONFUSED),
            FILTER(FFT_TILING) = LIKE_FORWARD(FFT_TILING),
        },
};

int dnn_algorithm_count(Direction direction) {
    if (direction == FORWARD) return ALGO(COUNT);
    if (direction == BACKWARD_DATA) return CUDNN_CONVOLUTION_BWD_DATA_ALGO_COUNT;
    return CUDNN_CONVOLUTION_BWD_FILTER_ALGO_COUNT;
}

static bool all_ones(const int values[SPATIAL]) {
    return values[0] == 1 && values[1] == 1 && values[2] == 1;
}

static int64_t padded(const Convolution *conv, int axis) {
    return conv->x.size[axis] + 2LL * conv->pad[axis - D];
}

static cudnnStatus_t check_support(const Problem *problem, cudnnConvolutionFwdAlgo_t algorithm) {
    const Convolution *conv = &problem->conv;
    int r = conv->w.size[H], s = conv->w.size[W];
    bool true_half = conv->accumulator == FP16;
    NEEDS(algorithm != ALGO(DIRECT), NOT_SUPPORTED, "DIRECT is not implemented");
    if (conv->storage == INT8) {
        NEEDS(problem->channels_last && (conv->x.stride[C] == 1 && conv->y.stride[C] == 1),
              NOT_SUPPORTED_LAYOUT, "int8 needs NHWC");
        bool depthwise = conv->groups > 1 && conv->w.size[C] == 1;
        NEEDS(depthwise || (conv->w.size[C] % 4 == 0 && conv->w.size[N] / conv->groups % 4 == 0),
              NOT_SUPPORTED_SHAPE, "int8 needs channels and filters in multiples of 4");
        NEEDS(all_ones(conv->dilation) && !problem->volumetric, NOT_SUPPORTED_SHAPE,
              "int8 needs a 2-D layer with dilation 1");
    }
    NEEDS(!(true_half && problem->volumetric), NOT_SUPPORTED_DATA_TYPE,
          "a 3-D layer is accumulated in float");
    if (algorithm == ALGO(IMPLICIT_GEMM)) {
        NEEDS(!(problem->volumetric && problem->channels_last), NOT_SUPPORTED_LAYOUT,
              "in 3-D the algorithm needs NCDHW");
        return CUDNN_STATUS_SUCCESS;
    }
    if (algorithm == ALGO(IMPLICIT_PRECOMP_GEMM)) return CUDNN_STATUS_SUCCESS;
    NEEDS(!problem->channels_last, NOT_SUPPORTED_LAYOUT, "the algorithm needs an NCHW filter");
    NEEDS(!problem->volumetric || algorithm == ALGO(FFT_TILING), NOT_SUPPORTED_SHAPE,
          "the algorithm is 2-D only");
    NEEDS(algorithm == ALGO(WINOGRAD_NONFUSED) || !true_half, NOT_SUPPORTED_DATA_TYPE,
          "the algorithm accumulates in float");
    if (algorithm == ALGO(GEMM)) return CUDNN_STATUS_SUCCESS;
    NEEDS(algorithm == ALGO(WINOGRAD_NONFUSED) || conv->storage != BF16, NOT_SUPPORTED_DATA_TYPE,
          "the algorithm needs float or half");
    NEEDS(all_ones(conv->dilation), NOT_SUPPORTED_SHAPE, "the algorithm needs dilation 1");
    int longest_stride = MAX(conv->stride[0], MAX(conv->stride[1], conv->stride[2]));
    NEEDS(longest_stride <= (algorithm == ALGO(FFT_TILING) ? 2 : 1), NOT_SUPPORTED_SHAPE,
          "the stride is too long for the algorithm");
    if (algorithm == ALGO(WINOGRAD)) {
        NEEDS(sim.sm < 90, NOT_SUPPORTED, "WINOGRAD is unavailable from sm_90 on");
        NEEDS(r == 3 && s == 3, NOT_SUPPORTED_SHAPE, "the algorithm needs a 3x3 filter");
    } else if (algorithm == ALGO(WINOGRAD_NONFUSED)) {
        NEEDS(r == s && (r == 3 || (r == 5 && !true_half)), NOT_SUPPORTED_SHAPE,
              "the algorithm needs a 3x3 filter, or 5x5 accumulated in float");
    } else {
        NEEDS(r > conv->pad[H - D] && s > conv->pad[W - D], NOT_SUPPORTED_SHAPE,
              "the pad is too large");
        if (algorithm == ALGO(FFT))
            NEEDS(MAX(padded(conv, H), padded(conv, W)) <= LARGEST_FFT, NOT_SUPPORTED_SHAPE,
                  "the padded input is larger than 256");
        else
            NEEDS(MAX(r, s) <= (MIN(r, s) == 1 ? LARGEST_FFT : FFT_TILE), NOT_SUPPORTED_SHAPE,
                  "the filter is larger than a tile");
    }
    return CUDNN_STATUS_SUCCESS;
}

/* What a backward algorithm needs beyond its forward counterpart. No GPU has confirmed these. */
static cudnnStatus_t check_backward_support(const Convolution *conv, const Algorithm *algorithm) {
    NEEDS(conv->storage != INT8, NOT_SUPPORTED_DATA_TYPE, "int8 has no backward pass");
    NEEDS(!algorithm->atomic || conv->accumulator != FP16, NOT_SUPPORTED_DATA_TYPE,
          "the algorithm accumulates in float");
    if (conv->direction == BACKWARD_DATA) return CUDNN_STATUS_SUCCESS;
    NEEDS(algorithm->method != ALGO(WINOGRAD), NOT_SUPPORTED, "WINOGRAD is not implemented");
    NEEDS(algorithm->method != ALGO(FFT_TILING) || MIN(conv->x.size[H], conv->x.size[W]) == 1,
          NOT_SUPPORTED_SHAPE, "the algorithm needs a height or a width of 1");
    return CUDNN_STATUS_SUCCESS;
}

static bool uses_tensor_cores(const Problem *problem) {
    if (problem->math == CUDNN_FMA_MATH) return false;
    if (problem->conv.storage != FP32) return problem->math != CUDNN_DEFAULT_MATH;
    const char *override = getenv("NVIDIA_TF32_OVERRIDE");
    return problem->math == CUDNN_TENSOR_OP_MATH_ALLOW_CONVERSION ||
           (sim.sm >= 80 && !(override && !strcmp(override, "0")));
}

void dnn_add_stage(Plan *plan, const char *kernel, double compute_ns, double bytes) {
    plan->stages[plan->stage_count].kernel = kernel;
    plan->stages[plan->stage_count++].ns = sim_kernel_ns(compute_ns, bytes);
}

/* `points` complex values for each of `images` planes of every channel and filter. */
static void plan_fft(const Convolution *conv, double points, double images, Plan *plan) {
    double pairs = (double)conv->w.size[N] * conv->w.size[C], spectrum = 8 * points;
    double x = images * conv->x.size[C] * spectrum, y = images * conv->y.size[C] * spectrum;
    double w = pairs * spectrum, rounds = plan->rounds;
    double product_ns = 8 * images * pairs * points / (0.4 * sim.fp32_gflops);
    dnn_add_stage(plan, "_Z21simulated_flip_filterPf", 0, w);
    dnn_add_stage(plan, "_Z19simulated_fft2d_r2cPf", 0, 2 * x / rounds);
    dnn_add_stage(plan, "_Z40simulated_pointwise_mult_and_sum_complexPf", product_ns / rounds,
                  (x + w + y) / rounds);
    dnn_add_stage(plan, "_Z19simulated_fft2d_c2rPf", 0, 2 * y / rounds);
    plan->workspace_bytes = w + (x + y) / rounds;
}

static double power_of_two(double at_least) { return exp2(ceil(log2(at_least))); }

cudnnStatus_t dnn_plan(const Problem *problem, int number, Plan *plan) {
    const Convolution *conv = &problem->conv;
    if (number < 0 || number >= dnn_algorithm_count(conv->direction))
        return BAD_PARAM("there is no such algorithm");
    const Algorithm *named = &algorithms[conv->direction][number];
    cudnnConvolutionFwdAlgo_t algorithm = named->method;
    if (conv->direction != FORWARD) TRY(check_backward_support(conv, named));
    TRY(check_support(problem, algorithm));
    double width = sim_format_bytes(conv->storage);
    double x = sim_elements(&conv->x) * width, w = sim_elements(&conv->w) * width;
    double y = sim_elements(&conv->y) * width, traffic = x + w + y;
    double positions = sim_elements(&conv->y) / conv->y.size[C];
    double taps = sim_elements(&conv->w) / conv->w.size[N];
    double flops = 2 * taps * sim_elements(&conv->y);
    *plan = (Plan){named->name, algorithm, named->atomic, .rounds = 1, .operand = conv->storage};

    double peak_ns = flops / sim.fp32_gflops / (conv->accumulator == FP16 ? 2 : 1);
    const char *gemm = "_Z36simulated_precomputed_convolve_sgemmPf";
    bool tensor =
        (algorithm == ALGO(IMPLICIT_PRECOMP_GEMM) || algorithm == ALGO(WINOGRAD_NONFUSED)) &&
        !named->atomic && uses_tensor_cores(problem);
    if (tensor) {
        if (conv->storage == FP32)
            plan->operand = problem->math == CUDNN_TENSOR_OP_MATH_ALLOW_CONVERSION ? FP16 : TF32;
        peak_ns = flops / sim.tf32_gflops / (4 / sim_format_bytes(plan->operand));
        gemm = plan->operand == TF32   ? "simulated_xmma_fprop_implicit_gemm_tf32"
               : plan->operand == INT8 ? "simulated_xmma_fprop_implicit_gemm_i8"
               : plan->operand == FP16 ? "simulated_xmma_fprop_implicit_gemm_f16"
                                       : "simulated_xmma_fprop_implicit_gemm_bf16";
    }
    const char *plain = "_Z33simulated_implicit_convolve_sgemmPf";
    if (conv->direction == BACKWARD_DATA) {
        plain = "_Z22simulated_dgrad_enginePf";
        gemm = tensor ? "simulated_xmma_dgrad_implicit_gemm" : "simulated_scudnn_dgrad";
    } else if (conv->direction == BACKWARD_FILTER) {
        plain = "_Z27simulated_wgrad_alg0_enginePf";
        gemm = tensor ? "simulated_xmma_wgrad_implicit_gemm" : "simulated_scudnn_wgrad";
    }
    /* Atomic adds need a cleared result, and then keep more of the GPU busy. */
    if (named->atomic) {
        dnn_add_stage(plan, "_Z28simulated_scalePackedTensorsPf", 0,
                      sim_elements(sim_result(conv)) * width);
        peak_ns *= 0.8;
    }

    if (conv->x.size[W] == 1 && conv->x.size[H] > 1) peak_ns *= sim.column_percent / 100.0;
    if (problem->channels_last && !tensor) peak_ns *= sim.plain_nhwc_percent / 100.0;

    switch (algorithm) {
        case ALGO(IMPLICIT_GEMM): dnn_add_stage(plan, plain, peak_ns / 0.28, traffic); break;
        case ALGO(IMPLICIT_PRECOMP_GEMM): {
            double transposed = tensor && !problem->channels_last ? x + w : 0;
            plan->workspace_bytes = 4 * (positions + taps) + transposed;
            dnn_add_stage(plan, "_Z30simulated_computeOffsetsKernelPi", 0, plan->workspace_bytes);
            dnn_add_stage(plan, gemm, peak_ns / 0.5, traffic);
            break;
        }
        case ALGO(GEMM):
            plan->workspace_bytes = positions * taps * conv->groups * width;
            dnn_add_stage(plan, "_Z25simulated_im2col4d_kernelPf", 0, x + plan->workspace_bytes);
            dnn_add_stage(plan, "_Z33simulated_explicit_convolve_sgemmPf", peak_ns / 0.4,
                          plan->workspace_bytes + w + y);
            break;
        case ALGO(FFT):
            plan_fft(conv, power_of_two(padded(conv, H)) * (power_of_two(padded(conv, W)) / 2 + 1),
                     conv->x.size[N], plan);
            break;
        case ALGO(FFT_TILING): {
            double tiles = (double)conv->y.size[N] * conv->y.size[D] * conv->w.size[D];
            for (int axis = H; axis <= W; axis++)
                tiles *= ceil(conv->y.size[axis] / MAX(FFT_TILE + 1.0 - conv->w.size[axis], 1));
            plan->rounds = MIN(tiles, MOST_ROUNDS);
            plan->forks = true;
            plan_fft(conv, FFT_TILE * (FFT_TILE / 2 + 1), tiles, plan);
            break;
        }
        case ALGO(WINOGRAD):
            plan->workspace_bytes = 4 * sim_elements(&conv->w) / 9 * 16;
            dnn_add_stage(plan, "_Z37simulated_generateWinogradTilesKernelPf", 0,
                          plan->workspace_bytes);
            dnn_add_stage(plan, "simulated_scudnn_winograd_128x128", peak_ns / 2.25 / 0.4, traffic);
            break;
        default: /* WINOGRAD_NONFUSED */
            plan->workspace_bytes = 2.25 * (x + y) + 4 * w;
            dnn_add_stage(plan, "_Z32simulated_winogradForwardData4x4Pf", 0, 3.25 * x);
            dnn_add_stage(plan, "_Z34simulated_winogradForwardFilter4x4Pf", 0, 5 * w);
            dnn_add_stage(plan, gemm, peak_ns / 4 / 0.5, plan->workspace_bytes);
            dnn_add_stage(plan, "_Z34simulated_winogradForwardOutput4x4Pf", 0, 3.25 * y);
    }
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t dnn_workspace(cudnnHandle_t handle, const Layer *layer, int algorithm,
                            size_t *bytes) {
    REQUIRE(Handle, state, DNN_HANDLE, handle);
    NOT_NULL(bytes);
    Problem problem;
    Plan plan;
    TRY(dnn_problem(layer, &problem));
    TRY(dnn_plan(&problem, algorithm, &plan));
    *bytes = plan.workspace_bytes;
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnGetConvolutionForwardWorkspaceSize(
    cudnnHandle_t handle, cudnnTensorDescriptor_t x, cudnnFilterDescriptor_t w,
    cudnnConvolutionDescriptor_t conv, cudnnTensorDescriptor_t y,
    cudnnConvolutionFwdAlgo_t algorithm, size_t *bytes) {
    DNN_CALL;
    return dnn_workspace(handle, &(Layer){FORWARD, x, w, conv, y}, algorithm, bytes);
}
