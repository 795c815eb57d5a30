/* The graph API's descriptors. They hold what the program set, and what the real cuDNN made of
 * it. Nothing here decides what is supported, or in which order. */
#include "backend.h"

#include <inttypes.h>

/* The type of each attribute that is read here. The real cuDNN checks those inside a graph. */
static const struct {
    cudnnBackendDescriptorType_t kind;
    cudnnBackendAttributeName_t name;
    cudnnBackendAttributeType_t type;
} known[] = {
    {KIND(OPERATIONGRAPH), ATTR(OPERATIONGRAPH_HANDLE), CUDNN_TYPE_HANDLE},
    {KIND(OPERATIONGRAPH), ATTR(OPERATIONGRAPH_OPS), CUDNN_TYPE_BACKEND_DESCRIPTOR},
    {KIND(ENGINEHEUR), ATTR(ENGINEHEUR_MODE), CUDNN_TYPE_HEUR_MODE},
    {KIND(ENGINEHEUR), ATTR(ENGINEHEUR_OPERATION_GRAPH), CUDNN_TYPE_BACKEND_DESCRIPTOR},
    {KIND(ENGINEHEUR), ATTR(ENGINEHEUR_RESULTS), CUDNN_TYPE_BACKEND_DESCRIPTOR},
    {KIND(ENGINE), ATTR(ENGINE_OPERATION_GRAPH), CUDNN_TYPE_BACKEND_DESCRIPTOR},
    {KIND(ENGINE), ATTR(ENGINE_GLOBAL_INDEX), CUDNN_TYPE_INT64},
    {KIND(ENGINE), ATTR(ENGINE_NUMERICAL_NOTE), CUDNN_TYPE_NUMERICAL_NOTE},
    {KIND(KNOB_CHOICE), ATTR(KNOB_CHOICE_KNOB_TYPE), CUDNN_TYPE_KNOB_TYPE},
    {KIND(KNOB_CHOICE), ATTR(KNOB_CHOICE_KNOB_VALUE), CUDNN_TYPE_INT64},
    {KIND(ENGINECFG), ATTR(ENGINECFG_ENGINE), CUDNN_TYPE_BACKEND_DESCRIPTOR},
    {KIND(ENGINECFG), ATTR(ENGINECFG_KNOB_CHOICES), CUDNN_TYPE_BACKEND_DESCRIPTOR},
    {KIND(EXECUTION_PLAN), ATTR(EXECUTION_PLAN_HANDLE), CUDNN_TYPE_HANDLE},
    {KIND(EXECUTION_PLAN), ATTR(EXECUTION_PLAN_ENGINE_CONFIG), CUDNN_TYPE_BACKEND_DESCRIPTOR},
    {KIND(EXECUTION_PLAN), ATTR(EXECUTION_PLAN_WORKSPACE_SIZE), CUDNN_TYPE_INT64},
    {KIND(VARIANT_PACK), ATTR(VARIANT_PACK_UNIQUE_IDS), CUDNN_TYPE_INT64},
    {KIND(VARIANT_PACK), ATTR(VARIANT_PACK_DATA_POINTERS), CUDNN_TYPE_VOID_PTR},
    {KIND(VARIANT_PACK), ATTR(VARIANT_PACK_WORKSPACE), CUDNN_TYPE_VOID_PTR},
#if HAS_DEVICE_PROFILES
    {KIND(DEVICEPROP), ATTR(DEVICEPROP_HANDLE), CUDNN_TYPE_HANDLE},
    {KIND(DEVICEPROP), ATTR(DEVICEPROP_JSON_REPRESENTATION), CUDNN_TYPE_CHAR},
#endif
};

static cudnnStatus_t check_attribute(const Descriptor *descriptor, cudnnBackendAttributeName_t name,
                                     cudnnBackendAttributeType_t type) {
    bool checked_here = false;
    for (size_t i = 0; i < LENGTH(known); i++) {
        if (known[i].kind != descriptor->kind) continue;
        checked_here = true;
        if (known[i].name != name) continue;
        if (known[i].type != type) return BAD_PARAM("the attribute has another type");
        return CUDNN_STATUS_SUCCESS;
    }
    return checked_here ? NOT_MODELLED("this attribute") : CUDNN_STATUS_SUCCESS;
}

const Attribute *backend_attribute(const Descriptor *owner, cudnnBackendAttributeName_t name) {
    for (int i = owner->attribute_count - 1; i >= 0; i--)
        if (owner->attributes[i].name == name) return &owner->attributes[i];
    return NULL;
}

int64_t backend_number(const Descriptor *owner, cudnnBackendAttributeName_t name,
                       int64_t otherwise) {
    const Attribute *attribute = backend_attribute(owner, name);
    return attribute && attribute->count ? attribute->values[0] : otherwise;
}

Descriptor *backend_part(const Descriptor *owner, cudnnBackendAttributeName_t name, int index) {
    const Attribute *attribute = backend_attribute(owner, name);
    if (!attribute || index >= attribute->count) return NULL;
    return sim_lookup(BACKEND_DESCRIPTOR, (void *)attribute->values[index]);
}

cudnnStatus_t backend_require(cudnnBackendDescriptor_t handle, cudnnBackendDescriptorType_t kind,
                              Descriptor **descriptor) {
    REQUIRE(Descriptor, found, BACKEND_DESCRIPTOR, handle);
    if (found->kind != kind || !found->finalised)
        return BAD_PARAM("a descriptor is of another kind, or was not finalised");
    *descriptor = found;
    return CUDNN_STATUS_SUCCESS;
}

static void *handle_in(const Descriptor *owner, cudnnBackendAttributeName_t name) {
    return (void *)backend_number(owner, name, 0);
}

cudnnStatus_t cudnnBackendCreateDescriptor(cudnnBackendDescriptorType_t kind,
                                           cudnnBackendDescriptor_t *handle) {
    DNN_CALL;
    NOT_NULL(handle);
    Descriptor *descriptor = sim_new(sizeof *descriptor);
    descriptor->kind = kind;
    *handle = sim_register(BACKEND_DESCRIPTOR, descriptor);
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendDestroyDescriptor(cudnnBackendDescriptor_t handle) {
    RELEASING_CALL;
    REQUIRE(Descriptor, descriptor, BACKEND_DESCRIPTOR, handle);
    sim_unregister(handle);
    free(descriptor->attributes);
    free(descriptor->text);
    free(descriptor->ranking.numbers);
    free(descriptor);
    return dnn_injected();
}

static int64_t element_of(cudnnBackendAttributeType_t type, const void *elements, int index) {
    switch (type) {
        case CUDNN_TYPE_BOOLEAN: return ((const bool *)elements)[index];
        case CUDNN_TYPE_INT64:
        case CUDNN_TYPE_HANDLE:
        case CUDNN_TYPE_VOID_PTR:
        case CUDNN_TYPE_BACKEND_DESCRIPTOR: return ((const int64_t *)elements)[index];
        default: return ((const int *)elements)[index];
    }
}

cudnnStatus_t cudnnBackendSetAttribute(cudnnBackendDescriptor_t handle,
                                       cudnnBackendAttributeName_t name,
                                       cudnnBackendAttributeType_t type, int64_t count,
                                       const void *elements) {
    DNN_CALL;
    REQUIRE(Descriptor, descriptor, BACKEND_DESCRIPTOR, handle);
    NOT_NULL(elements);
    if (descriptor->finalised) return BAD_PARAM("the descriptor is already finalised");
    if (type == CUDNN_TYPE_CHAR || type == CUDNN_TYPE_DOUBLE)
        return NOT_MODELLED("setting text or a double");
    if (count < 0 || count > (type == CUDNN_TYPE_FLOAT ? 1 : MOST_VALUES))
        return BAD_PARAM("there are too many elements");
    TRY(check_attribute(descriptor, name, type));
    Attribute attribute = {.name = name, .type = type, .count = count};
    for (int i = 0; i < count; i++) {
        attribute.values[i] = element_of(type, elements, i);
        if (type == CUDNN_TYPE_FLOAT) attribute.real = *(const float *)elements;
        if (type == CUDNN_TYPE_HANDLE && !sim_require(DNN_HANDLE, (void *)attribute.values[i]))
            return CUDNN_STATUS_BAD_PARAM;
        if (type != CUDNN_TYPE_BACKEND_DESCRIPTOR) continue;
        REQUIRE(Descriptor, part, BACKEND_DESCRIPTOR, (void *)attribute.values[i]);
        if (!part->finalised) return BAD_PARAM("a descriptor was not finalised");
    }
    size_t bytes = ++descriptor->attribute_count * sizeof attribute;
    descriptor->attributes = sim_resize(descriptor->attributes, bytes);
    descriptor->attributes[descriptor->attribute_count - 1] = attribute;
    return CUDNN_STATUS_SUCCESS;
}

static cudnnStatus_t ask_about(cudnnBackendDescriptor_t graph_handle, const char *about,
                               Answer *answer) {
    Descriptor *graph;
    TRY(backend_require(graph_handle, KIND(OPERATIONGRAPH), &graph));
    return backend_ask(graph, about, answer);
}

static cudnnStatus_t ask_number(cudnnBackendDescriptor_t graph, const char *about,
                                int64_t *number) {
    Answer answer;
    TRY(ask_about(graph, about, &answer));
    *number = answer.numbers[0];
    free(answer.numbers);
    return CUDNN_STATUS_SUCCESS;
}

static cudnnStatus_t finalise_graph(Descriptor *graph) {
    REQUIRE(Handle, state, DNN_HANDLE, handle_in(graph, ATTR(OPERATIONGRAPH_HANDLE)));
    TRY(backend_describe(graph, &graph->text));
    Answer answer;
    TRY(backend_ask(graph, "", &answer));
    free(answer.numbers);
    return CUDNN_STATUS_SUCCESS;
}

static cudnnStatus_t finalise_heuristic(Descriptor *heuristic) {
    char about[40];
    sprintf(about, ",\"mode\":%" PRId64, backend_number(heuristic, ATTR(ENGINEHEUR_MODE), -1));
    heuristic->choice.graph = handle_in(heuristic, ATTR(ENGINEHEUR_OPERATION_GRAPH));
    TRY(ask_about(heuristic->choice.graph, about, &heuristic->ranking));
    sim_spend(sim.heuristic_ns);
    return CUDNN_STATUS_SUCCESS;
}

static cudnnStatus_t finalise_engine(Descriptor *engine) {
    Choice *choice = &engine->choice;
    choice->graph = handle_in(engine, ATTR(ENGINE_OPERATION_GRAPH));
    choice->number = backend_number(engine, ATTR(ENGINE_GLOBAL_INDEX), -1);
    char about[40];
    sprintf(about, ",\"engine\":%" PRId64, choice->number);
    return ask_number(choice->graph, about, &choice->notes);
}

/* The real cuDNN judges the knobs when a plan is built from them. */
static cudnnStatus_t finalise_configuration(Descriptor *configuration) {
    Descriptor *part;
    TRY(backend_require(handle_in(configuration, ATTR(ENGINECFG_ENGINE)), KIND(ENGINE), &part));
    Choice choice = part->choice;
    const Attribute *knobs = backend_attribute(configuration, ATTR(ENGINECFG_KNOB_CHOICES));
    for (choice.knob_count = 0; knobs && choice.knob_count < knobs->count; choice.knob_count++) {
        TRY(backend_require((void *)knobs->values[choice.knob_count], KIND(KNOB_CHOICE), &part));
        memcpy(choice.knobs[choice.knob_count], part->choice.knobs[0], sizeof *choice.knobs);
    }
    configuration->choice = choice;
    return CUDNN_STATUS_SUCCESS;
}

static cudnnStatus_t finalise_plan(Descriptor *plan) {
    plan->handle = handle_in(plan, ATTR(EXECUTION_PLAN_HANDLE));
    REQUIRE(Handle, state, DNN_HANDLE, plan->handle);
    Descriptor *configuration;
    TRY(backend_require(handle_in(plan, ATTR(EXECUTION_PLAN_ENGINE_CONFIG)), KIND(ENGINECFG),
                        &configuration));
    const Choice *choice = memcpy(&plan->choice, &configuration->choice, sizeof *choice);
    char about[64 + 48 * MOST_VALUES], *end = about;
    end += sprintf(end, ",\"engine\":%" PRId64 ",\"knobs\":[", choice->number);
    for (int i = 0; i < choice->knob_count; i++)
        end += sprintf(end, "%s[%" PRId64 ",%" PRId64 "]", i ? "," : "", choice->knobs[i][0],
                       choice->knobs[i][1]);
    strcpy(end, "]");
    TRY(ask_number(choice->graph, about, &plan->workspace_bytes));
    sim_spend(sim.plan_ns);
    return CUDNN_STATUS_SUCCESS;
}

static cudnnStatus_t finalise(Descriptor *descriptor) {
    switch (descriptor->kind) {
        case KIND(OPERATIONGRAPH): return finalise_graph(descriptor);
        case KIND(ENGINEHEUR): return finalise_heuristic(descriptor);
        case KIND(ENGINE): return finalise_engine(descriptor);
        case KIND(ENGINECFG): return finalise_configuration(descriptor);
        case KIND(EXECUTION_PLAN): return finalise_plan(descriptor);
        case KIND(KNOB_CHOICE):
            descriptor->choice.knobs[0][0] =
                backend_number(descriptor, ATTR(KNOB_CHOICE_KNOB_TYPE), -1);
            descriptor->choice.knobs[0][1] =
                backend_number(descriptor, ATTR(KNOB_CHOICE_KNOB_VALUE), -1);
            return CUDNN_STATUS_SUCCESS;
#if HAS_DEVICE_PROFILES
        case KIND(DEVICEPROP):
            if (!sim_require(DNN_HANDLE, handle_in(descriptor, ATTR(DEVICEPROP_HANDLE))))
                return CUDNN_STATUS_BAD_PARAM;
            descriptor->text = backend_device_profile();
            return CUDNN_STATUS_SUCCESS;
#endif
        default: return CUDNN_STATUS_SUCCESS; /* It is judged with its graph, or when it is run. */
    }
}

cudnnStatus_t cudnnBackendFinalize(cudnnBackendDescriptor_t handle) {
    DNN_CALL;
    REQUIRE(Descriptor, descriptor, BACKEND_DESCRIPTOR, handle);
    if (descriptor->finalised) return BAD_PARAM("the descriptor is already finalised");
    TRY(finalise(descriptor));
    descriptor->finalised = true;
    return CUDNN_STATUS_SUCCESS;
}

/* Where an attribute's elements go, and how many have gone there. */
typedef struct {
    void *elements;
    int64_t room, *count;
} Output;

/* The real cuDNN fills in descriptors that the program created, and may crash on any others. */
static cudnnStatus_t put_descriptor(Output out, cudnnBackendDescriptorType_t kind,
                                    const Choice *choice) {
    if (*out.count == out.room) return CUDNN_STATUS_SUCCESS;
    REQUIRE(Descriptor, descriptor, BACKEND_DESCRIPTOR, ((void **)out.elements)[(*out.count)++]);
    if (descriptor->kind != kind || descriptor->finalised)
        return BAD_PARAM("a descriptor to fill in is of another kind, or is not new");
    descriptor->choice = *choice;
    descriptor->finalised = true;
    return CUDNN_STATUS_SUCCESS;
}

static cudnnStatus_t put_number(Output out, cudnnBackendAttributeType_t type, int64_t number) {
    if (*out.count == out.room) return BAD_PARAM("there is no room for the attribute");
    if (type == CUDNN_TYPE_INT64)
        ((int64_t *)out.elements)[(*out.count)++] = number;
    else
        ((int *)out.elements)[(*out.count)++] = number;
    return CUDNN_STATUS_SUCCESS;
}

/* As in the real cuDNN, the count that is reported first includes entries that are then dropped. */
static cudnnStatus_t put_ranking(Output out, const Descriptor *heuristic) {
    const int64_t *next = heuristic->ranking.numbers, *end = next + heuristic->ranking.count;
    if (!out.room) {
        *out.count = *next;
        return CUDNN_STATUS_SUCCESS;
    }
    for (next++; next < end; next += 3 + 2 * next[2]) {
        Choice choice = {heuristic->choice.graph, next[0], next[1], next[2]};
        memcpy(choice.knobs, next + 3, choice.knob_count * sizeof *choice.knobs);
        TRY(put_descriptor(out, KIND(ENGINECFG), &choice));
    }
    return CUDNN_STATUS_SUCCESS;
}

static cudnnStatus_t put_attribute(Output out, const Descriptor *descriptor,
                                   cudnnBackendAttributeName_t name,
                                   cudnnBackendAttributeType_t type) {
    const Choice *choice = &descriptor->choice;
    switch (name) {
        case ATTR(ENGINEHEUR_RESULTS): return put_ranking(out, descriptor);
        case ATTR(ENGINECFG_ENGINE): return put_descriptor(out, KIND(ENGINE), choice);
        case ATTR(ENGINECFG_KNOB_CHOICES):
            for (int i = 0; i < choice->knob_count; i++) {
                Choice knob = {.knobs = {{choice->knobs[i][0], choice->knobs[i][1]}}};
                TRY(put_descriptor(out, KIND(KNOB_CHOICE), &knob));
            }
            return CUDNN_STATUS_SUCCESS;
        case ATTR(ENGINE_NUMERICAL_NOTE):
            for (int note = 0; note < CUDNN_NUMERICAL_NOTE_TYPE_COUNT; note++)
                if (choice->notes >> note & 1) TRY(put_number(out, type, note));
            return CUDNN_STATUS_SUCCESS;
        case ATTR(ENGINE_GLOBAL_INDEX): return put_number(out, type, choice->number);
        case ATTR(KNOB_CHOICE_KNOB_TYPE): return put_number(out, type, choice->knobs[0][0]);
        case ATTR(KNOB_CHOICE_KNOB_VALUE): return put_number(out, type, choice->knobs[0][1]);
        case ATTR(EXECUTION_PLAN_WORKSPACE_SIZE):
            return put_number(out, type, descriptor->workspace_bytes);
#if HAS_DEVICE_PROFILES
        case ATTR(DEVICEPROP_JSON_REPRESENTATION):
            *out.count = strlen(descriptor->text);
            if (out.room && out.room < *out.count)
                return BAD_PARAM("there is no room for the text");
            if (out.room) memcpy(out.elements, descriptor->text, *out.count);
            return CUDNN_STATUS_SUCCESS;
#endif
        default: return NOT_MODELLED("reading this attribute");
    }
}

cudnnStatus_t cudnnBackendGetAttribute(cudnnBackendDescriptor_t const handle,
                                       cudnnBackendAttributeName_t name,
                                       cudnnBackendAttributeType_t type, int64_t room,
                                       int64_t *count, void *elements) {
    DNN_CALL;
    REQUIRE(Descriptor, descriptor, BACKEND_DESCRIPTOR, handle);
    NOT_NULL(count);
    if (room < 0 || (room && !elements)) return BAD_PARAM("there is nowhere to put the elements");
    if (!descriptor->finalised) return BAD_PARAM("the descriptor was not finalised");
    TRY(check_attribute(descriptor, name, type));
    *count = 0;
    return put_attribute((Output){elements, room, count}, descriptor, name, type);
}
