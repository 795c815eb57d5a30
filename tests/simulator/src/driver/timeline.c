/* The device's timeline. There is no device thread: each operation's start and end are worked out
 * in host time as soon as they can be known, which is at once unless a closed gate is ahead. */
#include "driver.h"

enum { GATE_POLL_NS = 500000, SHORTEST_GATE_NS = 1000, LEAST_JUMP_NS = 50000 };
static const int64_t NEVER = INT64_MAX;

typedef struct {
    WorkKind kind;
    Origin origin;
    bool gated, faults, follows_helper;
    int64_t arrival_ns, ns, end_ns;
    int64_t opened_ns; /* when a gate's flag was first seen set */
    uint64_t cycles, holes; /* holes: those that fell inside a watcher */
    const char *algorithm;
    void *mapped;
    CUevent event;
    Activity activity;
} Operation;

long sim_expired_gates;
CUresult sim_sticky_error;

/* Tickets up to `retired` have ended; those up to `scheduled` have a known end. */
static Operation *ring;
static Ticket capacity, retired, scheduled, submitted;
static int64_t occupied; /* queue entries: a whole graph takes one */
static int64_t next_hole_ns;
static Counters total; /* as of the end of the last scheduled operation */

static Operation *operation(Ticket ticket) { return &ring[ticket & (capacity - 1)]; }

static void grow_ring(void) {
    Ticket larger = capacity ? 2 * capacity : 4096;
    Operation *moved = sim_new(larger * sizeof *moved);
    for (Ticket t = retired + 1; t <= submitted; t++) moved[t & (larger - 1)] = *operation(t);
    free(ring);
    ring = moved;
    capacity = larger;
}

static int64_t floor_before(const Operation *op) {
    if (op->kind == TIMESTAMP) return sim.event_floor_ns;
    if (op->origin == GRAPH_BODY) return sim.graph_floor_ns;
    return sim.floor_ns + (op->follows_helper ? sim.helper_gap_ns : 0);
}

/* The gate's end, or NEVER while it is not yet known. */
static int64_t gate_end(Operation *gate, int64_t start_ns, int64_t now_ns) {
    volatile uint32_t *flags = gate->mapped;
    gate->opened_ns = flags[0] ? MIN(gate->opened_ns, now_ns) : NEVER;
    if (now_ns < start_ns) return NEVER;
    if (gate->opened_ns - start_ns <= gate->ns)
        return MAX(gate->opened_ns, start_ns + SHORTEST_GATE_NS);
    if (now_ns - start_ns < gate->ns) return NEVER;
    flags[1] = 1;
    sim_expired_gates++;
    return start_ns + gate->ns;
}

/* Holes wait for any other operation to end, but a watcher runs on the timer and is pre-empted. */
static int64_t watcher_end(Operation *watcher, int64_t start_ns) {
    int64_t end_ns = start_ns + watcher->ns;
    for (; sim.hole_ns && next_hole_ns < end_ns; next_hole_ns += sim.hole_ns + sim.hole_period_ns) {
        watcher->holes++;
        end_ns = MAX(end_ns, next_hole_ns + sim.hole_ns);
    }
    return end_ns;
}

static void count(const Operation *op, int64_t busy_ns) {
    total.time_ns = op->end_ns;
    total.busy_ns += busy_ns;
    total.cycles += op->cycles;
    total.events += op->kind == TIMESTAMP;
    total.ops += op->kind != TIMESTAMP;
    total.graph_ops += op->origin != ALONE;
    total.gated = op->gated;
    if (op->algorithm) {
        total.convs++;
        total.algorithm = op->algorithm;
    }
}

static bool schedule(Ticket ticket, int64_t now_ns) {
    Operation *op = operation(ticket);
    if (!total.time_ns) total.time_ns = op->arrival_ns;
    int64_t ready_ns = total.time_ns + floor_before(op);
    int64_t fed_ns = MAX(ready_ns, op->arrival_ns), start_ns = fed_ns;
    bool hole = sim.hole_ns && fed_ns >= next_hole_ns;
    if (hole) start_ns = MAX(fed_ns, MAX(next_hole_ns, ready_ns) + sim.hole_ns);
    if (op->kind == GATE && (op->end_ns = gate_end(op, start_ns, now_ns)) == NEVER) return false;
    if (hole) next_hole_ns = start_ns + sim.hole_period_ns;

    sim_govern(fed_ns - ready_ns, 0, false);
    double share = sim_clock_share(start_ns);
    if (op->kind == WATCHER)
        op->end_ns = watcher_end(op, start_ns);
    else if (op->kind != GATE)
        op->end_ns = start_ns + (op->kind == CLOCK_PROBE ? op->ns : (int64_t)(op->ns / share));
    int64_t away_ns = op->holes * sim.hole_ns, busy_ns = op->end_ns - start_ns - away_ns;
    sim_govern(0, busy_ns, op->kind == GATE);
    sim_draw_power(start_ns, op->end_ns);

    total.clock_mhz = sim.clock_mhz * share;
    op->cycles = busy_ns * total.clock_mhz / 1000 + 0.5;
    total.gap_ns += floor_before(op);
    total.starved_ns += fed_ns - ready_ns;
    total.other_ns += start_ns - fed_ns + away_ns;
    op->activity.start_ns = start_ns;
    op->activity.end_ns = op->end_ns;
    op->activity.starved_ns = fed_ns - ready_ns;
    count(op, busy_ns);
    if (op->kind == TIMESTAMP) sim_stamp_event(op->event, &total);
    return true;
}

static void retire(const Operation *op) {
    occupied -= op->origin != GRAPH_BODY;
    if (sim_tracer && op->activity.correlation) sim_tracer->operation(&op->activity);
    if (op->faults) sim_sticky_error = CUDA_ERROR_ILLEGAL_ADDRESS;
    if (op->kind == CLOCK_PROBE) {
        volatile uint64_t *out = op->mapped;
        out[0] = op->cycles;
        out[1] = op->ns;
    }
    if (op->kind == WATCHER) {
        volatile uint64_t *out = op->mapped;
        uint64_t jumps = sim.hole_ns > LEAST_JUMP_NS ? op->holes : 0;
        out[0] = jumps;
        out[1] = jumps * sim.hole_ns;
    }
}

static void advance(int64_t now_ns) {
    while (scheduled < submitted && schedule(scheduled + 1, now_ns)) scheduled++;
    while (retired < scheduled && operation(retired + 1)->end_ns <= now_ns)
        retire(operation(++retired));
}

bool sim_finished(Ticket ticket) {
    advance(sim_host_time());
    return ticket <= retired;
}

void sim_wait(Ticket ticket) {
    while (!sim_finished(ticket)) {
        if (ticket <= scheduled) {
            sim_pause(operation(ticket)->end_ns);
            continue;
        }
        /* Behind a gate. An open one is about to start; another thread may open a closed one. */
        bool open = operation(scheduled + 1)->opened_ns != NEVER;
        sim_pause(open ? total.time_ns : sim_now() + GATE_POLL_NS);
    }
}

Ticket sim_last_submitted(void) { return submitted; }

long sim_closed_gates(void) {
    advance(sim_host_time());
    long closed = 0;
    for (Ticket t = scheduled + 1; t <= submitted; t++)
        closed += operation(t)->kind == GATE && !*(volatile uint32_t *)operation(t)->mapped;
    return closed;
}

Ticket sim_enqueue(const Work *work, Origin origin, int stream_slot) {
    if (origin != GRAPH_BODY) {
        advance(sim_host_time());
        while (occupied >= sim.queue_depth) sim_wait(retired + 1);
        occupied++;
    }
    if (submitted - retired == capacity) grow_ring();
    bool gated = scheduled < submitted && operation(scheduled + 1)->opened_ns == NEVER;
    *operation(++submitted) = (Operation){
        .kind = work->kind,
        .origin = origin,
        .gated = gated,
        .faults = work->faults,
        .follows_helper = work->follows_helper,
        .arrival_ns = sim_host_time() + sim.latency_ns,
        .ns = work->ns,
        .opened_ns = NEVER,
        .algorithm = work->algorithm,
        .mapped = (void *)work->mapped.address,
        .event = work->event,
        .activity = {.kind = work->kind,
                     .kernel = work->kernel ? work->kernel->name : NULL,
                     .bytes = MAX(work->effect.target.bytes, work->effect.sources[0].bytes),
                     .to_host = !work->effect.target.bytes,
                     .pinned = work->pinned,
                     .stream = stream_slot,
                     .correlation = sim_correlation()},
    };
    advance(sim_host_time());
    return submitted;
}

int64_t sim_kernel_ns(double compute_ns, double bytes) {
    double ns = compute_ns + bytes / sim.bandwidth_gbps;
    /* A soft cap, so that more work still takes longer. */
    if (sim.kernel_cap_ns) ns = ns * sim.kernel_cap_ns / (ns + sim.kernel_cap_ns);
    return (sim.kernel_base_ns + ns) * sim.kernel_percent / 100 * 1300 / sim.clock_mhz;
}
