/* The legacy backward calls. Each puts its arguments in order for the code that all directions
 * share, and so is checked as strictly as a forward call. */
#include "dnn.h"

/* cuDNN 8 keeps backward-data in its inference library, and only backward-filter apart. */
#define TRAINING_CALL \
    DNN_CALL;         \
    dnn_load_training_libraries()

cudnnStatus_t cudnnGetConvolutionBackwardDataWorkspaceSize(
    cudnnHandle_t handle, cudnnFilterDescriptor_t w_descriptor,
    cudnnTensorDescriptor_t dy_descriptor, cudnnConvolutionDescriptor_t conv,
    cudnnTensorDescriptor_t dx_descriptor, cudnnConvolutionBwdDataAlgo_t algorithm,
    size_t *bytes) {
    DNN_CALL;
    Layer layer = {BACKWARD_DATA, dx_descriptor, w_descriptor, conv, dy_descriptor};
    return dnn_workspace(handle, &layer, algorithm, bytes);
}

cudnnStatus_t cudnnGetConvolutionBackwardDataAlgorithm_v7(
    cudnnHandle_t handle, cudnnFilterDescriptor_t w_descriptor,
    cudnnTensorDescriptor_t dy_descriptor, cudnnConvolutionDescriptor_t conv,
    cudnnTensorDescriptor_t dx_descriptor, int requested, int *returned,
    cudnnConvolutionBwdDataAlgoPerf_t *results) {
    DNN_CALL;
    Layer layer = {BACKWARD_DATA, dx_descriptor, w_descriptor, conv, dy_descriptor};
    return dnn_heuristic(handle, &layer, (Ranking){requested, returned, results});
}

cudnnStatus_t cudnnFindConvolutionBackwardDataAlgorithmEx(
    cudnnHandle_t handle, cudnnFilterDescriptor_t w_descriptor, const void *w,
    cudnnTensorDescriptor_t dy_descriptor, const void *dy, cudnnConvolutionDescriptor_t conv,
    cudnnTensorDescriptor_t dx_descriptor, void *dx, int requested, int *returned,
    cudnnConvolutionBwdDataAlgoPerf_t *results, void *workspace, size_t workspace_bytes) {
    DNN_CALL;
    Layer layer = {BACKWARD_DATA, dx_descriptor, w_descriptor, conv, dy_descriptor};
    Buffers buffers = {w, dy, dx, workspace, workspace_bytes};
    return dnn_find(handle, &layer, &buffers, (Ranking){requested, returned, results});
}

cudnnStatus_t cudnnConvolutionBackwardData(
    cudnnHandle_t handle, const void *alpha, cudnnFilterDescriptor_t w_descriptor, const void *w,
    cudnnTensorDescriptor_t dy_descriptor, const void *dy, cudnnConvolutionDescriptor_t conv,
    cudnnConvolutionBwdDataAlgo_t algorithm, void *workspace, size_t workspace_bytes,
    const void *beta, cudnnTensorDescriptor_t dx_descriptor, void *dx) {
    DNN_CALL;
    Layer layer = {BACKWARD_DATA, dx_descriptor, w_descriptor, conv, dy_descriptor};
    Buffers buffers = {w, dy, dx, workspace, workspace_bytes};
    return dnn_convolve(handle, alpha, beta, &layer, algorithm, &buffers, (Fusion){0});
}

cudnnStatus_t cudnnGetConvolutionBackwardFilterWorkspaceSize(
    cudnnHandle_t handle, cudnnTensorDescriptor_t x_descriptor,
    cudnnTensorDescriptor_t dy_descriptor, cudnnConvolutionDescriptor_t conv,
    cudnnFilterDescriptor_t dw_descriptor, cudnnConvolutionBwdFilterAlgo_t algorithm,
    size_t *bytes) {
    TRAINING_CALL;
    Layer layer = {BACKWARD_FILTER, x_descriptor, dw_descriptor, conv, dy_descriptor};
    return dnn_workspace(handle, &layer, algorithm, bytes);
}

cudnnStatus_t cudnnGetConvolutionBackwardFilterAlgorithm_v7(
    cudnnHandle_t handle, cudnnTensorDescriptor_t x_descriptor,
    cudnnTensorDescriptor_t dy_descriptor, cudnnConvolutionDescriptor_t conv,
    cudnnFilterDescriptor_t dw_descriptor, int requested, int *returned,
    cudnnConvolutionBwdFilterAlgoPerf_t *results) {
    TRAINING_CALL;
    Layer layer = {BACKWARD_FILTER, x_descriptor, dw_descriptor, conv, dy_descriptor};
    return dnn_heuristic(handle, &layer, (Ranking){requested, returned, results});
}

cudnnStatus_t cudnnFindConvolutionBackwardFilterAlgorithmEx(
    cudnnHandle_t handle, cudnnTensorDescriptor_t x_descriptor, const void *x,
    cudnnTensorDescriptor_t dy_descriptor, const void *dy, cudnnConvolutionDescriptor_t conv,
    cudnnFilterDescriptor_t dw_descriptor, void *dw, int requested, int *returned,
    cudnnConvolutionBwdFilterAlgoPerf_t *results, void *workspace, size_t workspace_bytes) {
    TRAINING_CALL;
    Layer layer = {BACKWARD_FILTER, x_descriptor, dw_descriptor, conv, dy_descriptor};
    Buffers buffers = {x, dy, dw, workspace, workspace_bytes};
    return dnn_find(handle, &layer, &buffers, (Ranking){requested, returned, results});
}

cudnnStatus_t cudnnConvolutionBackwardFilter(
    cudnnHandle_t handle, const void *alpha, cudnnTensorDescriptor_t x_descriptor, const void *x,
    cudnnTensorDescriptor_t dy_descriptor, const void *dy, cudnnConvolutionDescriptor_t conv,
    cudnnConvolutionBwdFilterAlgo_t algorithm, void *workspace, size_t workspace_bytes,
    const void *beta, cudnnFilterDescriptor_t dw_descriptor, void *dw) {
    TRAINING_CALL;
    Layer layer = {BACKWARD_FILTER, x_descriptor, dw_descriptor, conv, dy_descriptor};
    Buffers buffers = {x, dy, dw, workspace, workspace_bytes};
    return dnn_convolve(handle, alpha, beta, &layer, algorithm, &buffers, (Fusion){0});
}
