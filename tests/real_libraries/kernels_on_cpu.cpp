// Runs the kernels on the CPU, one thread after another, against a clock that the test controls.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define __global__
#define __device__
#define __forceinline__ inline

static struct { unsigned int x; } blockIdx, blockDim, threadIdx, gridDim;

// Every reading of the timer takes READ_NS. It ticks once a microsecond, at 2 cycles a nanosecond.
static const unsigned long long READ_NS = 50, TICK_NS = 1000, START_NS = (1ull << 40) + 300;
static const unsigned long long NEVER = ~0ull, LIMIT_NS = 100000;
static unsigned long long elapsed_ns, release_ns = NEVER, away_ns;
static unsigned long long slice_ns, next_slice_ns = NEVER; // another context's turns
static volatile unsigned int *flags;

#define CHECK(condition) \
    if (!(condition)) fprintf(stderr, "untrue: %s\n", #condition), exit(1)

static unsigned long long global_timer_ns() {
    elapsed_ns += READ_NS;
    CHECK(elapsed_ns < 100 * LIMIT_NS);
    if (elapsed_ns >= release_ns && flags[0] == 0) {
        flags[0] = 1;
        elapsed_ns += away_ns;
    }
    if (elapsed_ns >= next_slice_ns) {
        elapsed_ns += slice_ns;
        next_slice_ns = elapsed_ns + LIMIT_NS;
    }
    return (START_NS + elapsed_ns) / TICK_NS * TICK_NS;
}

static long long clock64() { return 2 * elapsed_ns; }

#include "steps.cu"
#include "timing.cu"

// Exactly this many bytes, so that the sanitizer sees a step past either end.
template <typename T> static T *allocate(size_t count) {
    void *memory;
    CHECK(posix_memalign(&memory, 256, count * sizeof(T)) == 0);
    return static_cast<T *>(memory);
}

template <typename T> using Kernel = void (*)(T *, unsigned long long);

// Runs a kernel on random bits, at sizes around every packet boundary and on several grids.
template <typename T> static void check_step(Kernel<T> kernel, bool (*clears)(T)) {
    const unsigned int grids[][2] = {{1, 1}, {1, 4}, {3, 5}, {2, 256}};
    for (const auto &grid : grids)
        for (size_t count = 1; count < 20000; count += count < 70 ? 1 : 4099) {
            T *before = allocate<T>(count), *after = allocate<T>(count);
            for (size_t i = 0; i < count; i++) before[i] = after[i] = mrand48() | 1;
            gridDim.x = grid[0];
            blockDim.x = grid[1];
            for (blockIdx.x = 0; blockIdx.x < gridDim.x; blockIdx.x++)
                for (threadIdx.x = 0; threadIdx.x < blockDim.x; threadIdx.x++)
                    kernel(after, count);
            for (size_t i = 0; i < count; i++)
                CHECK(after[i] == (clears(before[i]) ? 0 : before[i]));
            free(before);
            free(after);
        }
}

// A planted bit shows in the first word only if the flush read it. Zeros are left as they are.
static void check_flush() {
    const size_t words = 4 * 37;
    gridDim.x = 3;
    blockDim.x = 5;
    for (size_t planted = 1; planted <= words; planted++) {
        unsigned int *buffer = allocate<unsigned int>(words);
        for (size_t i = 0; i < words; i++) buffer[i] = i == planted;
        for (blockIdx.x = 0; blockIdx.x < gridDim.x; blockIdx.x++)
            for (threadIdx.x = 0; threadIdx.x < blockDim.x; threadIdx.x++)
                bench_flush(reinterpret_cast<unsigned char *>(buffer), 4 * words);
        CHECK(buffer[0] == (planted < words));
        free(buffer);
    }
}

// Each word of the second half becomes that of the first, which is left as it is.
static void check_copy() {
    const size_t half = 4 * 37;
    gridDim.x = 3;
    blockDim.x = 5;
    unsigned int *buffer = allocate<unsigned int>(2 * half);
    for (size_t i = 0; i < 2 * half; i++) buffer[i] = i;
    for (blockIdx.x = 0; blockIdx.x < gridDim.x; blockIdx.x++)
        for (threadIdx.x = 0; threadIdx.x < blockDim.x; threadIdx.x++)
            bench_copy(reinterpret_cast<unsigned char *>(buffer), 8 * half);
    for (size_t i = 0; i < 2 * half; i++) CHECK(buffer[i] == i % half);
    free(buffer);
}

// The host releases the gate at `at_ns`, while it is pre-empted for `pause_ns`. True if it expired.
static bool run_gate(unsigned long long at_ns, unsigned long long pause_ns = 0) {
    flags = allocate<unsigned int>(2);
    flags[0] = flags[1] = 0;
    release_ns = at_ns;
    away_ns = pause_ns;
    bench_gate(flags, LIMIT_NS);
    return flags[1];
}

// Another context takes `each_ns` after every LIMIT_NS, while the watcher runs for `span_ns`.
static unsigned long long *run_watcher(unsigned long long each_ns, unsigned long long span_ns) {
    unsigned long long *out = allocate<unsigned long long>(2);
    slice_ns = each_ns;
    next_slice_ns = LIMIT_NS;
    bench_watcher(out, span_ns);
    CHECK(elapsed_ns >= span_ns - TICK_NS && elapsed_ns < span_ns + each_ns + 2 * TICK_NS);
    return out;
}

int main(int, char **arguments) {
    const auto is = [&](const char *name) { return strcmp(arguments[1], name) == 0; };
    if (is("relu32")) {
        check_step<unsigned int>(bench_relu32, [](unsigned int y) { return (int)y < 0; });
    } else if (is("relu16")) {
        check_step<unsigned short>(bench_relu16, [](unsigned short y) { return (short)y < 0; });
    } else if (is("relu8")) {
        check_step<unsigned char>(bench_relu8, [](unsigned char y) { return y >= 0x80; });
    } else if (is("fill")) {
        check_step<unsigned char>(bench_fill, [](unsigned char) { return true; });
    } else if (is("flush")) {
        check_flush();
    } else if (is("copy")) {
        check_copy();
    } else if (is("open_gate")) {
        CHECK(!run_gate(0) && elapsed_ns <= 2 * READ_NS);
    } else if (is("released_gate")) {
        CHECK(!run_gate(LIMIT_NS / 2));
        CHECK(elapsed_ns >= LIMIT_NS / 2 && elapsed_ns < LIMIT_NS / 2 + TICK_NS);
    } else if (is("expired_gate")) {
        CHECK(run_gate(NEVER) && flags[0] == 0);
        CHECK(elapsed_ns >= LIMIT_NS && elapsed_ns < LIMIT_NS + 3 * TICK_NS);
    } else if (is("preempted_gate")) {
        CHECK(!run_gate(LIMIT_NS / 2, 2 * LIMIT_NS));
    } else if (is("watcher_alone")) {
        const unsigned long long *out = run_watcher(20 * TICK_NS, 10 * LIMIT_NS);
        CHECK(out[0] == 0 && out[1] == 0);
    } else if (is("preempted_watcher")) {
        const unsigned long long *out = run_watcher(2 * LIMIT_NS, 8 * LIMIT_NS);
        CHECK(out[0] == 3 && out[1] >= 6 * LIMIT_NS && out[1] <= 6 * LIMIT_NS + 3 * TICK_NS);
    } else if (is("empty")) {
        bench_empty(0, 0);
        CHECK(elapsed_ns == 0);
    } else {
        CHECK(is("clock_probe"));
        unsigned long long *out = allocate<unsigned long long>(2);
        bench_clock_probe(out, 20000);
        CHECK(out[1] == 20000 && out[0] == 2 * out[1]);
    }
    return 0;
}
