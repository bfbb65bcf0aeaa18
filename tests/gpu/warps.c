// Runs a grid's kernel on the CPU. Each lane of a warp is a coroutine, so that lanes can meet.
#include <stdint.h>
#include <string.h>
#include <ucontext.h>

enum { LANES = 32, READY = 0, WAITING, DONE };

static ucontext_t scheduler, contexts[LANES];
static char stacks[LANES][1 << 17];
static int lane, states[LANES], calls[LANES];
static uint32_t masks[LANES], offered[LANES], seen[LANES][LANES];
static int64_t first, *words;
static void (*kernel)(int64_t *);

static uint32_t *meet(int call, uint32_t mask, uint32_t word) {
    int own = lane;
    states[own] = WAITING, calls[own] = call, masks[own] = mask, offered[own] = word;
    swapcontext(&contexts[own], &scheduler);
    return seen[own];
}

int64_t rarefy_thread(void) { return first + lane; }

uint32_t rarefy_shuffle(uint32_t mask, uint32_t word, uint32_t from) {
    return meet(mask >> from & 1 ? 1 : -1, mask, word)[from % LANES];
}

static uint32_t equal(uint32_t *all, uint32_t mask, uint32_t word) {
    uint32_t found = 0;
    for (int n = 0; n < LANES; n++) found |= (uint32_t)(all[n] == word) << n;
    return found & mask;
}

uint32_t rarefy_ballot(uint32_t mask, uint32_t word) { return equal(meet(2, mask, !!word), mask, 1); }
uint32_t rarefy_match(uint32_t mask, uint32_t word) { return equal(meet(3, mask, word), mask, word); }

double rarefy_add_real(double *slot, double term) {
    double old = *slot;
    return *slot += term, old;
}

uint64_t rarefy_add_whole(uint64_t *slot, uint64_t term) { return (*slot += term) - term; }

int64_t rarefy_swap(int64_t *slot, int64_t expected, int64_t replacement) {
    int64_t old = *slot;
    if (old == expected) *slot = replacement;
    return old;
}

static void start(void) {
    kernel(words);
    states[lane] = DONE;
}

// Lets a group go on once all its lanes have made the same call.
static int release(int own) {
    uint32_t mask = masks[own];
    if (states[own] != WAITING || calls[own] < 0 || !(mask >> own & 1)) return 0;
    for (int n = 0; n < LANES; n++)
        if (mask >> n & 1 && (states[n] != WAITING || masks[n] != mask || calls[n] != calls[own]))
            return 0;
    for (int n = 0; n < LANES; n++)
        if (mask >> n & 1) states[n] = READY, memcpy(seen[n], offered, sizeof offered);
    return 1;
}

// Gives 1 if some lane waits for one that never comes. Warps run last to first, as any order may.
int launch(void (*function)(int64_t *), int64_t threads, int64_t *parameters, int meets) {
    kernel = function, words = parameters;
    for (first = threads - LANES; first >= 0; first -= LANES) {
        for (lane = 0; lane < LANES; lane++) {
            states[lane] = READY;
            if (!meets) {
                start();
                continue;
            }
            getcontext(&contexts[lane]);
            contexts[lane].uc_stack = (stack_t){.ss_sp = stacks[lane], .ss_size = sizeof stacks[0]};
            contexts[lane].uc_link = &scheduler;
            makecontext(&contexts[lane], start, 0);
        }
        for (int moved = meets; moved;) {
            for (lane = 0; lane < LANES; lane++)
                if (states[lane] == READY) swapcontext(&scheduler, &contexts[lane]);
            moved = 0;
            for (int n = 0; n < LANES; n++) moved |= release(n);
        }
        for (int n = 0; n < LANES; n++)
            if (states[n] != DONE) return 1;
    }
    return 0;
}
