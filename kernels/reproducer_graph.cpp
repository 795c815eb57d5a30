// ---- The convolution, through an engine of cuDNN's graph API ----

using Descriptor = cudnnBackendDescriptor_t;

// Makes one descriptor, from its attributes. Descriptors live until the program ends.
struct Builder {
    Descriptor descriptor = nullptr;

    explicit Builder(cudnnBackendDescriptorType_t kind) {
        CHECK(cudnnBackendCreateDescriptor(kind, &descriptor));
    }
    template <typename T>
    Builder &list(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type,
                  const std::vector<T> &values) {
        CHECK(cudnnBackendSetAttribute(descriptor, name, type, values.size(), values.data()));
        return *this;
    }
    template <typename T>
    Builder &value(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type, T one) {
        CHECK(cudnnBackendSetAttribute(descriptor, name, type, 1, &one));
        return *this;
    }
    Builder &number(cudnnBackendAttributeName_t name, int64_t one) {
        return value(name, CUDNN_TYPE_INT64, one);
    }
    Builder &part(cudnnBackendAttributeName_t name, Descriptor one) {
        return value(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, one);
    }
    Descriptor finalise(const char *what) {
        char call[80];
        snprintf(call, sizeof call, "cudnnBackendFinalize of %s", what);
        check(cudnnBackendFinalize(descriptor), call);
        return descriptor;
    }
};

int64_t read_number(Descriptor owner, cudnnBackendAttributeName_t name) {
    int64_t number = 0, count = 0;
    CHECK(cudnnBackendGetAttribute(owner, name, CUDNN_TYPE_INT64, 1, &count, &number));
    return number;
}

Descriptor tensor(int64_t id, const Tensor &shape, cudnnDataType_t type, bool is_virtual = false) {
    return Builder(CUDNN_BACKEND_TENSOR_DESCRIPTOR)
        .value(CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, type)
        .list(CUDNN_ATTR_TENSOR_DIMENSIONS, CUDNN_TYPE_INT64, shape.sizes)
        .list(CUDNN_ATTR_TENSOR_STRIDES, CUDNN_TYPE_INT64, shape.strides)
        .number(CUDNN_ATTR_TENSOR_UNIQUE_ID, id)
        .number(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, 32) // the most that PyTorch declares
        .value(CUDNN_ATTR_TENSOR_IS_VIRTUAL, CUDNN_TYPE_BOOLEAN, is_virtual)
        .finalise("a tensor");
}

// There is no count of groups: it follows from the channels of x and w.
Descriptor convolution(Descriptor output, float alpha) {
    const Descriptor settings =
        Builder(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR)
            .value(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, COMPUTE_TYPE)
            .value(CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE,
                   CUDNN_CROSS_CORRELATION)
            .number(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, PAD.size())
            .list(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, CUDNN_TYPE_INT64, PAD)
            .list(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, CUDNN_TYPE_INT64, PAD)
            .list(CUDNN_ATTR_CONVOLUTION_DILATIONS, CUDNN_TYPE_INT64, DILATION)
            .list(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, CUDNN_TYPE_INT64, STRIDE)
            .finalise("the convolution's settings");
    // @if forward
    return Builder(CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR)
        .part(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X, tensor('x', x, DATA_TYPE))
        .part(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W, tensor('w', w, DATA_TYPE))
        .part(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y, output)
        .part(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC, settings)
        .value(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA, CUDNN_TYPE_FLOAT, alpha)
        .value(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA, CUDNN_TYPE_FLOAT, ZERO)
        .finalise("the convolution");
    // @end
    // @if backward_data
    return Builder(CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR)
        .part(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX, tensor('x', x, DATA_TYPE))
        .part(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W, tensor('w', w, DATA_TYPE))
        .part(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY, output)
        .part(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC, settings)
        .value(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA, CUDNN_TYPE_FLOAT, alpha)
        .value(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA, CUDNN_TYPE_FLOAT, ZERO)
        .finalise("the convolution");
    // @end
    // @if backward_filter
    return Builder(CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR)
        .part(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X, tensor('x', x, DATA_TYPE))
        .part(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW, tensor('w', w, DATA_TYPE))
        .part(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY, output)
        .part(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC, settings)
        .value(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA, CUDNN_TYPE_FLOAT, alpha)
        .value(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_BETA, CUDNN_TYPE_FLOAT, ZERO)
        .finalise("the convolution");
    // @end
}

// @if fused
Builder pointwise(cudnnPointwiseMode_t mode, Descriptor input, Descriptor output) {
    const Descriptor settings =
        Builder(CUDNN_BACKEND_POINTWISE_DESCRIPTOR)
            .value(CUDNN_ATTR_POINTWISE_MODE, CUDNN_TYPE_POINTWISE_MODE, mode)
            .value(CUDNN_ATTR_POINTWISE_MATH_PREC, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT)
            .finalise("a pointwise mode");
    return Builder(CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR)
        .part(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, settings)
        .part(CUDNN_ATTR_OPERATION_POINTWISE_XDESC, input)
        .part(CUDNN_ATTR_OPERATION_POINTWISE_YDESC, output);
}

// This is PyTorch's fused graph, which starts with ALPHA * conv(x, w) + 0 * z + bias.
std::vector<Descriptor> operations() {
    const Descriptor convolved = tensor('C', y, COMPUTE_TYPE, true);
    const Descriptor scaled = tensor('A', y, CUDNN_DATA_FLOAT, true);
    const Descriptor biased = tensor('y', y, DATA_TYPE); // @if conv_bias
    const Descriptor biased = tensor('B', y, CUDNN_DATA_FLOAT, true); // @if conv_bias_relu
    return {
        convolution(convolved, 1),
        pointwise(CUDNN_POINTWISE_ADD, convolved, scaled)
            .part(CUDNN_ATTR_OPERATION_POINTWISE_BDESC, tensor('z', y, DATA_TYPE))
            .value(CUDNN_ATTR_OPERATION_POINTWISE_ALPHA1, CUDNN_TYPE_FLOAT, ALPHA)
            .value(CUDNN_ATTR_OPERATION_POINTWISE_ALPHA2, CUDNN_TYPE_FLOAT, ZERO)
            .finalise("the side input"),
        pointwise(CUDNN_POINTWISE_ADD, scaled, biased)
            .part(CUDNN_ATTR_OPERATION_POINTWISE_BDESC, tensor('b', bias, BIAS_TYPE))
            .finalise("the bias"),
        // @if conv_bias_relu
        pointwise(CUDNN_POINTWISE_RELU_FWD, biased, tensor('y', y, DATA_TYPE)).finalise("the ReLU"),
        // @end
    };
}
// @else
std::vector<Descriptor> operations() { return {convolution(tensor('y', y, DATA_TYPE), ALPHA)}; }
// @end

// @if listed
// cuDNN fills in descriptors that exist already, and may use fewer than it is given.
std::vector<Descriptor> read_parts(Descriptor owner, cudnnBackendAttributeName_t name,
                                   cudnnBackendDescriptorType_t kind, int64_t most) {
    std::vector<Descriptor> parts(most);
    for (Descriptor &part : parts) part = Builder(kind).descriptor;
    int64_t count = 0;
    if (most)
        CHECK(cudnnBackendGetAttribute(owner, name, CUDNN_TYPE_BACKEND_DESCRIPTOR, most, &count,
                                       parts.data()));
    parts.resize(std::min(count, most));
    return parts;
}

// An engine is listed once for each choice of its knobs.
void print_heuristic(Descriptor graph) {
    const Descriptor heuristic =
        Builder(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR)
            .part(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, graph)
            .value(CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, CUDNN_HEUR_MODE_INSTANT)
            .descriptor;
    int64_t count = 0;
    if (cudnnBackendFinalize(heuristic) != CUDNN_STATUS_SUCCESS) return;
    CHECK(cudnnBackendGetAttribute(heuristic, CUDNN_ATTR_ENGINEHEUR_RESULTS,
                                   CUDNN_TYPE_BACKEND_DESCRIPTOR, 0, &count, nullptr));
    const std::vector<Descriptor> entries = read_parts(heuristic, CUDNN_ATTR_ENGINEHEUR_RESULTS,
                                                       CUDNN_BACKEND_ENGINECFG_DESCRIPTOR, count);
    printf("heuristic_ranks:");
    for (Descriptor entry : entries)
        for (Descriptor engine :
             read_parts(entry, CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_BACKEND_ENGINE_DESCRIPTOR, 1)) {
            const long long number = read_number(engine, CUDNN_ATTR_ENGINE_GLOBAL_INDEX);
            if (number >= 0) printf(" %lld", number); // The others are placeholders.
        }
    puts("");
}

// @end
Descriptor build_plan(Descriptor graph) {
    const Descriptor engine = Builder(CUDNN_BACKEND_ENGINE_DESCRIPTOR)
                                  .part(CUDNN_ATTR_ENGINE_OPERATION_GRAPH, graph)
                                  .number(CUDNN_ATTR_ENGINE_GLOBAL_INDEX, ENGINE)
                                  .finalise("the engine");
    // @if knobs
    std::vector<Descriptor> choices;
    for (const Knob &knob : KNOBS)
        choices.push_back(
            Builder(CUDNN_BACKEND_KNOB_CHOICE_DESCRIPTOR)
                .value(CUDNN_ATTR_KNOB_CHOICE_KNOB_TYPE, CUDNN_TYPE_KNOB_TYPE, knob.type)
                .number(CUDNN_ATTR_KNOB_CHOICE_KNOB_VALUE, knob.value)
                .finalise("a knob"));
    // @end
    const Descriptor configuration =
        Builder(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR)
            .part(CUDNN_ATTR_ENGINECFG_ENGINE, engine)
            // @if knobs
            .list(CUDNN_ATTR_ENGINECFG_KNOB_CHOICES, CUDNN_TYPE_BACKEND_DESCRIPTOR, choices)
            // @end
            .finalise("the engine's configuration");
    return Builder(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR)
        .part(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, configuration)
        .value(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, cudnn)
        .finalise("the plan");
}

Descriptor build_variant_pack() {
    // @if fused
    // y is the side input z too.
    const std::vector<int64_t> ids = {'x', 'w', 'y', 'z', 'b'};
    const std::vector<void *> pointers = {x.data(), w.data(), y.data(), y.data(), bias.data()};
    // @else
    const std::vector<int64_t> ids = {'x', 'w', 'y'};
    const std::vector<void *> pointers = {x.data(), w.data(), y.data()};
    // @end
    return Builder(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR)
        .list(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, pointers)
        .list(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, CUDNN_TYPE_INT64, ids)
        .value(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, (void *)workspace)
        .finalise("the variant pack");
}

Descriptor plan, variant_pack;

void prepare_convolution() {
    printf("engine: eng%lld", (long long)ENGINE);
    // @if knobs
    for (const Knob &knob : KNOBS) printf("_k%d=%lld", knob.type, (long long)knob.value);
    // @end
    puts("");
    const Descriptor graph =
        Builder(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR)
            .list(CUDNN_ATTR_OPERATIONGRAPH_OPS, CUDNN_TYPE_BACKEND_DESCRIPTOR, operations())
            .value(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, cudnn)
            .finalise("the graph");
    print_heuristic(graph); // @if listed
    plan = build_plan(graph);
    allocate_workspace(read_number(plan, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE));
    variant_pack = build_variant_pack();
}

void convolve() { CHECK(cudnnBackendExecute(cudnn, plan, variant_pack)); }
