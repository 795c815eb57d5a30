/* The heuristic and Find. Both rank (algorithm, math type) pairs and list the failures last. */
#include "dnn.h"

#define ALGO(name) CUDNN_CONVOLUTION_FWD_ALGO_##name

enum { MOST_CANDIDATES = ALGO(COUNT) + 2 };

typedef struct {
    cudnnConvolutionFwdAlgoPerf_t result;
    Plan plan;
    double score;
} Candidate;

/* Lists each algorithm with default math, and two with tensor-core math, whatever the descriptor
 * says. Returns how many that makes. */
static int list_candidates(Problem problem, Candidate *candidates) {
    static const int with_tensor_cores[][2] = {
        [FORWARD] = {ALGO(IMPLICIT_PRECOMP_GEMM), ALGO(WINOGRAD_NONFUSED)},
        [BACKWARD_DATA] = {CUDNN_CONVOLUTION_BWD_DATA_ALGO_1,
                           CUDNN_CONVOLUTION_BWD_DATA_ALGO_WINOGRAD_NONFUSED},
        [BACKWARD_FILTER] = {CUDNN_CONVOLUTION_BWD_FILTER_ALGO_1,
                             CUDNN_CONVOLUTION_BWD_FILTER_ALGO_WINOGRAD_NONFUSED},
    };
    cudnnMathType_t tensor_math =
        sim.heuristic_conversion ? CUDNN_TENSOR_OP_MATH_ALLOW_CONVERSION : CUDNN_TENSOR_OP_MATH;
    Direction direction = problem.conv.direction;
    int algorithms = dnn_algorithm_count(direction), count = algorithms + 2;
    for (int i = 0; i < count; i++) {
        Candidate *candidate = memset(&candidates[i], 0, sizeof *candidate);
        cudnnConvolutionFwdAlgoPerf_t *result = &candidate->result;
        result->algo = i < algorithms ? i : with_tensor_cores[direction][i - algorithms];
        result->mathType = problem.math = i < algorithms ? CUDNN_DEFAULT_MATH : tensor_math;
        result->status = dnn_plan(&problem, result->algo, &candidate->plan);
        result->memory = candidate->plan.workspace_bytes;
        result->determinism =
            candidate->plan.atomic ? CUDNN_NON_DETERMINISTIC : CUDNN_DETERMINISTIC;
        result->time = -1;
    }
    dnn_fail(CUDNN_STATUS_SUCCESS, ""); /* those failures are results, not errors of this call */
    return count;
}

/* One call's time if no kernel can follow the last sooner than `pace_ns`. */
static double duration_ns(const Plan *plan, int64_t pace_ns) {
    double ns = 0;
    for (int i = 0; i < plan->stage_count; i++)
        ns += (i ? plan->rounds : 1) * (double)MAX(plan->stages[i].ns + sim.floor_ns, pace_ns);
    return ns;
}

/* A WINOGRAD that misbehaves comes after all that work, so only a case that names it suffers. */
static int tier(const Candidate *candidate) {
    if (candidate->result.status) return 2;
    return candidate->plan.method == ALGO(WINOGRAD) && sim.winograd != BEHAVES;
}

static int by_rank(const void *first, const void *second) {
    const Candidate *a = first, *b = second;
    if (tier(a) != tier(b)) return tier(a) - tier(b);
    if (a->score != b->score) return a->score < b->score ? -1 : 1;
    if (a->result.algo != b->result.algo) return (int)a->result.algo - (int)b->result.algo;
    return (int)b->result.mathType - (int)a->result.mathType;
}

static cudnnStatus_t report(Candidate *candidates, int count, Ranking ranking) {
    int *returned = ranking.returned;
    cudnnConvolutionFwdAlgoPerf_t *results = ranking.results;
    NOT_NULL(returned);
    NOT_NULL(results);
    if (ranking.requested < 1) return BAD_PARAM("at least one result must be requested");
    qsort(candidates, count, sizeof *candidates, by_rank);
    *returned = MIN(ranking.requested, count);
    for (int i = 0; i < *returned; i++) memcpy(&results[i], &candidates[i].result, sizeof *results);
    return CUDNN_STATUS_SUCCESS;
}

/* It knows nothing of launch costs and underrates IMPLICIT_GEMM, so it errs on small layers. */
cudnnStatus_t dnn_heuristic(cudnnHandle_t handle, const Layer *layer, Ranking ranking) {
    REQUIRE(Handle, state, DNN_HANDLE, handle);
    Problem problem;
    TRY(dnn_problem(layer, &problem));
    Candidate candidates[MOST_CANDIDATES];
    int count = list_candidates(problem, candidates);
    for (Candidate *c = candidates; c < candidates + count; c++)
        c->score = duration_ns(&c->plan, 0) * (c->plan.method == ALGO(IMPLICIT_GEMM) ? 2.5 : 1);
    return report(candidates, count, ranking);
}

cudnnStatus_t dnn_find(cudnnHandle_t handle, const Layer *layer, const Buffers *buffers,
                       Ranking ranking) {
    REQUIRE(Handle, state, DNN_HANDLE, handle);
    Stream *stream;
    Problem problem;
    Work last = {.effect = {.kind = FILL, .value = POISON}};
    TRY(dnn_stream(state, &stream));
    TRY(dnn_problem(layer, &problem));
    TRY(dnn_use_buffers(&problem, buffers, &last.effect));
    if (sim.broken_install) return dnn_broken_install();
    if (sim_capturing(stream)) {
        sim_spoil_capture(stream);
        return dnn_refuse(CUDNN_STATUS_EXECUTION_FAILED, "Find cannot be captured");
    }
    Candidate candidates[MOST_CANDIDATES];
    int count = list_candidates(problem, candidates);
    for (Candidate *c = candidates; c < candidates + count; c++) {
        if (!c->result.status && c->result.memory > buffers->workspace_bytes)
            c->result.status = BY_MAJOR(ALLOC_FAILED, INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED);
        if (c->result.status) continue;
        TRY(dnn_run(stream, &c->plan, &last));
        TRY(dnn_from_driver(sim_wait_for_stream(stream)));
        c->score = duration_ns(&c->plan, sim.launch_ns);
        c->result.time = c->score / 1e6;
    }
    return report(candidates, count, ranking);
}

cudnnStatus_t cudnnGetConvolutionForwardAlgorithmMaxCount(cudnnHandle_t handle, int *count) {
    DNN_CALL;
    REQUIRE(Handle, state, DNN_HANDLE, handle);
    NOT_NULL(count);
    *count = MOST_CANDIDATES;
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnGetConvolutionForwardAlgorithm_v7(
    cudnnHandle_t handle, cudnnTensorDescriptor_t x, cudnnFilterDescriptor_t w,
    cudnnConvolutionDescriptor_t conv, cudnnTensorDescriptor_t y, int requested, int *returned,
    cudnnConvolutionFwdAlgoPerf_t *results) {
    DNN_CALL;
    Layer layer = {FORWARD, x, w, conv, y};
    return dnn_heuristic(handle, &layer, (Ranking){requested, returned, results});
}

cudnnStatus_t cudnnFindConvolutionForwardAlgorithmEx(
    cudnnHandle_t handle, cudnnTensorDescriptor_t x_descriptor, const void *x,
    cudnnFilterDescriptor_t w_descriptor, const void *w, cudnnConvolutionDescriptor_t conv,
    cudnnTensorDescriptor_t y_descriptor, void *y, int requested, int *returned,
    cudnnConvolutionFwdAlgoPerf_t *results, void *workspace, size_t workspace_bytes) {
    DNN_CALL;
    Layer layer = {FORWARD, x_descriptor, w_descriptor, conv, y_descriptor};
    Buffers buffers = {x, w, y, workspace, workspace_bytes};
    return dnn_find(handle, &layer, &buffers, (Ranking){requested, returned, results});
}
