// A block a row.

extern "C" __global__ void __launch_bounds__(THREADS) run(const Arguments a)
{
    let_next_kernel_start();
    await_earlier_kernels();
    int i = blockIdx.x / SIZE(0, 1), j = blockIdx.x % SIZE(0, 1);
    u64 *keys = (u64 *)((char *)a.v.workspace + blockIdx.x * a.v.workspace_stride);
    for (int k = threadIdx.x; k < SIZE(0, 2); k += THREADS) keys[k] = rank_key(GET(0, i, j, k), k);
    __syncthreads();
    const u64 *sorted = sort_keys(keys, SIZE(0, 2));
    for (int k = threadIdx.x; k < SIZE(1, 2); k += THREADS) {
        int index = key_index(sorted[k]);
        SET(1, GET(0, i, j, index), i, j, k);
        SET(2, index, i, j, k);
    }
}
