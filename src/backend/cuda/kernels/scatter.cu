// Follows sort.cu, which orders the updates by row. One thread then settles each element, so there
// is no race, and updates are folded in the model's order.

INLINE Register fold(Register x, Register y) { return FOLD(x, y); }

extern "C" __global__ void __launch_bounds__(THREADS) copy_input(const Arguments a)
{
    let_next_kernel_start();
    await_earlier_kernels();
    i64 thread = (i64)blockIdx.x * THREADS + threadIdx.x;
    i64 row = thread / SIZE(0, 1), column = thread % SIZE(0, 1);
    if (row < SIZE(0, 0)) SET(3, GET(0, row, column), row, column);
}

extern "C" __global__ void __launch_bounds__(THREADS) apply_updates(const Arguments a)
{
    let_next_kernel_start();
    await_earlier_kernels();
    const Entry *sorted = (const Entry *)a.v.from;
    const i64 thread = (i64)blockIdx.x * THREADS + threadIdx.x, count = SIZE(1, 0);
    i64 at = thread / SIZE(0, 1), column = thread % SIZE(0, 1);
    if (at >= count) return;
    const Entry own = sorted[at];
    const int row = GET(1, own.index);
    if (row < 0 || row >= SIZE(0, 0)) return;
    if (REPLACES) {
        if (at + 1 == count || sorted[at + 1].key != own.key)
            SET(3, GET(2, own.index, column), row, column);
    } else if (at == 0 || sorted[at - 1].key != own.key) {
        Register value = GET(0, row, column);
        for (; at < count && sorted[at].key == own.key; at++)
            value = fold(value, GET(2, sorted[at].index, column));
        SET(3, value, row, column);
    }
}
