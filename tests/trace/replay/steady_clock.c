/* Preloaded into a process of one thread, this gives it a clock that no other program can disturb.
 * Monotonic time moves on by one tick whenever it is read, and by the length of every sleep. */
#define _GNU_SOURCE
#include <stdint.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { NS_PER_S = 1000000000, TICK_NS = 200 };

static int64_t time_ns = NS_PER_S;

int clock_gettime(clockid_t clock, struct timespec *now) {
    if (clock != CLOCK_MONOTONIC) return syscall(SYS_clock_gettime, clock, now);
    time_ns += TICK_NS;
    *now = (struct timespec){time_ns / NS_PER_S, time_ns % NS_PER_S};
    return 0;
}

int nanosleep(const struct timespec *length, struct timespec *left) {
    time_ns += (int64_t)length->tv_sec * NS_PER_S + length->tv_nsec;
    return 0;
}
