/* A bias: one value for each filter, added to every position. */
#include "dnn.h"

cudnnStatus_t dnn_bias(cudnnTensorDescriptor_t descriptor, const void *data, const Tensor *output,
                       Range *range) {
    REQUIRE(Tensor, bias, TENSOR_DESCRIPTOR, descriptor);
    return dnn_bias_of(bias, data, output, range);
}

cudnnStatus_t dnn_bias_of(const Tensor *bias, const void *data, const Tensor *output,
                          Range *range) {
    Format format, storage;
    TRY(dnn_storage(bias, &format));
    TRY(dnn_storage(output, &storage));
    if (format != sim_bias_format(storage)) return BAD_PARAM("the bias has the wrong data type");
    if (bias->rank != output->rank) return BAD_PARAM("the bias and the output differ in rank");
    for (int i = 0; i < bias->rank; i++)
        if (bias->size[i] != (i == 1 ? output->size[1] : 1))
            return NOT_MODELLED("a bias that is not one value for each filter");
    int width = sim_format_bytes(format);
    *range = (Range){(uintptr_t)data, (uint64_t)bias->size[1] * width};
    return dnn_check_buffer(*range, width);
}

cudnnStatus_t cudnnAddTensor(cudnnHandle_t handle, const void *alpha,
                             cudnnTensorDescriptor_t bias_descriptor, const void *bias,
                             const void *beta, cudnnTensorDescriptor_t y_descriptor, void *y) {
    DNN_CALL;
    REQUIRE(Handle, state, DNN_HANDLE, handle);
    REQUIRE(Tensor, output, TENSOR_DESCRIPTOR, y_descriptor);
    NOT_NULL(alpha);
    NOT_NULL(beta);
    if (*(const float *)alpha != 1 || *(const float *)beta != 1)
        return NOT_MODELLED("an alpha or beta other than 1");
    Stream *stream;
    Effect effect = {
        .kind = sim.skip_pointwise ? NO_EFFECT : ADD_BIAS,
        .filters = output->size[1],
        .step = output->stride[1],
    };
    TRY(dnn_stream(state, &stream));
    TRY(dnn_storage(output, &effect.format));
    if (effect.format == INT8) return NOT_MODELLED("adding to int8");
    TRY(dnn_bias(bias_descriptor, bias, output, &effect.bias));

    uint64_t width = sim_format_bytes(effect.format), bytes = width;
    for (int i = 0; i < output->rank; i++) bytes *= output->size[i];
    effect.target = (Range){(uintptr_t)y, bytes};
    TRY(dnn_check_buffer(effect.target, width));
    Work work = dnn_kernel("_Z31simulated_op_generic_tensor_addPf", sim_kernel_ns(0, 2.0 * bytes));
    work.effect = effect;
    return dnn_from_driver(sim_launch(stream, &work));
}
