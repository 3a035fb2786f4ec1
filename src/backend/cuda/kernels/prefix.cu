// A thread a chunk of a line. `add_up` writes the chunks' totals, which are the lines of the next
// level; `scan` then runs from the top level down, each chunk starting from the totals before it.
// A compaction is the running sum of its mask, stored the other way round.

enum { AT_ONCE = 8 };

struct Chunk {
    i64 outer, column, index, begin, end;
    bool exists;
};

INLINE Chunk own_chunk(const ig_prefix_pass &p)
{
    i64 thread = (i64)blockIdx.x * THREADS + threadIdx.x, rest = thread / p.columns;
    Chunk c;
    c.column = thread % p.columns;
    c.index = rest % p.chunks;
    c.outer = rest / p.chunks;
    c.begin = c.index * p.chunk_length;
    c.end = smaller(c.begin + p.chunk_length, p.length);
    c.exists = c.outer < p.outers;
    return c;
}

INLINE Total &in_level(void *level, i64 length, const ig_prefix_pass &p, const Chunk &c, i64 i)
{
    return ((Total *)level)[(c.outer * length + i) * p.columns + c.column];
}

INLINE Total term_at(const Arguments &a, const Chunk &c, i64 i)
{
    if (a.v.level) return in_level(a.v.level, a.v.length, a.v, c, i);
#if COMPACTS
    return GET(0, i);
#else
    return (Total)GET(0, c.outer, i, c.column);
#endif
}

INLINE Total fold(Total x, Total y) { return MULTIPLIES ? x * y : x + y; }

INLINE void store(const Arguments &a, const Chunk &c, i64 i, Total term, Total so_far)
{
    if (a.v.level) {
        in_level(a.v.level, a.v.length, a.v, c, i) = so_far;
        return;
    }
#if COMPACTS
    SET(1, term ? (int)i : -1, term ? (i64)so_far - 1 : a.v.length - 1 - (i - (i64)so_far));
#else
    SET(1, (Register)so_far, c.outer, i, c.column);
#endif
}

// Loads go first, since the compiler cannot move them past the stores.
template <bool STORES> INLINE Total walk(const Arguments &a, const Chunk &c, Total so_far)
{
    for (i64 first = c.begin; first < c.end; first += AT_ONCE) {
        Total terms[AT_ONCE];
        UNROLLED_FOR (int i = 0; i < AT_ONCE; i++)
            terms[i] = term_at(a, c, smaller(first + i, c.end - 1));
        UNROLLED_FOR (int i = 0; i < AT_ONCE; i++)
            if (first + i < c.end) {
                so_far = fold(so_far, terms[i]);
                if (STORES) store(a, c, first + i, terms[i], so_far);
            }
    }
    return so_far;
}

extern "C" __global__ void __launch_bounds__(THREADS) add_up(const Arguments a)
{
    let_next_kernel_start();
    await_earlier_kernels();
    Chunk c = own_chunk(a.v);
    if (c.exists) in_level(a.v.totals, a.v.chunks, a.v, c, c.index) = walk<false>(a, c, MULTIPLIES);
}

extern "C" __global__ void __launch_bounds__(THREADS) scan(const Arguments a)
{
    let_next_kernel_start();
    await_earlier_kernels();
    Chunk c = own_chunk(a.v);
    if (!c.exists) return;
    Total total = MULTIPLIES;
    if (c.index > 0) total = in_level(a.v.totals, a.v.chunks, a.v, c, c.index - 1);
    total = walk<true>(a, c, total);
#if COMPACTS
    if (!a.v.level && c.index == a.v.chunks - 1) SET(2, (i64)total, 0);
#endif
}
