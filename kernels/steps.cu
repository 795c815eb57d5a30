// Twins of cuDNN's ReLU and the memset call, the cache flush, and a copy that measures bandwidth.
// Any grid covers the whole buffer.
// Buffers are aligned to 16 bytes at least, so all but a short tail moves in 16-byte packets.

// Words at every precision: NVRTC 11.3 splits a packet of 16-bit items into two stores.
struct alignas(16) Packet {
    unsigned int words[4];
};

static __device__ __forceinline__ unsigned long long first_index() {
    return (unsigned long long)blockIdx.x * blockDim.x + threadIdx.x;
}

static __device__ __forceinline__ unsigned long long index_step() {
    return (unsigned long long)gridDim.x * blockDim.x;
}

// fp32, fp16, bf16 and int8 all keep the sign in the top bit, so ReLU needs no arithmetic.
template <typename Bits> static __device__ __forceinline__ Bits rectified(Bits value) {
    return value >> (8 * sizeof(Bits) - 1) ? 0 : value;
}

template <typename Bits>
static __device__ __forceinline__ unsigned int rectified_word(unsigned int word) {
    unsigned int result = 0;
    for (unsigned int shift = 0; shift < 32; shift += 8 * sizeof(Bits))
        result |= (unsigned int)rectified<Bits>(word >> shift) << shift;
    return result;
}

template <typename Bits>
static __device__ __forceinline__ void relu(Bits *y, unsigned long long count) {
    Packet *packets = reinterpret_cast<Packet *>(y);
    const unsigned int per_packet = sizeof(Packet) / sizeof(Bits);
    const unsigned long long whole = count / per_packet;
    for (unsigned long long i = first_index(); i < whole; i += index_step()) {
        Packet packet = packets[i];
        for (unsigned int &word : packet.words)
            word = rectified_word<Bits>(word);
        packets[i] = packet;
    }
    const unsigned long long tail = whole * per_packet;
    for (unsigned long long i = tail + first_index(); i < count; i += index_step())
        y[i] = rectified(y[i]);
}

extern "C" __global__ void bench_relu32(unsigned int *y, unsigned long long count) {
    relu(y, count);
}

extern "C" __global__ void bench_relu16(unsigned short *y, unsigned long long count) {
    relu(y, count);
}

extern "C" __global__ void bench_relu8(unsigned char *y, unsigned long long count) {
    relu(y, count);
}

extern "C" __global__ void bench_fill(unsigned char *bytes, unsigned long long count) {
    Packet *packets = reinterpret_cast<Packet *>(bytes);
    const unsigned long long whole = count / 16;
    for (unsigned long long i = first_index(); i < whole; i += index_step())
        packets[i] = Packet{};
    for (unsigned long long i = whole * 16 + first_index(); i < count; i += index_step())
        bytes[i] = 0;
}

// Reads zeroed packets, to push all else out of L2. Writing would leave dirty lines, and the next
// kernel would pay to write them back. The store never happens, but the compiler cannot know that.
extern "C" __global__ void bench_flush(unsigned char *bytes, unsigned long long count) {
    Packet *packets = reinterpret_cast<Packet *>(bytes);
    unsigned int seen = 0;
    for (unsigned long long i = first_index(); i < count / 16; i += index_step()) {
        const Packet packet = packets[i];
        for (unsigned int word : packet.words)
            seen |= word;
    }
    if (seen)
        packets[0].words[0] = seen;
}

// Loads through L2 alone. An ordinary load could be served by L1 when a small copy is repeated.
static __device__ __forceinline__ Packet load_from_l2(const Packet *source) {
#ifdef __CUDA_ARCH__
    Packet packet;
    asm volatile("ld.global.cg.v4.u32 {%0, %1, %2, %3}, [%4];"
                 : "=r"(packet.words[0]), "=r"(packet.words[1]), "=r"(packet.words[2]),
                   "=r"(packet.words[3])
                 : "l"(source));
    return packet;
#else
    return *source;
#endif
}

// Copies the first half of the packets to the second. Each row of the grid does the whole copy, so
// one launch can repeat a small copy until the launch's own cost no longer counts.
extern "C" __global__ void bench_copy(unsigned char *bytes, unsigned long long count) {
    Packet *packets = reinterpret_cast<Packet *>(bytes);
    const unsigned long long half = count / 32;
    for (unsigned long long i = first_index(); i < half; i += index_step())
        packets[half + i] = load_from_l2(&packets[i]);
}
