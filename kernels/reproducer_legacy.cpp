// ---- The convolution, through cuDNN's legacy API ----

cudnnFilterDescriptor_t filter;
cudnnConvolutionDescriptor_t convolution;
cudnnActivationDescriptor_t activation; // @if fused

void describe_layer() {
    x.describe_to_legacy_api();
    y.describe_to_legacy_api();
    CHECK(cudnnCreateFilterDescriptor(&filter));
    CHECK(cudnnSetFilterNdDescriptor(filter, DATA_TYPE, LAYOUT, W.size(), W.data()));
    CHECK(cudnnCreateConvolutionDescriptor(&convolution));
    CHECK(cudnnSetConvolutionNdDescriptor(convolution, PAD.size(), PAD.data(), STRIDE.data(),
                                          DILATION.data(), CUDNN_CROSS_CORRELATION, COMPUTE_TYPE));
    CHECK(cudnnSetConvolutionGroupCount(convolution, GROUPS));
    CHECK(cudnnSetConvolutionMathType(convolution, MATH_TYPE));
    // @if fused
    bias.describe_to_legacy_api();
    const cudnnActivationMode_t mode = CUDNN_ACTIVATION_IDENTITY; // @if conv_bias
    const cudnnActivationMode_t mode = CUDNN_ACTIVATION_RELU; // @if conv_bias_relu
    CHECK(cudnnCreateActivationDescriptor(&activation));
    CHECK(cudnnSetActivationDescriptor(activation, mode, CUDNN_NOT_PROPAGATE_NAN, 0));
    // @end
}

void print_heuristic() {
    int count = 0;
    // @if forward
    cudnnConvolutionFwdAlgoPerf_t ranked[32];
    const cudnnStatus_t status = cudnnGetConvolutionForwardAlgorithm_v7(
        cudnn, x.descriptor, filter, convolution, y.descriptor, 32, &count, ranked);
    // @end
    // @if backward_data
    cudnnConvolutionBwdDataAlgoPerf_t ranked[32];
    const cudnnStatus_t status = cudnnGetConvolutionBackwardDataAlgorithm_v7(
        cudnn, filter, y.descriptor, convolution, x.descriptor, 32, &count, ranked);
    // @end
    // @if backward_filter
    cudnnConvolutionBwdFilterAlgoPerf_t ranked[32];
    const cudnnStatus_t status = cudnnGetConvolutionBackwardFilterAlgorithm_v7(
        cudnn, x.descriptor, y.descriptor, convolution, filter, 32, &count, ranked);
    // @end
    if (status != CUDNN_STATUS_SUCCESS) return;
    printf("heuristic_ranks:");
    for (int i = 0; i < count; i++)
        if (ranked[i].status == CUDNN_STATUS_SUCCESS) printf(" %d", ranked[i].algo);
    puts("");
}

void prepare_convolution() {
    printf("algorithm: %d\n", ALGORITHM);
    describe_layer();
    print_heuristic();
    size_t required;
    // @if forward
    CHECK(cudnnGetConvolutionForwardWorkspaceSize(cudnn, x.descriptor, filter, convolution,
                                                  y.descriptor, ALGORITHM, &required));
    // @end
    // @if backward_data
    CHECK(cudnnGetConvolutionBackwardDataWorkspaceSize(cudnn, filter, y.descriptor, convolution,
                                                       x.descriptor, ALGORITHM, &required));
    // @end
    // @if backward_filter
    CHECK(cudnnGetConvolutionBackwardFilterWorkspaceSize(
        cudnn, x.descriptor, y.descriptor, convolution, filter, ALGORITHM, &required));
    // @end
    allocate_workspace(required);
}

void convolve() {
    // @if forward
    // @if fused
    // y is the side input too, which is required even at a weight of 0.
    CHECK(cudnnConvolutionBiasActivationForward(
        cudnn, &ALPHA, x.descriptor, x.data(), filter, w.data(), convolution, ALGORITHM,
        (void *)workspace, workspace_bytes, &ZERO, y.descriptor, y.data(), bias.descriptor,
        bias.data(), activation, y.descriptor, y.data()));
    // @else
    CHECK(cudnnConvolutionForward(cudnn, &ALPHA, x.descriptor, x.data(), filter, w.data(),
                                  convolution, ALGORITHM, (void *)workspace, workspace_bytes, &ZERO,
                                  y.descriptor, y.data()));
    // @end
    // @end
    // @if backward_data
    CHECK(cudnnConvolutionBackwardData(cudnn, &ALPHA, filter, w.data(), y.descriptor, y.data(),
                                       convolution, ALGORITHM, (void *)workspace, workspace_bytes,
                                       &ZERO, x.descriptor, x.data()));
    // @end
    // @if backward_filter
    CHECK(cudnnConvolutionBackwardFilter(cudnn, &ALPHA, x.descriptor, x.data(), y.descriptor,
                                         y.data(), convolution, ALGORITHM, (void *)workspace,
                                         workspace_bytes, &ZERO, filter, w.data()));
    // @end
}
