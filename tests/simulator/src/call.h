/* What every entry point of both libraries shares: the lock, host time, handles and the log. */
#pragma once
#include <stdbool.h>
#include <stddef.h>

#include "settings.h"

#define LENGTH(array) (sizeof(array) / sizeof *(array))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define MIN(a, b) ((a) < (b) ? (a) : (b))

/* Returns from the caller with any status but success. */
#define TRY(call)                          \
    do {                                   \
        __typeof__(call) status_ = (call); \
        if (status_) return status_;       \
    } while (0)

/* Holds the one lock until the function returns. API_CALL is also counted and can be failed. */
#define ENTER(counted) \
    __attribute__((cleanup(sim_leave))) int entered_ = sim_enter(__func__, counted)
#define API_CALL ENTER(true)

int sim_enter(const char *function, bool counted);
void sim_leave(int *entered);
bool sim_fault_injected(void); /* whether sim_fail_at chose the current call */

void sim_fail_at(long n);
long sim_count(const char *name);

int64_t sim_now(void);
int64_t sim_host_time(void);      /* how far the current call has got */
void sim_spend(int64_t ns);       /* spins for the next `ns` of the current call */
void sim_pause(int64_t until_ns); /* lets go of the lock while it waits */

/* Reports a misuse of the API and returns `status`. */
__attribute__((format(printf, 2, 3))) int sim_violation(int status, const char *format, ...);
/* Appends a record whose remaining JSON members are given by the format. */
__attribute__((format(printf, 2, 3))) void sim_log(const char *kind, const char *format, ...);

/* Handles are numbers that are never reused, so a stale or mistyped one is always caught. */
typedef enum {
    NO_OBJECT,
    STREAM,
    EVENT,
    MODULE,
    FUNCTION,
    GRAPH,
    GRAPH_NODE,
    GRAPH_EXEC,
    DNN_HANDLE,
    TENSOR_DESCRIPTOR,
    FILTER_DESCRIPTOR,
    CONVOLUTION_DESCRIPTOR,
    ACTIVATION_DESCRIPTOR,
    BACKEND_DESCRIPTOR,
    OBJECT_KINDS,
} ObjectKind;

void *sim_register(ObjectKind kind, void *object);
void *sim_lookup(ObjectKind kind, const void *handle);  /* NULL if there is no such object */
void *sim_require(ObjectKind kind, const void *handle); /* likewise, and a violation */
void sim_unregister(const void *handle);
long sim_live(ObjectKind kind);

/* These abort when the host has no memory left. sim_new zeroes. */
void *sim_new(size_t bytes);
void *sim_resize(void *block, size_t bytes);
