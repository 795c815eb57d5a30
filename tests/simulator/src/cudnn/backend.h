/* Internals of the graph API's stand-in. */
#pragma once
#include "dnn.h"

#define HAS_DEVICE_PROFILES (CUDNN_VERSION >= 90800)
#define KIND(name) CUDNN_BACKEND_##name##_DESCRIPTOR
#define ATTR(name) CUDNN_ATTR_##name
#define NOTE(name) (1 << CUDNN_NUMERICAL_NOTE_##name)

/* The header deprecates the attributes for a handle, which cuDNN 8 requires. */
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

enum { MOST_VALUES = 32 };

/* An attribute as the program set it. A float is kept as `real`, and all else as `values`. */
typedef struct {
    cudnnBackendAttributeName_t name;
    cudnnBackendAttributeType_t type;
    int count;
    int64_t values[MOST_VALUES];
    float real;
} Attribute;

/* The numbers that the real cuDNN answered with. */
typedef struct {
    int64_t *numbers;
    size_t count;
} Answer;

/* An engine and its knobs. Once finalised, a configuration no longer needs its parts. */
typedef struct {
    cudnnBackendDescriptor_t graph;
    int64_t number, notes; /* a bit for each numerical note */
    int knob_count;
    int64_t knobs[MOST_VALUES][2];
} Choice;

typedef struct {
    cudnnBackendDescriptorType_t kind;
    bool finalised;
    Attribute *attributes;
    int attribute_count;
    char *text;              /* a graph as a question describes it; a device's profile */
    Answer ranking;          /* a heuristic */
    Choice choice;           /* an engine, a configuration or a plan; a knob is its first */
    int64_t workspace_bytes; /* a plan */
    cudnnHandle_t handle;    /* a plan */
} Descriptor;

/* backend.c. A number or a descriptor that was never set is `otherwise` or NULL. */
const Attribute *backend_attribute(const Descriptor *owner, cudnnBackendAttributeName_t name);
int64_t backend_number(const Descriptor *owner, cudnnBackendAttributeName_t name,
                       int64_t otherwise);
Descriptor *backend_part(const Descriptor *owner, cudnnBackendAttributeName_t name, int index);
/* A violation unless the handle is a finalised descriptor of that kind. */
cudnnStatus_t backend_require(cudnnBackendDescriptor_t handle, cudnnBackendDescriptorType_t kind,
                              Descriptor **descriptor);

/* questions.c. The caller frees what these return. */
char *backend_device_profile(void);
cudnnStatus_t backend_describe(const Descriptor *graph, char **text);
/* `about` holds any further JSON members, each after a comma. */
cudnnStatus_t backend_ask(const Descriptor *graph, const char *about, Answer *answer);
