/* Device work, and the part of the driver that the cuDNN stand-in builds on. */
#pragma once
#include "call.h"

enum { SPATIAL = 3, TENSOR_RANK = 2 + SPATIAL };
enum { POISON = 0xff }; /* NaN in every format */

typedef enum { FP32, TF32, FP16, BF16, INT8 } Format;

/* Always N, C, D, H, W (K, C, D, H, W for a filter); two-dimensional layers have D = 1. */
typedef struct {
    int size[TENSOR_RANK], stride[TENSOR_RANK];
} Shape;

typedef enum { FORWARD, BACKWARD_DATA, BACKWARD_FILTER } Direction;

/* A gradient takes the place of the tensor that it belongs to.
 * Has no padding bytes, so that it can be compared with memcmp. */
typedef struct {
    Shape x, w, y;
    int pad[SPATIAL], stride[SPATIAL], dilation[SPATIAL], groups, flipped;
    Format storage, operand, accumulator;
    float alpha;
    Direction direction;
    int bias_only; /* no ReLU follows the bias */
} Convolution;

typedef struct {
    uint64_t address, bytes;
} Range;

typedef enum { NO_EFFECT, FILL, COPY, RELU, ADD_BIAS, CONVOLVE } EffectKind;
typedef enum { NAN_BY_SIGN, NAN_KEPT, NAN_ZEROED } NanRule;

/* What a piece of work does to memory. */
typedef struct {
    EffectKind kind;
    Range target, sources[2], scratch;
    uint8_t value;           /* FILL */
    Format format;           /* RELU, of sources[0] or else in place; ADD_BIAS */
    NanRule nan_rule;        /* RELU */
    int filters, step;       /* ADD_BIAS: element i gets bias[i / step % filters] */
    Range bias;              /* ADD_BIAS; CONVOLVE, which then adds it, and any ReLU */
    Convolution convolution; /* CONVOLVE, whose two operands are the sources */
} Effect;

typedef struct {
    char *name;
    CUfunction handle;
    bool loaded;
    int parameters, parameter_bytes;
    bool all_64_bit;
} Kernel;

typedef enum { KERNEL, MEMSET, TRANSFER, GATE, CLOCK_PROBE, WATCHER, TIMESTAMP } WorkKind;

typedef struct {
    WorkKind kind;
    Kernel *kernel;
    unsigned grid[3], block[3];
    int64_t ns;            /* its length at full clock; a gate's limit */
    const char *algorithm; /* set on the last kernel of a convolution call */
    bool faults;           /* leaves a sticky error when it ends */
    bool follows_helper;   /* a later kernel of a library call */
    bool pinned; /* a copy whose host memory is pinned */
    Range mapped;          /* the host words of a gate, clock probe or watcher */
    CUevent event;         /* TIMESTAMP */
    Effect effect;
} Work;

typedef struct Stream Stream;

static inline int sim_format_bytes(Format format) {
    return format == INT8 ? 1 : format >= FP16 ? 2 : 4;
}

static inline Format sim_bias_format(Format storage) { return storage == INT8 ? FP32 : storage; }

static inline int64_t sim_elements(const Shape *shape) {
    int64_t elements = 1;
    for (int i = 0; i < TENSOR_RANK; i++) elements *= shape->size[i];
    return elements;
}

/* What a convolution reads, in the order x, w, y, and what it writes. */
static inline const Shape *sim_operand(const Convolution *conv, int index) {
    if (index == 0) return conv->direction == BACKWARD_DATA ? &conv->w : &conv->x;
    return conv->direction == FORWARD ? &conv->w : &conv->y;
}

static inline const Shape *sim_result(const Convolution *conv) {
    if (conv->direction == FORWARD) return &conv->y;
    return conv->direction == BACKWARD_DATA ? &conv->x : &conv->w;
}

CUresult sim_check_context(void);
CUresult sim_check_range(Range range);
CUresult sim_find_stream(CUstream handle, Stream **stream);
bool sim_capturing(const Stream *stream);
void sim_spoil_capture(Stream *stream);
CUresult sim_wait_for_stream(Stream *stream);

/* The length of a kernel that does `compute_ns` of arithmetic and moves `bytes`. */
int64_t sim_kernel_ns(double compute_ns, double bytes);
Kernel *sim_library_kernel(const char *name);
/* Spends the host's time, then queues or captures the work. */
CUresult sim_launch(Stream *stream, const Work *work);

/* A library's private side stream, which it orders after the caller's and joins again. */
CUresult sim_fork(Stream *origin, Stream **side);
CUresult sim_join(Stream *origin, Stream *side);
