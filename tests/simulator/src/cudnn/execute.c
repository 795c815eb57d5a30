/* cudnnBackendExecute: from a plan and a variant pack to kernels. What an engine launches, and how
 * long that takes, are assumptions that follow from its numerical notes. */
#include <inttypes.h>

#include "backend.h"

#define CONV_ATTRS(name, x, w, y)                                                           \
    ATTR(OPERATION_CONVOLUTION_##name##_ALPHA), ATTR(OPERATION_CONVOLUTION_##name##_BETA),  \
        ATTR(OPERATION_CONVOLUTION_##name##_CONV_DESC), {                                   \
        ATTR(OPERATION_CONVOLUTION_##name##_##x), ATTR(OPERATION_CONVOLUTION_##name##_##w), \
            ATTR(OPERATION_CONVOLUTION_##name##_##y)                                        \
    }

enum { X, W, Y, TENSORS };

static const struct {
    cudnnBackendDescriptorType_t kind;
    const char *word;   /* in the names of its kernels */
    int order[TENSORS]; /* the two operands, then the result */
    cudnnBackendAttributeName_t alpha, beta, convolution, tensors[TENSORS];
} directions[] = {
    [FORWARD] = {KIND(OPERATION_CONVOLUTION_FORWARD),
                 "fprop",
                 {X, W, Y},
                 CONV_ATTRS(FORWARD, X, W, Y)},
    [BACKWARD_DATA] = {KIND(OPERATION_CONVOLUTION_BACKWARD_DATA),
                       "dgrad",
                       {W, Y, X},
                       CONV_ATTRS(BWD_DATA, DX, W, DY)},
    [BACKWARD_FILTER] = {KIND(OPERATION_CONVOLUTION_BACKWARD_FILTER),
                         "wgrad",
                         {X, Y, W},
                         CONV_ATTRS(BWD_FILTER, X, DW, DY)},
};

/* A graph that is one convolution, perhaps followed by a side input, a bias and a ReLU. */
typedef struct {
    Direction direction;
    const Descriptor *convolution, *tensors[TENSORS], *side_input, *bias;
    float alpha;
    bool relu;
} Pattern;

static float real_of(const Descriptor *owner, cudnnBackendAttributeName_t name, float otherwise) {
    const Attribute *attribute = backend_attribute(owner, name);
    return attribute ? attribute->real : otherwise;
}

static cudnnStatus_t find_part(const Descriptor *owner, cudnnBackendAttributeName_t name,
                               const Descriptor **part) {
    *part = backend_part(owner, name, 0);
    return *part ? CUDNN_STATUS_SUCCESS : BAD_PARAM("a part of the plan's graph was destroyed");
}

static int64_t id_of(const Descriptor *tensor) {
    return backend_number(tensor, ATTR(TENSOR_UNIQUE_ID), -1);
}

static cudnnStatus_t add_pointwise(const Descriptor *operation, Pattern *pattern) {
    const Descriptor *pointwise, *source;
    if (pattern->direction != FORWARD || operation->kind != KIND(OPERATION_POINTWISE))
        return NOT_MODELLED("this fusion");
    TRY(find_part(operation, ATTR(OPERATION_POINTWISE_PW_DESCRIPTOR), &pointwise));
    TRY(find_part(operation, ATTR(OPERATION_POINTWISE_XDESC), &source));
    if (id_of(source) != id_of(pattern->tensors[Y]) || pattern->relu)
        return NOT_MODELLED("a graph that is not one chain");
    TRY(find_part(operation, ATTR(OPERATION_POINTWISE_YDESC), &pattern->tensors[Y]));
    int64_t mode = backend_number(pointwise, ATTR(POINTWISE_MODE), -1);
    float scale = real_of(operation, ATTR(OPERATION_POINTWISE_ALPHA1), 1);
    float weight = real_of(operation, ATTR(OPERATION_POINTWISE_ALPHA2), 1);
    if (mode == CUDNN_POINTWISE_RELU_FWD && pattern->bias && scale == 1) {
        pattern->relu = true;
        return CUDNN_STATUS_SUCCESS;
    }
    if (mode != CUDNN_POINTWISE_ADD || pattern->bias || (weight != 0 && weight != 1))
        return NOT_MODELLED("this fusion");
    pattern->alpha *= scale;
    return find_part(operation, ATTR(OPERATION_POINTWISE_BDESC),
                     weight ? &pattern->bias : &pattern->side_input);
}

static cudnnStatus_t read_pattern(const Descriptor *graph, Pattern *pattern) {
    const Descriptor *operation;
    TRY(find_part(graph, ATTR(OPERATIONGRAPH_OPS), &operation));
    size_t way = 0;
    while (way < LENGTH(directions) && directions[way].kind != operation->kind) way++;
    if (way == LENGTH(directions)) return NOT_MODELLED("a graph that starts with no convolution");
    if (real_of(operation, directions[way].beta, 0)) return NOT_MODELLED("a beta other than 0");
    *pattern = (Pattern){.direction = way, .alpha = real_of(operation, directions[way].alpha, 1)};
    TRY(find_part(operation, directions[way].convolution, &pattern->convolution));
    for (int i = 0; i < TENSORS; i++)
        TRY(find_part(operation, directions[way].tensors[i], &pattern->tensors[i]));
    for (int i = 1; i < backend_attribute(graph, ATTR(OPERATIONGRAPH_OPS))->count; i++) {
        operation = backend_part(graph, ATTR(OPERATIONGRAPH_OPS), i);
        if (!operation) return BAD_PARAM("a part of the plan's graph was destroyed");
        TRY(add_pointwise(operation, pattern));
    }
    return CUDNN_STATUS_SUCCESS;
}

/* The real cuDNN has accepted the graph, so every such attribute is there, and is short enough. */
static int copy_sizes(const Descriptor *owner, cudnnBackendAttributeName_t name, int *sizes) {
    const Attribute *attribute = backend_attribute(owner, name);
    for (int i = 0; i < attribute->count; i++) sizes[i] = attribute->values[i];
    return attribute->count;
}

static Tensor tensor_of(const Descriptor *descriptor) {
    Tensor tensor = {.type = backend_number(descriptor, ATTR(TENSOR_DATA_TYPE), 0)};
    tensor.rank = copy_sizes(descriptor, ATTR(TENSOR_DIMENSIONS), tensor.size);
    copy_sizes(descriptor, ATTR(TENSOR_STRIDES), tensor.stride);
    return tensor;
}

static cudnnStatus_t read_problem(const Pattern *pattern, Problem *problem) {
    const Descriptor *described = pattern->convolution;
    Tensor x = tensor_of(pattern->tensors[X]), w = tensor_of(pattern->tensors[W]);
    Tensor y = tensor_of(pattern->tensors[Y]);
    w.channels_last = x.stride[1] == 1;
    ConvolutionSettings settings = {
        .groups = x.size[1] / w.size[1],
        .mode = backend_number(described, ATTR(CONVOLUTION_CONV_MODE), 0),
        .compute = backend_number(described, ATTR(CONVOLUTION_COMP_TYPE), 0),
    };
    int after[CUDNN_DIM_MAX] = {0};
    settings.rank = copy_sizes(described, ATTR(CONVOLUTION_PRE_PADDINGS), settings.pad);
    copy_sizes(described, ATTR(CONVOLUTION_POST_PADDINGS), after);
    copy_sizes(described, ATTR(CONVOLUTION_FILTER_STRIDES), settings.stride);
    copy_sizes(described, ATTR(CONVOLUTION_DILATIONS), settings.dilation);
    if (memcmp(after, settings.pad, sizeof after)) return NOT_MODELLED("uneven padding");
    return dnn_problem_of(pattern->direction, &x, &w, &settings, &y, problem);
}

static cudnnStatus_t address_of(const Descriptor *pack, const Descriptor *tensor, void **address) {
    const Attribute *ids = backend_attribute(pack, ATTR(VARIANT_PACK_UNIQUE_IDS));
    const Attribute *pointers = backend_attribute(pack, ATTR(VARIANT_PACK_DATA_POINTERS));
    for (int i = 0; i < ids->count; i++) {
        if (ids->values[i] != id_of(tensor)) continue;
        *address = (void *)pointers->values[i];
        int alignment = backend_number(tensor, ATTR(TENSOR_BYTE_ALIGNMENT), 1);
        return dnn_check_buffer((Range){pointers->values[i], 1}, alignment);
    }
    return BAD_PARAM("the variant pack lacks the id of one of the plan's tensors");
}

static cudnnStatus_t read_pack(const Descriptor *pack, const Pattern *pattern, Buffers *buffers,
                               Fusion *fusion) {
    const Attribute *ids = backend_attribute(pack, ATTR(VARIANT_PACK_UNIQUE_IDS));
    const Attribute *pointers = backend_attribute(pack, ATTR(VARIANT_PACK_DATA_POINTERS));
    int count = TENSORS + !!pattern->side_input + !!pattern->bias;
    if (!ids || !pointers || ids->count != count || pointers->count != count)
        return BAD_PARAM("the variant pack needs one id and one pointer for each real tensor");
    void *at[TENSORS], *other;
    for (int i = 0; i < TENSORS; i++)
        TRY(address_of(pack, pattern->tensors[directions[pattern->direction].order[i]], &at[i]));
    void *workspace = (void *)backend_number(pack, ATTR(VARIANT_PACK_WORKSPACE), 0);
    *buffers = (Buffers){at[0], at[1], at[2], workspace};
    *fusion = (Fusion){.relu = pattern->relu};
    if (pattern->side_input) TRY(address_of(pack, pattern->side_input, &other));
    if (!pattern->bias) return CUDNN_STATUS_SUCCESS;
    Tensor bias = tensor_of(pattern->bias), y = tensor_of(pattern->tensors[Y]);
    TRY(address_of(pack, pattern->bias, &other));
    return dnn_bias_of(&bias, other, &y, &fusion->bias);
}

/* A share of the peak from 0.3 to 0.6 that is fixed for each configuration, and is otherwise
 * arbitrary. So the fastest engine is seldom cuDNN's first, which says nothing about a GPU. */
static double efficiency_of(const Choice *choice) {
    uint64_t hash = choice->number + 1;
    for (int i = 0; i < choice->knob_count; i++)
        if (choice->knobs[i][1] >= 0)
            hash += (choice->knobs[i][0] * 131 + 7) * (choice->knobs[i][1] + 1) * 1000003;
    return 0.3 + 0.3 * ((hash * 0x9e3779b97f4a7c15) >> 56) / 255;
}

static void plan_kernels(const Problem *problem, const Descriptor *descriptor, Plan *plan) {
    const Convolution *conv = &problem->conv;
    const Choice *choice = &descriptor->choice;
    bool tensor = choice->notes & NOTE(TENSOR_CORE), winograd = choice->notes & NOTE(WINOGRAD);
    double width = sim_format_bytes(conv->storage);
    double first = sim_elements(sim_operand(conv, 0)) * width;
    double second = sim_elements(sim_operand(conv, 1)) * width;
    double result = sim_elements(sim_result(conv)) * width;
    double flops = 2.0 * sim_elements(&conv->w) / conv->w.size[0] * sim_elements(&conv->y);
    double gflops = tensor ? sim.tf32_gflops * 4 / width : sim.fp32_gflops * (winograd ? 2.25 : 1);

    char name[100];
    snprintf(name, sizeof name, "simulated_%s_%s_eng%" PRId64,
             tensor ? "xmma" : (winograd ? "scudnn_winograd" : "scudnn"),
             directions[conv->direction].word, choice->number);
    const char *kernel = sim_library_kernel(name)->name;
    *plan = (Plan){
        .algorithm = strrchr(kernel, '_') + 1,
        .method = winograd ? CUDNN_CONVOLUTION_FWD_ALGO_WINOGRAD
                           : CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM,
        .rounds = 1,
        .workspace_bytes = descriptor->workspace_bytes,
        .operand = tensor && conv->storage == FP32 ? TF32 : conv->storage,
    };
    /* Tensor Cores want NHWC. One such engine was seen to run these four kernels on a GPU. */
    bool transposes = tensor && !problem->channels_last && plan->workspace_bytes;
    if (transposes) {
        dnn_add_stage(plan, "_Z26simulated_nchwToNhwcKernelPf", 0, 2 * first);
        dnn_add_stage(plan, "_Z26simulated_nchwToNhwcKernelPf", 0, 2 * second);
    } else if (winograd) {
        dnn_add_stage(plan, "_Z37simulated_generateWinogradTilesKernelPf", 0, second);
    }
    dnn_add_stage(plan, kernel, flops / gflops / efficiency_of(choice), first + second + result);
    if (transposes) dnn_add_stage(plan, "_Z26simulated_nhwcToNchwKernelPf", 0, 2 * result);
}

cudnnStatus_t cudnnBackendExecute(cudnnHandle_t handle, cudnnBackendDescriptor_t plan_handle,
                                  cudnnBackendDescriptor_t pack_handle) {
    DNN_CALL;
    REQUIRE(Handle, state, DNN_HANDLE, handle);
    Descriptor *descriptor, *pack, *graph;
    TRY(backend_require(plan_handle, KIND(EXECUTION_PLAN), &descriptor));
    TRY(backend_require(pack_handle, KIND(VARIANT_PACK), &pack));
    TRY(backend_require(descriptor->choice.graph, KIND(OPERATIONGRAPH), &graph));
    REQUIRE(Handle, planned_with, DNN_HANDLE, descriptor->handle);
    Pattern pattern;
    Problem problem;
    Buffers buffers;
    Fusion fusion;
    Plan plan;
    TRY(read_pattern(graph, &pattern));
    TRY(read_problem(&pattern, &problem));
    TRY(read_pack(pack, &pattern, &buffers, &fusion));
    plan_kernels(&problem, descriptor, &plan);
    /* A pack gives no size, so the plan's need has to lie within the workspace's allocation. */
    buffers.workspace_bytes = plan.workspace_bytes;
    if (sim.broken_install || sim.broken_engines) return dnn_broken_install();
    static int64_t executions;
    if (executions++ < sim.refused_executions)
        return dnn_fail(CUDNN_STATUS_NOT_SUPPORTED, "the engine built, but does not run");
    return dnn_launch(state, &problem, &plan, pattern.alpha, &buffers, fusion);
}
