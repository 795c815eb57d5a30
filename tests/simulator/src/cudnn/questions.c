/* Hands the graph API's planning to the real cuDNN, which runs in a child: real_plans.py. */
#include <inttypes.h>
#include <spawn.h>
#include <sys/socket.h>
#include <unistd.h>

#include "backend.h"

enum { UNANSWERED = -1 };

extern char **environ;

/* The keys are those of cuDNN 9.29. Only the first two are known to change a ranking. */
char *backend_device_profile(void) {
    int shared_bytes = (sim.sm >= 90 ? 227 : sim.sm == 80 || sim.sm == 87 ? 163 : 99) << 10;
    char *text;
    if (asprintf(&text,
                 "{\"deviceVer\":%d,\"multiProcessorCount\":%d,\"smCountOrigin\":0,\"warpSize\":32,"
                 "\"maxSharedMemoryPerBlock\":49152,\"maxSharedMemoryPerBlockOptin\":%d,"
                 "\"oversizedSharedMemoryPerBlock\":0,\"reservedSharedMemoryPerBlock\":%d,"
                 "\"maxRegistersPerSM\":65536,\"regsPerBlock\":65536,\"maxCtasPerSM\":16,"
                 "\"maxThreadsPerBlock\":1024,\"maxThreadsPerSM\":1536,"
                 "\"maxBlockSize\":[1024,1024,64],\"maxGridSize\":[2147483647,65535,65535],"
                 "\"totalGlobalMem\":%" PRId64 ",\"l2CacheSize\":%" PRId64 ","
                 "\"smClockRateKHz\":%d,\"memClockRateKHz\":3199000,\"memoryBusWidth\":256,"
                 "\"supportCoopLaunch\":1,\"pciDeviceId\":0,\"isTccDriver\":0,\"cudaDeviceId\":0,"
                 "\"driverVer\":12090,\"deviceName\":\"SIMULATED GPU (%s)\"}",
                 (int)sim.sm * 10, (int)sim.sm_count, sim.sm < 80 ? 64 << 10 : shared_bytes,
                 sim.sm < 80 ? 0 : 1024, sim.memory_bytes, sim.l2_bytes, (int)sim.clock_mhz * 1000,
                 sim.scenario) < 0)
        abort();
    return text;
}

static cudnnStatus_t write_tree(FILE *out, const Descriptor *descriptor);

static cudnnStatus_t write_value(FILE *out, const Attribute *attribute, int index) {
    if (attribute->type == CUDNN_TYPE_FLOAT) {
        fprintf(out, "%.9g", attribute->real);
    } else if (attribute->type == CUDNN_TYPE_BACKEND_DESCRIPTOR) {
        REQUIRE(Descriptor, part, BACKEND_DESCRIPTOR, (void *)attribute->values[index]);
        return write_tree(out, part);
    } else {
        fprintf(out, "%" PRId64, attribute->values[index]);
    }
    return CUDNN_STATUS_SUCCESS;
}

/* [kind, [name, type, [values]], ...], just as the program set it, but for the handle. */
static cudnnStatus_t write_tree(FILE *out, const Descriptor *descriptor) {
    fprintf(out, "[%d", descriptor->kind);
    for (int i = 0; i < descriptor->attribute_count; i++) {
        const Attribute *attribute = &descriptor->attributes[i];
        if (attribute->type == CUDNN_TYPE_HANDLE) continue;
        fprintf(out, ",[%d,%d,[", attribute->name, attribute->type);
        for (int index = 0; index < attribute->count; index++) {
            if (index) fputc(',', out);
            TRY(write_value(out, attribute, index));
        }
        fputs("]]", out);
    }
    fputc(']', out);
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t backend_describe(const Descriptor *graph, char **text) {
    size_t bytes;
    FILE *out = open_memstream(text, &bytes);
    cudnnStatus_t status = write_tree(out, graph);
    fclose(out);
    return status;
}

/* Returns the one connection to the child, or NULL if it cannot be started. */
static FILE *connection(void) {
    static FILE *child;
    char *command = getenv("SIM_PLANNER");
    int ends[2];
    if (child || !command || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends)) return child;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    pid_t pid;
    posix_spawn(&pid, "/bin/sh", &actions, NULL, (char *[]){"sh", "-c", command, NULL}, environ);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    return child = fdopen(ends[0], "r");
}

/* Returns the child's line, or NULL if there is no child or it has ended. */
static char *exchange(const char *question) {
    FILE *child = connection();
    char *line = NULL;
    size_t capacity = 0;
    if (!child || send(fileno(child), question, strlen(question), MSG_NOSIGNAL) < 0) return NULL;
    if (getline(&line, &capacity, child) > 0) return line;
    free(line);
    return NULL;
}

/* The answers are cuDNN 9's, and cuDNN 8 has one status for each of their classes. */
static cudnnStatus_t own_status(long status) {
    if (CUDNN_MAJOR >= 9) return status;
    if (status / 1000 == 2) return CUDNN_STATUS_BAD_PARAM;
    return status / 1000 == 3 ? CUDNN_STATUS_NOT_SUPPORTED : CUDNN_STATUS_INTERNAL_ERROR;
}

static cudnnStatus_t parse(char *line, Answer *answer) {
    char *rest;
    long status = strtol(line, &rest, 10);
    line[strcspn(line, "\n")] = '\0';
    if (status == UNANSWERED) return dnn_refuse(CUDNN_STATUS_INTERNAL_ERROR, rest + 1);
    if (status) return dnn_fail(own_status(status), rest + 1);
    answer->numbers = sim_new(strlen(rest) * sizeof *answer->numbers);
    while (*rest == ' ') answer->numbers[answer->count++] = strtoll(rest, &rest, 10);
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t backend_ask(const Descriptor *graph, const char *about, Answer *answer) {
    *answer = (Answer){0};
    char *device = backend_device_profile(), *question;
    if (asprintf(&question, "{\"device\":%s,\"graph\":%s%s}\n", device, graph->text, about) < 0)
        abort();
    char *line = exchange(question);
    free(question);
    free(device);
    if (!line)
        return dnn_refuse(CUDNN_STATUS_INTERNAL_ERROR,
                          "SIM_PLANNER gave no answer; set it with scripts/simulate --env");
    cudnnStatus_t status = parse(line, answer);
    free(line);
    return status;
}
