// Any map. An item is LANES neighbouring results, and a thread takes ITEMS of them.
// The host writes item_count(), compute() and store().

extern "C" __global__ void __launch_bounds__(THREADS) map(const Operands o)
{
    let_next_kernel_start();
    await_earlier_kernels();
    Item count = item_count(o), first = (Item)blockIdx.x * (THREADS * ITEMS) + threadIdx.x;
    if (first >= count) return;
    // All loads come before any store, and none is behind a branch, so they are in flight together.
    Result results[ITEMS][LANES];
    UNROLLED_FOR (int i = 0; i < ITEMS; i++)
        compute(o, smaller(first + i * THREADS, count - 1), results[i]);
    UNROLLED_FOR (int i = 0; i < ITEMS; i++)
        if (first + i * THREADS < count) store(o, first + i * THREADS, results[i]);
}
