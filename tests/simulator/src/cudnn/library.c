/* Versions, sub-libraries, statuses and handles. */
#include <dlfcn.h>
#include <limits.h>

#include "dnn.h"

static __thread char last_error[200];

/* Opens libraries that lie beside this one, and aborts as cuDNN does if one is missing. */
static void load(const char *const *names) {
    Dl_info self;
    dladdr((void *)dnn_load_sub_libraries, &self);
    const char *slash = strrchr(self.dli_fname, '/');
    int folder_length = slash ? slash + 1 - self.dli_fname : 0;
    for (; *names; names++) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%.*s%s", folder_length, self.dli_fname, *names);
        if (dlopen(path, RTLD_NOW)) continue;
        fprintf(stderr, "Could not load library %s. Error: %s\n", *names, dlerror());
        abort();
    }
}

/* SUB_LIBRARIES comes from build.py, which also makes the files. */
void dnn_load_sub_libraries(void) {
    static bool loaded;
    if (!loaded) load((const char *[]){SUB_LIBRARIES, NULL});
    loaded = true;
}

void dnn_load_training_libraries(void) {
    static bool loaded = CUDNN_MAJOR >= 9;
    if (!loaded)
        load((const char *[]){"libcudnn_ops_train.so.8", "libcudnn_cnn_train.so.8", NULL});
    loaded = true;
}

cudnnStatus_t dnn_fail(cudnnStatus_t status, const char *reason) {
    snprintf(last_error, sizeof last_error, "%s", reason);
    return status;
}

cudnnStatus_t dnn_refuse(cudnnStatus_t status, const char *reason) {
    return dnn_fail(sim_violation(status, "%s", reason), reason);
}

cudnnStatus_t dnn_injected(void) {
    if (!sim_fault_injected()) return CUDNN_STATUS_SUCCESS;
    return dnn_fail(CUDNN_STATUS_INTERNAL_ERROR, "injected fault");
}

cudnnStatus_t dnn_broken_install(void) {
    return dnn_fail(BY_MAJOR(RUNTIME_PREREQUISITE_MISSING, NOT_SUPPORTED_SUBLIBRARY_UNAVAILABLE),
                    "a sub-library could not be loaded");
}

cudnnStatus_t dnn_from_driver(CUresult status) {
    if (!status) return CUDNN_STATUS_SUCCESS;
    const char *reason;
    cuGetErrorString(status, &reason);
    return dnn_fail(BY_MAJOR(EXECUTION_FAILED, EXECUTION_FAILED_CUDA_DRIVER), reason);
}

cudnnStatus_t dnn_stream(const Handle *handle, Stream **stream) {
    TRY(dnn_from_driver(sim_check_context()));
    if (!handle->has_stream) return BAD_PARAM("cudnnSetStream was never called on this handle");
    if (handle->spoilt)
        return dnn_refuse(CUDNN_STATUS_EXECUTION_FAILED, "the handle was in a failed capture");
    return dnn_from_driver(sim_find_stream(handle->stream, stream));
}

size_t cudnnGetVersion(void) {
    ENTER(false);
    dnn_load_sub_libraries();
    return CUDNN_VERSION;
}

size_t cudnnGetCudartVersion(void) { return CUDA_VERSION; }

cudnnStatus_t cudnnGetProperty(libraryPropertyType type, int *value) {
    DNN_CALL;
    NOT_NULL(value);
    if ((unsigned)type > PATCH_LEVEL) return BAD_PARAM("there is no such property");
    *value = (int[]){CUDNN_MAJOR, CUDNN_MINOR, CUDNN_PATCHLEVEL}[type];
    return CUDNN_STATUS_SUCCESS;
}

const char *cudnnGetErrorString(cudnnStatus_t status) {
#define NAME(name) \
    case CUDNN_STATUS_##name: return "CUDNN_STATUS_" #name
    switch (status) {
        NAME(SUCCESS);
        NAME(NOT_INITIALIZED);
        NAME(BAD_PARAM);
        NAME(INTERNAL_ERROR);
        NAME(EXECUTION_FAILED);
        NAME(NOT_SUPPORTED);
#if CUDNN_MAJOR >= 9
        NAME(SUBLIBRARY_VERSION_MISMATCH);
        NAME(BAD_PARAM_NULL_POINTER);
        NAME(BAD_PARAM_MISALIGNED_POINTER);
        NAME(BAD_PARAM_SIZE_INSUFFICIENT);
        NAME(NOT_SUPPORTED_SHAPE);
        NAME(NOT_SUPPORTED_DATA_TYPE);
        NAME(NOT_SUPPORTED_LAYOUT);
        NAME(NOT_SUPPORTED_ARCH_MISMATCH);
        NAME(NOT_SUPPORTED_RUNTIME_PREREQUISITE_MISSING);
        NAME(NOT_SUPPORTED_SUBLIBRARY_UNAVAILABLE);
        NAME(INTERNAL_ERROR_HOST_ALLOCATION_FAILED);
        NAME(INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED);
        NAME(EXECUTION_FAILED_CUDA_DRIVER);
#else
        NAME(ALLOC_FAILED);
        NAME(ARCH_MISMATCH);
        NAME(RUNTIME_PREREQUISITE_MISSING);
        NAME(VERSION_MISMATCH);
#endif
        default: return "CUDNN_UNKNOWN_STATUS";
    }
}

#if CUDNN_MAJOR >= 9
void cudnnGetLastErrorString(char *message, size_t bytes) {
    snprintf(message, bytes, "%s", last_error);
    *last_error = '\0';
}
#endif

cudnnStatus_t cudnnCreate(cudnnHandle_t *handle) {
    DNN_CALL;
    NOT_NULL(handle);
    *handle = NULL;
    if (sim_check_context()) return dnn_fail(CUDNN_STATUS_NOT_INITIALIZED, "no usable context");
    *handle = sim_register(DNN_HANDLE, sim_new(sizeof(Handle)));
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnDestroy(cudnnHandle_t handle) {
    RELEASING_CALL;
    REQUIRE(Handle, state, DNN_HANDLE, handle);
    sim_unregister(handle);
    free(state);
    return dnn_injected();
}

cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t stream) {
    DNN_CALL;
    REQUIRE(Handle, state, DNN_HANDLE, handle);
    Stream *found;
    if (sim_find_stream(stream, &found)) return CUDNN_STATUS_BAD_PARAM;
    state->stream = stream;
    state->has_stream = true;
    return CUDNN_STATUS_SUCCESS;
}
