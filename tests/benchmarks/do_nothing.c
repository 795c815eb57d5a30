/* Functions that do nothing, and the loop that someone would write by hand to time them. */
#include <stdint.h>
#include <time.h>

typedef uint64_t word;

int conv(word a, word b, word c, word d, word e, word f, word g, word h, word i, word j, word k,
         word l, word m) {
    return 0;
}
int execute(word a, word b, word c) { return 0; }
int relu(word a, word b, word c, word d, word e, word f, word g, word h) { return 0; }
int clear(word a, word b, word c, word d) { return 0; }

static int64_t now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

/* Exported functions of a shared library are called through its table, so none is inlined. */
int64_t by_hand(int iterations) {
    int64_t began = now_ns();
    for (int i = 0; i < iterations; i++) {
        if (conv(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13)) return -1;
        if (relu(1, 2, 3, 4, 5, 6, 7, 8)) return -1;
        if (clear(1, 2, 3, 4)) return -1;
    }
    return now_ns() - began;
}
