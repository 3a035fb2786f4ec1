// Any reduction. A team of TEAM threads shares the steps of one item, and folds in a fixed order.
// With ROWS, the lanes and neighbouring threads run along the reduced axes; without, across
// results. The host writes item_count(), step_count(), term(), compute() and store().

enum { TEAMS = THREADS / TEAM, RESULTS = ROWS ? 1 : LANES, NEXT_MEMBER = ROWS ? 1 : TEAMS };

INLINE void fold_team(Sum *sums, int member)
{
    __shared__ Sum partial[RESULTS][TEAM > 1 ? THREADS : 1];
    for (int half = TEAM / 2; half > 0; half /= 2) {
        if (member >= half && member < 2 * half)
            UNROLLED_FOR (int r = 0; r < RESULTS; r++) partial[r][threadIdx.x] = sums[r];
        __syncthreads();
        if (member < half)
            UNROLLED_FOR (int r = 0; r < RESULTS; r++)
                sums[r] = FOLD(sums[r], partial[r][threadIdx.x + half * NEXT_MEMBER]);
    }
}

extern "C" __global__ void __launch_bounds__(THREADS) reduce(const Operands o)
{
    let_next_kernel_start();
    await_earlier_kernels();
    int member = threadIdx.x / NEXT_MEMBER % TEAM,
        team = ROWS ? threadIdx.x / TEAM : threadIdx.x % TEAMS;
    Item item = (Item)blockIdx.x * TEAMS + team;
    bool present = item < item_count(o);
    Item steps = present ? step_count(o) : 0;

    Sum sums[LANES];
    EACH_LANE (l) sums[l] = IDENTITY;
#pragma unroll 4
    for (Item step = member; step < steps; step += TEAM) {
        Sum terms[LANES];
        int count = term(o, item, step, terms);
        EACH_LANE (l)
            if (l < count) sums[l] = FOLD(sums[l], terms[l]);
    }
    if (ROWS)
        EACH_LANE (l)
            if (l) sums[0] = FOLD(sums[0], sums[l]);
    fold_team(sums, member);
    if (!present || member) return;
    Result results[LANES];
    compute(o, item, sums, results);
    store(o, item, results);
}
