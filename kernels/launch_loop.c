/* Replays a table of C calls and stamps the host clock between them.
 *
 * It needs no CUDA or Python header. Every argument is an integer or a pointer, and on Linux for
 * x86-64 and AArch64 each of those fills one 64-bit register or stack slot, so one prototype serves
 * every function and surplus arguments are ignored. bench/gpu/loop.py mirrors the structs. */
#define _POSIX_C_SOURCE 199309L
#include <stdint.h>
#include <time.h>

#if !defined(__linux__) || !(defined(__x86_64__) || defined(__aarch64__))
#error "bench runs on Linux for x86-64 and AArch64"
#endif

enum { FEW_ARGUMENTS = 6, MAX_ARGUMENTS = 18 };

typedef uint64_t word;
typedef int (*short_function)(word, word, word, word, word, word);
typedef int (*long_function)(word, word, word, word, word, word, word, word, word, word, word, word,
                             word, word, word, word, word, word);

struct call {
    word function;
    word argument_count;
    word takes_event; /* the first argument is the block's next event */
    word arguments[MAX_ARGUMENTS];
};

struct block {
    const struct call *calls; /* those before the body, the body, those after it */
    word before, body, after;
    word iterations; /* of the body */
    const word *events;
    int64_t *stamps;            /* one before the first call, then one after every call */
    volatile uint32_t *release; /* the gate's flag, or null */
    word failed;                /* out: the index of the call that returned non-zero */
};

struct cursor {
    const word *event;
    int64_t *stamp;
};

static inline int64_t now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

static inline int make(const struct call *call, word head) {
    const word *a = call->arguments;
    if (call->argument_count <= FEW_ARGUMENTS)
        return ((short_function)call->function)(head, a[1], a[2], a[3], a[4], a[5]);
    return ((long_function)call->function)(head, a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8],
                                           a[9], a[10], a[11], a[12], a[13], a[14], a[15], a[16],
                                           a[17]);
}

static inline int replay(struct block *block, struct cursor *cursor, word first, word count) {
    for (word index = first; index < first + count; index++) {
        const struct call *call = &block->calls[index];
        int status = make(call, call->takes_event ? *cursor->event++ : call->arguments[0]);
        *cursor->stamp++ = now_ns();
        if (status != 0) {
            block->failed = index;
            return status;
        }
    }
    return 0;
}

/* Returns the first non-zero status, or 0. The gate is released either way. */
int bench_run_block(struct block *block) {
    struct cursor cursor = {block->events, block->stamps};
    *cursor.stamp++ = now_ns();
    int status = replay(block, &cursor, 0, block->before);
    for (word iteration = 0; status == 0 && iteration < block->iterations; iteration++)
        status = replay(block, &cursor, block->before, block->body);
    if (status == 0)
        status = replay(block, &cursor, block->before + block->body, block->after);
    if (block->release)
        __atomic_store_n(block->release, 1, __ATOMIC_SEQ_CST);
    return status;
}

/* A call of known host cost, for planting a delay in a sequence. */
int bench_busy_wait(word duration_ns) {
    int64_t until = now_ns() + (int64_t)duration_ns;
    while (now_ns() < until) {
    }
    return 0;
}

/* Makes calls[1] between calls[0] and calls[2], which mark it for a profiler and whose results are
 * not statuses. With a counter, the first mark's second argument is the next number. */
int bench_marked(struct call calls[3], word *counter) {
    if (counter)
        calls[0].arguments[1] = ++*counter;
    make(&calls[0], calls[0].arguments[0]);
    int status = make(&calls[1], calls[1].arguments[0]);
    make(&calls[2], calls[2].arguments[0]);
    return status;
}
