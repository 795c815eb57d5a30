/* From descriptors to one checked convolution. */
#include "dnn.h"

static cudnnStatus_t output_sizes(const ConvolutionSettings *conv, const Tensor *x, const Tensor *w,
                                  int *size) {
    if (!conv->rank || x->rank != conv->rank + 2 || w->rank != x->rank)
        return BAD_PARAM("a descriptor was never set, or their ranks disagree");
    if (x->size[1] != (int64_t)w->size[1] * conv->groups)
        return BAD_PARAM("the input's channels are not the filter's times the groups");
    size[0] = x->size[0];
    size[1] = w->size[0];
    for (int i = 0; i < conv->rank; i++) {
        int64_t reach = (w->size[2 + i] - 1LL) * conv->dilation[i] + 1;
        int64_t room = x->size[2 + i] + 2LL * conv->pad[i] - reach;
        if (room < 0) return BAD_PARAM("the filter is larger than the padded input");
        size[2 + i] = room / conv->stride[i] + 1;
    }
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnGetConvolutionNdForwardOutputDim(cudnnConvolutionDescriptor_t conv_handle,
                                                    cudnnTensorDescriptor_t x_handle,
                                                    cudnnFilterDescriptor_t w_handle, int rank,
                                                    int size[]) {
    DNN_CALL;
    REQUIRE(ConvolutionSettings, conv, CONVOLUTION_DESCRIPTOR, conv_handle);
    REQUIRE(Tensor, x, TENSOR_DESCRIPTOR, x_handle);
    REQUIRE(Tensor, w, FILTER_DESCRIPTOR, w_handle);
    NOT_NULL(size);
    if (rank != x->rank) return BAD_PARAM("the rank is not the input's");
    return output_sizes(conv, x, w, size);
}

/* Whether the strides leave no holes and no overlaps, in whatever order. */
static bool is_packed(const Tensor *tensor) {
    int64_t step = 1, elements = 1;
    for (int i = 0; i < tensor->rank; i++) elements *= tensor->size[i];
    while (step < elements) {
        int i = 0;
        while (i < tensor->rank && (tensor->size[i] == 1 || tensor->stride[i] != step)) i++;
        if (i == tensor->rank) return false;
        step *= tensor->size[i];
    }
    return true;
}

cudnnStatus_t dnn_storage(const Tensor *tensor, Format *format) {
    if (!tensor->rank) return BAD_PARAM("a descriptor was never set");
    if (!is_packed(tensor)) return NOT_MODELLED("a tensor that is not packed");
    switch (tensor->type) {
        case CUDNN_DATA_FLOAT: *format = FP32; break;
        case CUDNN_DATA_HALF: *format = FP16; break;
        case CUDNN_DATA_BFLOAT16: *format = BF16; break;
        case CUDNN_DATA_INT8: *format = INT8; break;
        default: return NOT_MODELLED("data other than float, half, bfloat16 and int8");
    }
    return CUDNN_STATUS_SUCCESS;
}

static Shape shape_of(const Tensor *tensor) {
    Shape shape = {.size = {1, 1, 1, 1, 1}};
    for (int i = 0; i < tensor->rank; i++) {
        int axis = i < 2 ? i : i + TENSOR_RANK - tensor->rank;
        shape.size[axis] = tensor->size[i];
        shape.stride[axis] = tensor->stride[i];
    }
    return shape;
}

cudnnStatus_t dnn_problem(const Layer *layer, Problem *problem) {
    REQUIRE(Tensor, x, TENSOR_DESCRIPTOR, layer->x);
    REQUIRE(Tensor, w, FILTER_DESCRIPTOR, layer->w);
    REQUIRE(ConvolutionSettings, settings, CONVOLUTION_DESCRIPTOR, layer->conv);
    REQUIRE(Tensor, y, TENSOR_DESCRIPTOR, layer->y);
    return dnn_problem_of(layer->direction, x, w, settings, y, problem);
}

cudnnStatus_t dnn_problem_of(Direction direction, const Tensor *x, const Tensor *w,
                             const ConvolutionSettings *settings, const Tensor *y,
                             Problem *problem) {
    int size[CUDNN_DIM_MAX];
    TRY(output_sizes(settings, x, w, size));
    if (x->rank != 4 && x->rank != 5) return BAD_PARAM("tensors must have 4 or 5 dimensions");
    if (y->rank != x->rank || memcmp(size, y->size, y->rank * sizeof *size))
        return BAD_PARAM("the output descriptor has the wrong sizes");
    if (w->size[0] % settings->groups) return BAD_PARAM("the groups do not divide the filters");
    if (w->type != x->type || y->type != x->type) return BAD_PARAM("the data types differ");
    Format storage;
    TRY(dnn_storage(y, &storage));
    TRY(dnn_storage(x, &storage));
    bool true_half = storage == FP16 && settings->compute == CUDNN_DATA_HALF;
    if (!true_half && settings->compute != (storage == INT8 ? CUDNN_DATA_INT32 : CUDNN_DATA_FLOAT))
        return dnn_fail(BY_MAJOR(NOT_SUPPORTED, NOT_SUPPORTED_DATA_TYPE),
                        "this data type cannot be accumulated in this compute type");

    Convolution conv = {
        .x = shape_of(x),
        .w = shape_of(w),
        .y = shape_of(y),
        .stride = {1, 1, 1},
        .dilation = {1, 1, 1},
        .groups = settings->groups,
        .flipped = settings->mode == CUDNN_CONVOLUTION,
        .storage = storage,
        .accumulator = true_half ? FP16 : FP32,
        .direction = direction,
    };
    for (int i = 0, axis = SPATIAL - settings->rank; i < settings->rank; i++, axis++) {
        conv.pad[axis] = settings->pad[i];
        conv.stride[axis] = settings->stride[i];
        conv.dilation[axis] = settings->dilation[i];
    }
    *problem = (Problem){conv, x->rank == 5, w->channels_last, settings->math};
    return CUDNN_STATUS_SUCCESS;
}

Range dnn_range(const Problem *problem, const Shape *shape, const void *data) {
    return (Range){(uintptr_t)data, sim_elements(shape) * sim_format_bytes(problem->conv.storage)};
}
