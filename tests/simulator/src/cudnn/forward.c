/* The calls that launch work: convolution and activation. */
#include <signal.h>
#include <sys/resource.h>

#include "dnn.h"

static const int64_t FOR_EVER_NS = 1000000000000000;

Work dnn_kernel(const char *name, int64_t ns) {
    return (Work){
        .kind = KERNEL,
        .kernel = sim_library_kernel(name),
        .grid = {sim.sm_count, 2, 1},
        .block = {128, 1, 1},
        .ns = ns,
    };
}

static CUresult run_stage(Stream *stream, const Plan *plan, int stage, const Work *last) {
    Work work = dnn_kernel(plan->stages[stage].kernel, plan->stages[stage].ns);
    work.follows_helper = stage > 0;
    if (last) {
        work.ns += last->ns;
        work.effect = last->effect;
        work.algorithm = last->algorithm;
        work.faults = last->faults;
    }
    return sim_launch(stream, &work);
}

static CUresult run_stages(Stream *stream, const Plan *plan, const Work *last) {
    if (plan->stage_count == 1) return run_stage(stream, plan, 0, last);
    Stream *side = stream;
    if (plan->forks) TRY(sim_fork(stream, &side));
    TRY(run_stage(side, plan, 0, NULL));
    if (plan->forks) TRY(sim_join(stream, side));
    for (int round = 1; round <= plan->rounds; round++) {
        for (int stage = 1; stage < plan->stage_count; stage++) {
            bool is_last = round == plan->rounds && stage == plan->stage_count - 1;
            TRY(run_stage(stream, plan, stage, is_last ? last : NULL));
        }
    }
    return CUDA_SUCCESS;
}

cudnnStatus_t dnn_run(Stream *stream, const Plan *plan, const Work *last) {
    return dnn_from_driver(run_stages(stream, plan, last));
}

cudnnStatus_t dnn_check_buffer(Range range, int alignment) {
    if (range.address % alignment)
        return dnn_refuse(BY_MAJOR(BAD_PARAM, BAD_PARAM_MISALIGNED_POINTER), "misaligned pointer");
    if (sim_check_range(range))
        return dnn_fail(CUDNN_STATUS_BAD_PARAM, "a buffer is out of bounds");
    return CUDNN_STATUS_SUCCESS;
}

static bool differ(const Tensor *a, const Tensor *b) {
    return a->type != b->type || memcmp(a->size, b->size, sizeof a->size) ||
           memcmp(a->stride, b->stride, sizeof a->stride);
}

static bool overlap(Range a, Range b) {
    return MAX(a.address, b.address) < MIN(a.address + a.bytes, b.address + b.bytes);
}

cudnnStatus_t dnn_use_buffers(const Problem *problem, const Buffers *buffers, Effect *effect) {
    enum { FIRST_WRITTEN = 2, ALIGNMENT = 16 };
    const Convolution *conv = &problem->conv;
    effect->sources[0] = dnn_range(problem, sim_operand(conv, 0), buffers->first);
    effect->sources[1] = dnn_range(problem, sim_operand(conv, 1), buffers->second);
    effect->target = dnn_range(problem, sim_result(conv), buffers->result);
    effect->scratch = (Range){(uintptr_t)buffers->workspace, buffers->workspace_bytes};
    const Range used[] = {effect->sources[0], effect->sources[1], effect->target, effect->scratch};
    for (size_t i = 0; i < LENGTH(used); i++) {
        TRY(dnn_check_buffer(used[i], ALIGNMENT));
        for (size_t j = 0; i >= FIRST_WRITTEN && j < i; j++)
            if (overlap(used[i], used[j]))
                return BAD_PARAM("the output or workspace overlaps another buffer");
    }
    return CUDNN_STATUS_SUCCESS;
}

static Behaviour behaviour_of(cudnnConvolutionFwdAlgo_t algorithm) {
    static int64_t winograd_calls;
    if (algorithm != CUDNN_CONVOLUTION_FWD_ALGO_WINOGRAD) return BEHAVES;
    return ++winograd_calls >= sim.winograd_from ? sim.winograd : BEHAVES;
}

static void die_if_told(Behaviour behaviour) {
    int number = behaviour == ABORTS      ? SIGABRT
                 : behaviour == SEGFAULTS ? SIGSEGV
                 : behaviour == IS_KILLED ? SIGKILL
                                          : 0;
    if (!number) return;
    if (number == SIGABRT) fputs("simulator: WINOGRAD aborts, as it was told to\n", stderr);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    raise(number);
    abort();
}

/* Every so many calls the driver waits for the stream, and then for something of its own. */
static CUresult block_if_due(Stream *stream) {
    static int64_t calls;
    if (!sim.block_every || sim_capturing(stream) || ++calls % sim.block_every) return CUDA_SUCCESS;
    TRY(sim_wait_for_stream(stream));
    sim_spend(sim.block_ns);
    return CUDA_SUCCESS;
}

static cudnnStatus_t convolve(Stream *stream, const Plan *plan, Work *last, Behaviour behaviour) {
    die_if_told(behaviour);
    if (behaviour == DOES_NOTHING) return CUDNN_STATUS_SUCCESS;
    if (sim_capturing(stream) && (behaviour == SPOILS_CAPTURE || sim.blocking_call)) {
        sim_spoil_capture(stream);
        return dnn_from_driver(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    }
    if (behaviour == HANGS) last->ns = FOR_EVER_NS;
    if (behaviour == IS_WRONG) last->effect.convolution.alpha *= 1.5f;
    last->faults = behaviour == STICKS;
    sim_spend(sim.conv_call_ns * plan->stage_count);
    TRY(dnn_from_driver(block_if_due(stream)));
    TRY(dnn_run(stream, plan, last));
    return sim.blocking_call ? dnn_from_driver(sim_wait_for_stream(stream)) : CUDNN_STATUS_SUCCESS;
}

/* Only IMPLICIT_PRECOMP_GEMM has a fused kernel. The others follow theirs with two more. */
static cudnnStatus_t finish_unfused(Stream *stream, Range y) {
    Work work = dnn_kernel("_Z31simulated_op_generic_tensor_addPf", sim_kernel_ns(0, 2.0 * y.bytes));
    TRY(dnn_from_driver(sim_launch(stream, &work)));
    work = dnn_kernel("_Z32simulated_op_generic_tensor_reluPf", work.ns);
    return dnn_from_driver(sim_launch(stream, &work));
}

cudnnStatus_t dnn_launch(Handle *state, const Problem *problem, const Plan *plan, float alpha,
                         const Buffers *buffers, Fusion fusion) {
    Stream *stream;
    TRY(dnn_stream(state, &stream));
    Work last = {.algorithm = plan->algorithm};
    last.effect = (Effect){
        .kind = CONVOLVE,
        .bias = sim.skip_pointwise ? (Range){0} : fusion.bias,
        .convolution = problem->conv,
    };
    last.effect.convolution.operand = plan->operand;
    last.effect.convolution.alpha = alpha;
    last.effect.convolution.bias_only = !fusion.relu;
    TRY(dnn_use_buffers(problem, buffers, &last.effect));
    cudnnStatus_t status = convolve(stream, plan, &last, behaviour_of(plan->method));
    if (!status && fusion.in_own_kernels) status = finish_unfused(stream, last.effect.target);
    if (status && sim_capturing(stream)) state->spoilt = true;
    return status;
}

cudnnStatus_t dnn_convolve(cudnnHandle_t handle, const void *alpha, const void *beta,
                           const Layer *layer, int algorithm, const Buffers *buffers,
                           Fusion fusion) {
    REQUIRE(Handle, state, DNN_HANDLE, handle);
    NOT_NULL(alpha);
    NOT_NULL(beta);
    if (*(const float *)beta != 0) return NOT_MODELLED("a beta other than 0");
    Problem problem;
    Plan plan;
    TRY(dnn_problem(layer, &problem));
    TRY(dnn_plan(&problem, algorithm, &plan));
    fusion.in_own_kernels =
        fusion.bias.bytes && plan.method != CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM;
    if (fusion.in_own_kernels && !fusion.relu)
        return dnn_fail(CUDNN_STATUS_NOT_SUPPORTED,
                        "the identity activation needs IMPLICIT_PRECOMP_GEMM");
    if (sim.broken_install) return dnn_broken_install();
    if (buffers->workspace_bytes < plan.workspace_bytes)
        return BAD_PARAM("the workspace is too small"); /* cuDNN 9.14 gives no sub-code here. */

    return dnn_launch(state, &problem, &plan, *(const float *)alpha, buffers, fusion);
}

cudnnStatus_t cudnnConvolutionForward(cudnnHandle_t handle, const void *alpha,
                                      cudnnTensorDescriptor_t x_descriptor, const void *x,
                                      cudnnFilterDescriptor_t w_descriptor, const void *w,
                                      cudnnConvolutionDescriptor_t conv_descriptor,
                                      cudnnConvolutionFwdAlgo_t algorithm, void *workspace,
                                      size_t workspace_bytes, const void *beta,
                                      cudnnTensorDescriptor_t y_descriptor, void *y) {
    DNN_CALL;
    Layer layer = {FORWARD, x_descriptor, w_descriptor, conv_descriptor, y_descriptor};
    Buffers buffers = {x, w, y, workspace, workspace_bytes};
    return dnn_convolve(handle, alpha, beta, &layer, algorithm, &buffers, (Fusion){0});
}

cudnnStatus_t cudnnConvolutionBiasActivationForward(
    cudnnHandle_t handle, const void *alpha, cudnnTensorDescriptor_t x_descriptor, const void *x,
    cudnnFilterDescriptor_t w_descriptor, const void *w,
    cudnnConvolutionDescriptor_t conv_descriptor, cudnnConvolutionFwdAlgo_t algorithm,
    void *workspace, size_t workspace_bytes, const void *z_weight,
    cudnnTensorDescriptor_t z_descriptor, const void *z, cudnnTensorDescriptor_t bias_descriptor,
    const void *bias, cudnnActivationDescriptor_t activation_descriptor,
    cudnnTensorDescriptor_t y_descriptor, void *y) {
    DNN_CALL;
    REQUIRE(Activation, activation, ACTIVATION_DESCRIPTOR, activation_descriptor);
    REQUIRE(Tensor, side, TENSOR_DESCRIPTOR, z_descriptor);
    REQUIRE(Tensor, output, TENSOR_DESCRIPTOR, y_descriptor);
    NOT_NULL(z);
    if (!activation->set) return BAD_PARAM("a descriptor was never set");
    Fusion fusion = {.relu = activation->mode == CUDNN_ACTIVATION_RELU};
    if (!fusion.relu && activation->mode != CUDNN_ACTIVATION_IDENTITY)
        return NOT_MODELLED("anything but ReLU and identity");
    if (differ(side, output)) return BAD_PARAM("the side input and output descriptors differ");
    TRY(dnn_bias(bias_descriptor, bias, output, &fusion.bias));
    Layer layer = {FORWARD, x_descriptor, w_descriptor, conv_descriptor, y_descriptor};
    Buffers buffers = {x, w, y, workspace, workspace_bytes};
    return dnn_convolve(handle, alpha, z_weight, &layer, algorithm, &buffers, fusion);
}

cudnnStatus_t cudnnActivationForward(cudnnHandle_t handle, cudnnActivationDescriptor_t descriptor,
                                     const void *alpha, cudnnTensorDescriptor_t x_descriptor,
                                     const void *x, const void *beta,
                                     cudnnTensorDescriptor_t y_descriptor, void *y) {
    DNN_CALL;
    REQUIRE(Handle, state, DNN_HANDLE, handle);
    REQUIRE(Activation, activation, ACTIVATION_DESCRIPTOR, descriptor);
    REQUIRE(Tensor, input, TENSOR_DESCRIPTOR, x_descriptor);
    REQUIRE(Tensor, output, TENSOR_DESCRIPTOR, y_descriptor);
    NOT_NULL(alpha);
    NOT_NULL(beta);
    if (!activation->set) return BAD_PARAM("a descriptor was never set");
    if (activation->mode != CUDNN_ACTIVATION_RELU || *(const float *)alpha != 1 ||
        *(const float *)beta != 0)
        return NOT_MODELLED("anything but ReLU with alpha 1 and beta 0");
    Stream *stream;
    Format format;
    TRY(dnn_stream(state, &stream));
    TRY(dnn_storage(input, &format));
    if (differ(input, output)) return BAD_PARAM("the input and output descriptors differ");
    if (format == INT8 && !sim.int8_relu)
        return dnn_fail(BY_MAJOR(NOT_SUPPORTED, NOT_SUPPORTED_DATA_TYPE), "no ReLU for int8");

    uint64_t width = sim_format_bytes(format), bytes = width;
    for (int i = 0; i < input->rank; i++) bytes *= input->size[i];
    Range source = {(uintptr_t)x, bytes}, target = {(uintptr_t)y, bytes};
    TRY(dnn_check_buffer(source, width));
    TRY(dnn_check_buffer(target, width));
    Work work = dnn_kernel("_Z32simulated_op_generic_tensor_reluPf", sim_kernel_ns(0, 2.0 * bytes));
    work.effect = (Effect){
        .kind = sim.skip_pointwise ? NO_EFFECT : RELU,
        .target = target,
        .sources = {x == y ? (Range){0} : source},
        .format = format,
        .nan_rule = activation->nan == CUDNN_PROPAGATE_NAN ? NAN_KEPT : NAN_ZEROED,
    };
    return dnn_from_driver(sim_launch(stream, &work));
}
