// A thread a row. Rows that are masked out cost one byte.

extern "C" __global__ void __launch_bounds__(THREADS) run(const Arguments a)
{
    let_next_kernel_start();
    await_earlier_kernels();
    u32 blocks = (SIZE(0, 1) + THREADS - 1) / THREADS, i = blockIdx.x / blocks,
        j = blockIdx.x % blocks * THREADS + threadIdx.x;
    if (j >= SIZE(0, 1)) return;
    int count = GET(1, i, j) ? SIZE(0, 2) : 0, index = 0;
    float largest = count ? GET(0, i, j, 0) : __uint_as_float(0xFF800000u);
#pragma unroll 16
    for (int k = 1; k < count; k++) {
        float value = GET(0, i, j, k);
        if (!(value <= largest) && value == value) largest = value, index = k;
    }
    SET(2, largest, i, j);
    SET(3, index, i, j);
}
