/* The convolution itself, on the host. Recent results are kept, keyed by their inputs' content. */
#include "rounding.h"

enum { N, C, D, H, W };
enum { KEPT_RESULTS = 64, KEPT_BYTES = 256 << 20 };

#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__)
#define WIDE_VECTORS __attribute__((target_clones("avx2", "default")))
#else
#define WIDE_VECTORS
#endif

/* Moves an index to the next element in the given order of axes, and returns its offset. */
static int64_t advance(const Shape *shape, const int axes[TENSOR_RANK], int index[TENSOR_RANK],
                       int64_t offset) {
    for (int place = TENSOR_RANK - 1; place >= 0; place--) {
        int axis = axes[place];
        offset += shape->stride[axis];
        if (++index[axis] < shape->size[axis]) break;
        offset -= (int64_t)index[axis] * shape->stride[axis];
        index[axis] = 0;
    }
    return offset;
}

/* Rounded floats, with the axes in the given order and the last one contiguous. */
static float *unpack(const Convolution *conv, const Shape *shape, const Blob *blob,
                     const int axes[TENSOR_RANK]) {
    int64_t elements = sim_elements(shape), offset = 0;
    float *out = sim_new(elements * sizeof *out);
    int index[TENSOR_RANK] = {0};
    for (int64_t i = 0; i < elements; i++) {
        out[i] = round_to(conv->operand, load(conv->storage, blob->data, offset));
        offset = advance(shape, axes, index, offset);
    }
    return out;
}

/* Adds one filter tap to the sums of every output channel. `w` is laid out [channel][filter]. */
WIDE_VECTORS static void add_tap(const Convolution *conv, float *restrict sums,
                                 const float *restrict x, const float *restrict w) {
    int64_t filters = conv->w.size[N];
    int channels = conv->w.size[C], per_group = filters / conv->groups;
    for (int first = 0; first < filters; first += per_group, x += channels) {
        int c = 0, end = first + per_group;
        if (conv->accumulator == FP16) {
            /* Half's precision at every step; its range applies when the sum is stored. */
            for (; c < channels; c++)
                for (int k = first; k < end; k++)
                    sums[k] = drop_bits(sums[k] + x[c] * w[c * filters + k], 13);
        }
        for (; c + 4 <= channels; c += 4) {
            const float *row = w + c * filters;
            for (int k = first; k < end; k++)
                sums[k] = sums[k] + x[c] * row[k] + x[c + 1] * row[filters + k] +
                          x[c + 2] * row[2 * filters + k] + x[c + 3] * row[3 * filters + k];
        }
        for (; c < channels; c++)
            for (int k = first; k < end; k++) sums[k] += x[c] * w[c * filters + k];
    }
}

/* Sends one position's gradients back through one tap, into the pixel's sums or the tap's.
 * `tap` is laid out [filter][channel]. */
WIDE_VECTORS static void send_back(const Convolution *conv, const float *dy, float *pixel,
                                   float *tap) {
    int filters = conv->w.size[N], channels = conv->w.size[C], per_group = filters / conv->groups;
    bool into_pixel = conv->direction == BACKWARD_DATA;
    for (int k = 0; k < filters; k++, tap += channels) {
        float *group = pixel + k / per_group * channels, gradient = dy[k];
        float *restrict sums = into_pixel ? group : tap;
        const float *restrict other = into_pixel ? tap : group;
        for (int c = 0; c < channels; c++) sums[c] += gradient * other[c];
        if (conv->accumulator == FP16)
            for (int c = 0; c < channels; c++) sums[c] = drop_bits(sums[c], 13);
    }
}

/* The input coordinate under a tap along one spatial axis, or -1 in the padding. */
static int under_tap(const Convolution *conv, int axis, int output, int tap) {
    int i = axis - D;
    if (conv->flipped) tap = conv->w.size[axis] - 1 - tap;
    int64_t at = (int64_t)output * conv->stride[i] - conv->pad[i] + tap * conv->dilation[i];
    return at >= 0 && at < conv->x.size[axis] ? at : -1;
}

/* Adds the products of one position of y to whichever tensor is the result. `y` is that position. */
static void add_position(const Convolution *conv, const int at[TENSOR_RANK], float *x, float *w,
                         float *y) {
    const int *in = conv->x.size, *taps = conv->w.size;
    for (int t = 0; t < taps[D]; t++) {
        int d = under_tap(conv, D, at[D], t);
        for (int r = 0; r < taps[H]; r++) {
            int h = under_tap(conv, H, at[H], r);
            for (int s = 0; s < taps[W]; s++, w += (int64_t)taps[C] * taps[N]) {
                int column = under_tap(conv, W, at[W], s);
                if (d < 0 || h < 0 || column < 0) continue;
                int64_t pixel = (((int64_t)at[N] * in[D] + d) * in[H] + h) * in[W] + column;
                if (conv->direction == FORWARD)
                    add_tap(conv, y, x + pixel * in[C], w);
                else
                    send_back(conv, y, x + pixel * in[C], w);
            }
        }
    }
}

static void forward(const Convolution *conv, const Blob *x_blob, const Blob *w_blob,
                    const Blob *bias, uint8_t *y) {
    float *x = unpack(conv, &conv->x, x_blob, (int[]){N, D, H, W, C});
    float *w = unpack(conv, &conv->w, w_blob, (int[]){D, H, W, C, N});
    const int *size = conv->y.size, *stride = conv->y.stride;
    float *sums = sim_new(size[C] * sizeof *sums);
    int64_t positions = sim_elements(&conv->y) / size[C];
    for (int64_t position = 0; position < positions; position++) {
        int at[TENSOR_RANK] = {0};
        int64_t rest = position, offset = 0;
        for (int axis = W; axis >= N; axis--) {
            if (axis == C) continue;
            at[axis] = rest % size[axis];
            rest /= size[axis];
            offset += (int64_t)at[axis] * stride[axis];
        }
        memset(sums, 0, size[C] * sizeof *sums);
        add_position(conv, at, x, w, sums);
        for (int64_t k = 0; k < size[C]; k++) {
            float value = conv->alpha * sums[k];
            if (bias) value += load(sim_bias_format(conv->storage), bias->data, k);
            if (bias && !conv->bias_only) value = fmaxf(value, 0);
            store(conv->storage, y, offset + k * stride[C], value);
        }
    }
    free(sums);
    free(w);
    free(x);
}

/* Scatters each position of dy, where the product's reference gathers, so the two share no logic. */
static void backward(const Convolution *conv, const Blob *operand_blob, const Blob *dy_blob,
                     uint8_t *out) {
    static const int image_axes[] = {N, D, H, W, C}, filter_axes[] = {D, H, W, N, C};
    bool of_x = conv->direction == BACKWARD_DATA;
    const Shape *result = sim_result(conv);
    float *operand =
        unpack(conv, sim_operand(conv, 0), operand_blob, of_x ? filter_axes : image_axes);
    float *dy = unpack(conv, &conv->y, dy_blob, image_axes);
    int64_t elements = sim_elements(result), offset = 0;
    float *sums = sim_new(elements * sizeof *sums);
    memset(sums, 0, elements * sizeof *sums);

    Shape positions = conv->y;
    positions.size[C] = 1;
    int at[TENSOR_RANK] = {0}, index[TENSOR_RANK] = {0};
    for (int64_t i = 0; i < sim_elements(&positions); i++) {
        float *gradients = dy + i * conv->y.size[C];
        add_position(conv, at, of_x ? sums : operand, of_x ? operand : sums, gradients);
        advance(&positions, image_axes, at, 0);
    }
    for (int64_t i = 0; i < elements; i++) {
        store(conv->storage, out, offset, conv->alpha * sums[i]);
        offset = advance(result, of_x ? image_axes : filter_axes, index, offset);
    }
    free(sums);
    free(dy);
    free(operand);
}

static uint64_t hash_of(Blob *blob) {
    if (!blob) return 0;
    if (blob->hash) return blob->hash;
    uint64_t hash = blob->bytes;
    for (uint64_t i = 0; i < blob->bytes / 2; i++) {
        hash = (hash ^ ((const uint16_t *)blob->data)[i]) * 0x9e3779b97f4a7c15;
        hash ^= hash >> 32;
    }
    return blob->hash = hash;
}

const uint8_t *sim_convolve(const Convolution *conv, Blob *first, Blob *second, Blob *bias) {
    static struct Result {
        Convolution conv;
        uint64_t first_hash, second_hash, bias_hash, bytes;
        uint8_t *data;
    } results[KEPT_RESULTS];
    static uint64_t count, kept_bytes;
    for (struct Result *r = results; r < results + count; r++)
        if (r->first_hash == hash_of(first) && r->second_hash == hash_of(second) &&
            r->bias_hash == hash_of(bias) && !memcmp(&r->conv, conv, sizeof *conv))
            return r->data;

    uint64_t bytes = sim_elements(sim_result(conv)) * sim_format_bytes(conv->storage);
    while (count == KEPT_RESULTS || (count && kept_bytes + bytes > KEPT_BYTES)) {
        kept_bytes -= results[0].bytes;
        free(results[0].data);
        memmove(results, results + 1, --count * sizeof *results);
    }
    uint8_t *data = sim_new(bytes);
    if (conv->direction == FORWARD)
        forward(conv, first, second, bias, data);
    else
        backward(conv, first, second, data);
    results[count++] =
        (struct Result){*conv, hash_of(first), hash_of(second), hash_of(bias), bytes, data};
    kept_bytes += bytes;
    return data;
}
