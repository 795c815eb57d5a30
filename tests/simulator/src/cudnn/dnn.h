/* Internals of the libcudnn stand-in. */
#pragma once
#include <cudnn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "work.h"

/* cuDNN 9 has sub-codes where cuDNN 8 has one status. */
#if CUDNN_MAJOR >= 9
#define BY_MAJOR(eight, nine) CUDNN_STATUS_##nine
#else
#define BY_MAJOR(eight, nine) CUDNN_STATUS_##eight
#endif

#define BAD_PARAM(...) dnn_refuse(CUDNN_STATUS_BAD_PARAM, __VA_ARGS__)
#define NOT_MODELLED(what) dnn_refuse(CUDNN_STATUS_NOT_SUPPORTED, what " is not modelled")
#define NOT_NULL(pointer) \
    if (!(pointer))       \
    return dnn_refuse(BY_MAJOR(BAD_PARAM, BAD_PARAM_NULL_POINTER), #pointer " is null")
#define REQUIRE(Type, name, kind, handle)   \
    Type *name = sim_require(kind, handle); \
    if (!name) return CUDNN_STATUS_BAD_PARAM

/* As in the driver, a call that releases something does so before it reports an injected fault. */
#define RELEASING_CALL \
    API_CALL;          \
    dnn_load_sub_libraries()
#define DNN_CALL    \
    RELEASING_CALL; \
    TRY(dnn_injected())

/* library.c */
typedef struct {
    CUstream stream;
    bool has_stream;
    bool spoilt; /* by a call that failed during a capture */
} Handle;

void dnn_load_sub_libraries(void);
void dnn_load_training_libraries(void);
cudnnStatus_t dnn_injected(void);
/* Both leave the reason for cudnnGetLastErrorString; a refusal is also a violation. */
cudnnStatus_t dnn_fail(cudnnStatus_t status, const char *reason);
cudnnStatus_t dnn_refuse(cudnnStatus_t status, const char *reason);
cudnnStatus_t dnn_from_driver(CUresult status);
cudnnStatus_t dnn_broken_install(void);
cudnnStatus_t dnn_stream(const Handle *handle, Stream **stream);

/* descriptors.c. A rank of 0 means that the descriptor was never set. */
typedef struct {
    int rank, size[CUDNN_DIM_MAX], stride[CUDNN_DIM_MAX];
    cudnnDataType_t type;
    bool channels_last; /* filters only */
} Tensor;

typedef struct {
    int rank, pad[CUDNN_DIM_MAX], stride[CUDNN_DIM_MAX], dilation[CUDNN_DIM_MAX], groups;
    cudnnConvolutionMode_t mode;
    cudnnDataType_t compute;
    cudnnMathType_t math;
} ConvolutionSettings;

typedef struct {
    bool set;
    cudnnActivationMode_t mode;
    cudnnNanPropagation_t nan;
} Activation;

/* problem.c: four descriptors, checked against each other. */
typedef struct {
    Convolution conv;
    bool volumetric, channels_last;
    cudnnMathType_t math;
} Problem;

/* The arguments of a legacy call. Its buffers are in the order in which it takes them. */
typedef struct {
    Direction direction;
    cudnnTensorDescriptor_t x;
    cudnnFilterDescriptor_t w;
    cudnnConvolutionDescriptor_t conv;
    cudnnTensorDescriptor_t y;
} Layer;

typedef struct {
    const void *first, *second;
    void *result, *workspace;
    size_t workspace_bytes;
} Buffers;

cudnnStatus_t dnn_storage(const Tensor *tensor, Format *format);
cudnnStatus_t dnn_problem(const Layer *layer, Problem *problem);
cudnnStatus_t dnn_problem_of(Direction direction, const Tensor *x, const Tensor *w,
                             const ConvolutionSettings *settings, const Tensor *y,
                             Problem *problem);
Range dnn_range(const Problem *problem, const Shape *shape, const void *data);

/* algorithms.c: what a call launches. Stages after the first are repeated `rounds` times. */
typedef struct {
    const char *algorithm;
    cudnnConvolutionFwdAlgo_t method; /* the forward algorithm that works in the same way */
    bool atomic;
    struct {
        const char *kernel;
        int64_t ns;
    } stages[4];
    int stage_count, rounds;
    bool forks;
    size_t workspace_bytes;
    Format operand;
} Plan;

void dnn_add_stage(Plan *plan, const char *kernel, double compute_ns, double bytes);
/* An algorithm is a number in the enum of the problem's direction. */
int dnn_algorithm_count(Direction direction);
cudnnStatus_t dnn_plan(const Problem *problem, int algorithm, Plan *plan);
cudnnStatus_t dnn_workspace(cudnnHandle_t handle, const Layer *layer, int algorithm, size_t *bytes);

/* search.c. Every direction's results have the layout of the forward ones. */
typedef struct {
    int requested, *returned;
    void *results;
} Ranking;

cudnnStatus_t dnn_heuristic(cudnnHandle_t handle, const Layer *layer, Ranking ranking);
cudnnStatus_t dnn_find(cudnnHandle_t handle, const Layer *layer, const Buffers *buffers,
                       Ranking ranking);

/* forward.c. `last` gives the last kernel its effect, algorithm and fault. */
Work dnn_kernel(const char *name, int64_t ns);
cudnnStatus_t dnn_run(Stream *stream, const Plan *plan, const Work *last);
cudnnStatus_t dnn_check_buffer(Range range, int alignment);
/* Checks the buffers, and makes them the effect's sources, target and scratch. */
cudnnStatus_t dnn_use_buffers(const Problem *problem, const Buffers *buffers, Effect *effect);

/* What the fused call adds to a convolution. The other calls have no bias. */
typedef struct {
    Range bias;
    bool relu, in_own_kernels;
} Fusion;

/* Runs a plan for either API. */
cudnnStatus_t dnn_launch(Handle *state, const Problem *problem, const Plan *plan, float alpha,
                         const Buffers *buffers, Fusion fusion);
cudnnStatus_t dnn_convolve(cudnnHandle_t handle, const void *alpha, const void *beta,
                           const Layer *layer, int algorithm, const Buffers *buffers,
                           Fusion fusion);

/* bias.c: checks a bias against the tensor that it is added to, and gives its bytes. */
cudnnStatus_t dnn_bias(cudnnTensorDescriptor_t descriptor, const void *data, const Tensor *output,
                       Range *range);
cudnnStatus_t dnn_bias_of(const Tensor *bias, const void *data, const Tensor *output, Range *range);
