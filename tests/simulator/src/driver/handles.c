/* The table behind every opaque handle. */
#include "driver.h"

static const uintptr_t FIRST_HANDLE = 0x100000000000;

static const char *const kind_names[OBJECT_KINDS] = {
    [STREAM] = "stream",
    [EVENT] = "event",
    [MODULE] = "module",
    [FUNCTION] = "function",
    [GRAPH] = "graph",
    [GRAPH_NODE] = "graph node",
    [GRAPH_EXEC] = "instantiated graph",
    [DNN_HANDLE] = "cuDNN handle",
    [TENSOR_DESCRIPTOR] = "tensor descriptor",
    [FILTER_DESCRIPTOR] = "filter descriptor",
    [CONVOLUTION_DESCRIPTOR] = "convolution descriptor",
    [ACTIVATION_DESCRIPTOR] = "activation descriptor",
    [BACKEND_DESCRIPTOR] = "backend descriptor",
};

static struct {
    ObjectKind kind;
    void *object;
} *table;
static size_t count, capacity;
static long live[OBJECT_KINDS];

static void *allocated(void *block) {
    if (block) return block;
    fputs("simulator: the host is out of memory; try a smaller layer\n", stderr);
    abort();
}

void *sim_new(size_t bytes) { return allocated(calloc(1, MAX(bytes, 1))); }

void *sim_resize(void *block, size_t bytes) { return allocated(realloc(block, bytes)); }

void *sim_register(ObjectKind kind, void *object) {
    if (count == capacity)
        table = sim_resize(table, (capacity = 2 * capacity + 64) * sizeof *table);
    table[count].kind = kind;
    table[count].object = object;
    live[kind]++;
    return (void *)(FIRST_HANDLE + count++);
}

void *sim_lookup(ObjectKind kind, const void *handle) {
    size_t index = (uintptr_t)handle - FIRST_HANDLE;
    return index < count && table[index].kind == kind ? table[index].object : NULL;
}

void *sim_require(ObjectKind kind, const void *handle) {
    void *object = sim_lookup(kind, handle);
    if (!object) sim_violation(0, "%p is not a live %s", handle, kind_names[kind]);
    return object;
}

void sim_unregister(const void *handle) {
    size_t index = (uintptr_t)handle - FIRST_HANDLE;
    live[table[index].kind]--;
    table[index].kind = NO_OBJECT;
}

long sim_live(ObjectKind kind) { return live[kind]; }
