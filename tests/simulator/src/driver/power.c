/* Records when the GPU is busy, if the parent process reads the energy counter. */
#include "power.h"

#include "driver.h"

static Slot *slots;

void sim_open_power(void) {
    if (!slots) slots = map_slots(getppid(), 0);
}

void sim_draw_power(int64_t start_ns, int64_t end_ns) {
    for (int64_t number = start_ns / SLOT_NS; slots && number * SLOT_NS < end_ns; number++) {
        Slot *slot = &slots[number % SLOTS];
        if (slot->number != number) *slot = (Slot){.number = number};
        slot->busy_ns += MIN(end_ns, (number + 1) * SLOT_NS) - MAX(start_ns, number * SLOT_NS);
    }
}
