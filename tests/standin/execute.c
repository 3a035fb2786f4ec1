/* Runs a launch cluster by cluster. Each thread runs until it ends or waits for others; a signal
 * that it raises becomes the fault that a card would report. */
#include "standin/driver.h"
#include "standin/fiber.h"

#include <signal.h>
#include <string.h>

enum {
    WARP = 32,
    SHARED_MARGIN = 64,
    CLUSTER_THREADS = STANDIN_MAX_CLUSTER * MAX_THREADS,
    STACK_BYTES = (64 << 10) + 192 /* odd, to spread over the cache's sets */
};

typedef enum { READY, AT_BARRIER, AT_SHUFFLE, WAITING, ENDED } thread_status;

typedef struct {
    fiber context;
    thread_status status;
    standin_dim3 index;
    unsigned rank; /* of its block in the cluster */
    const unsigned char *watched;
    unsigned char seen;
    unsigned lanes, source_lane;
    unsigned long long offered, received;
} thread;

/* The driver's lock guards all of this. */
static _Alignas(64) char stacks[CLUSTER_THREADS][STACK_BYTES], scratch[STANDIN_SCRATCH_BYTES];
static _Alignas(128) char arguments[MAX_ARGUMENT_BYTES];
static _Alignas(1024) char dynamic_shared[STANDIN_MAX_CLUSTER][STANDIN_SHARED_PITCH];
static unsigned dynamic_bytes, exchange[STANDIN_MAX_CLUSTER][MAX_THREADS][8];
static thread threads[CLUSTER_THREADS], *current;
static unsigned thread_count, first_block; /* of a block, and of the cluster */
static CUfunction function;
static fiber scheduler;
static volatile sig_atomic_t caught_signal;

static const int fault_signals[] = {SIGSEGV, SIGBUS, SIGILL, SIGTRAP, SIGFPE};
enum { SIGNAL_COUNT = sizeof fault_signals / sizeof *fault_signals };
static struct sigaction usual_actions[SIGNAL_COUNT];
static _Thread_local bool is_executing;

static void suspend(thread_status status)
{
    current->status = status;
    fiber_switch(&current->context, &scheduler);
}

static void barrier(void)
{
    suspend(AT_BARRIER);
}

static void wait_while(const unsigned char *byte, unsigned char value)
{
    current->watched = byte;
    current->seen = value;
    if (*byte == value) suspend(WAITING);
}

static unsigned long long shuffle(unsigned lanes, unsigned long long value, unsigned source_lane)
{
    current->lanes = lanes;
    current->offered = value;
    current->source_lane = source_lane;
    suspend(AT_SHUFFLE);
    return current->received;
}

static void run_one_thread(void)
{
    function->kernel->run_thread(arguments);
    suspend(ENDED);
}

static void run_all_threads(void)
{
    for (unsigned i = 0; i < thread_count; i++) {
        function->state->thread = threads[i].index;
        function->kernel->run_thread(arguments);
    }
    suspend(ENDED);
}

static void start(unsigned index, void (*body)(void))
{
    threads[index].context = fiber_create(stacks[index] + STACK_BYTES, body);
    threads[index].status = READY;
}

static void resume(thread *next)
{
    current = next;
    function->state->thread = next->index;
    function->state->block.x = first_block + next->rank;
    function->state->dynamic_shared = dynamic_shared[next->rank];
    function->state->exchange = exchange[next->rank];
    fiber_switch(&scheduler, &next->context);
}

static unsigned lanes_with(const thread *warp, unsigned size, thread_status status)
{
    unsigned lanes = 0;
    for (unsigned i = 0; i < size; i++) lanes |= (unsigned)(warp[i].status == status) << i;
    return lanes;
}

static bool can_go_on(const thread *lane)
{
    return lane->status == READY || (lane->status == WAITING && *lane->watched != lane->seen);
}

/* Until no lane can go on. Returns whether any could. */
static bool run_warp(thread *warp, unsigned size)
{
    bool ran = false;
    for (bool progressed = true; progressed && !caught_signal; ran |= progressed) {
        progressed = false;
        for (unsigned i = 0; i < size && !caught_signal; i++) {
            if (!can_go_on(&warp[i])) continue;
            resume(&warp[i]);
            progressed = true;
        }
        unsigned shuffling = lanes_with(warp, size, AT_SHUFFLE);
        unsigned absent = lanes_with(warp, size, AT_BARRIER) | lanes_with(warp, size, WAITING);
        for (unsigned i = 0; i < size; i++) {
            thread *lane = &warp[i];
            if (lane->status != AT_SHUFFLE || lane->lanes & absent || !(lane->lanes >> i & 1))
                continue;
            bool has_source = (shuffling & lane->lanes) >> lane->source_lane & 1;
            lane->received = has_source ? warp[lane->source_lane].offered : ~0ULL; /* poison */
            lane->status = READY;
        }
    }
    return ran;
}

static bool run_block(thread *block)
{
    bool ran = false, all_there = true;
    for (unsigned first = 0; first < thread_count; first += WARP)
        ran |= run_warp(block + first, thread_count - first < WARP ? thread_count - first : WARP);
    for (unsigned i = 0; i < thread_count; i++)
        all_there &= block[i].status == AT_BARRIER || block[i].status == ENDED;
    for (unsigned i = 0; all_there && i < thread_count; i++)
        if (block[i].status == AT_BARRIER) block[i].status = READY;
    return ran;
}

/* False if some can never end. */
static bool run_cooperating_threads(unsigned blocks)
{
    for (unsigned i = 0; i < blocks * thread_count; i++) start(i, run_one_thread);
    for (bool ran = true; ran;) {
        ran = false;
        for (unsigned rank = 0; rank < blocks; rank++)
            ran |= run_block(threads + rank * thread_count);
    }
    for (unsigned i = 0; i < blocks * thread_count && !caught_signal; i++)
        if (threads[i].status != ENDED) return false;
    return true;
}

static CUresult report(CUresult fault, const char *what)
{
    standin_dim3 block = function->state->block;
    return refuse(fault, "%s in kernel %s, block (%u, %u, %u), thread %u", what, function->name,
                  block.x, block.y, block.z, function->state->thread.x);
}

static CUresult run_cluster(void)
{
    standin_state *state = function->state;
    memset(state->shared_begin, POISON, state->shared_end - state->shared_begin);
    for (unsigned rank = 0; rank < state->cluster_size; rank++)
        memset(dynamic_shared[rank], POISON, dynamic_bytes + SHARED_MARGIN);
    memset(scratch, 0, sizeof scratch);
    if (!function->kernel->cooperates) {
        start(0, run_all_threads);
        resume(&threads[0]);
    } else if (!run_cooperating_threads(state->cluster_size)) {
        return report(CUDA_ERROR_LAUNCH_FAILED, "threads wait for what never comes");
    }
    for (unsigned i = 0; i < state->cluster_size * SHARED_MARGIN; i++)
        if (dynamic_shared[i / SHARED_MARGIN][dynamic_bytes + i % SHARED_MARGIN] != (char)POISON)
            return report(CUDA_ERROR_ILLEGAL_ADDRESS, "a write past the shared memory");
    switch (caught_signal) {
    case 0: return CUDA_SUCCESS;
    case SIGILL:
    case SIGTRAP: return report(CUDA_ERROR_MISALIGNED_ADDRESS, "a misaligned access");
    case SIGFPE: return report(CUDA_ERROR_LAUNCH_FAILED, "an integer division by zero or overflow");
    default: return report(CUDA_ERROR_ILLEGAL_ADDRESS, "an access outside any allocation");
    }
}

static CUresult run_grid(standin_dim3 grid)
{
    standin_dim3 *block = &function->state->block;
    for (block->z = 0; block->z < grid.z; block->z++)
        for (block->y = 0; block->y < grid.y; block->y++)
            for (first_block = 0; first_block < grid.x;
                 first_block += function->state->cluster_size)
                TRY(run_cluster());
    if (margins_are_intact()) return CUDA_SUCCESS;
    return refuse(CUDA_ERROR_ILLEGAL_ADDRESS, "kernel %s wrote past an allocation", function->name);
}

static void restore_signals(void)
{
    for (int i = 0; i < SIGNAL_COUNT; i++) sigaction(fault_signals[i], &usual_actions[i], NULL);
}

static void on_signal(int number)
{
    if (is_executing) {
        caught_signal = number;
        suspend(ENDED);
    }
    restore_signals(); /* another host thread's own fault, which it now meets again */
}

CUresult execute(const work *launch)
{
    function = launch->function;
    standin_dim3 size = launch->block;
    function->state->block_size = size;
    function->state->grid_size = launch->grid;
    function->state->cluster_shared = dynamic_shared[0];
    function->state->cluster_size = launch->cluster;
    function->state->scratch = scratch;
    dynamic_bytes = launch->shared_bytes;
    function->state->barrier = barrier;
    function->state->wait_while = wait_while;
    function->state->shuffle = shuffle;
    memcpy(arguments, launch->from, launch->bytes);
    thread_count = size.x * size.y * size.z;
    for (unsigned i = 0; i < launch->cluster * thread_count; i++) {
        threads[i].index =
            (standin_dim3){i % size.x, i / size.x % size.y, i / size.x / size.y % size.z};
        threads[i].rank = i / thread_count;
    }

    /* The handler never returns to a kernel, so it must not block its signal. */
    const struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_NODEFER};
    for (int i = 0; i < SIGNAL_COUNT; i++) sigaction(fault_signals[i], &action, &usual_actions[i]);
    caught_signal = 0;
    is_executing = true;
    CUresult fault = run_grid(launch->grid);
    is_executing = false;
    restore_signals();
    return fault;
}
