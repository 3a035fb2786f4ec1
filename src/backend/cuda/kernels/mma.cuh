// The tensor cores of Turing and later, and the copies that feed them. Operands are 32-bit words
// of Input, so every type has the same fragments.

typedef Words<4> Sixteen; // bytes

#ifdef __CUDA_ARCH__

// sums (16 by 8) += a (16 rows of 8 words) times b (8 words of 8 columns).
#ifdef MMA_BYTES
INLINE void mma(i32 &c0, i32 &c1, i32 &c2, i32 &c3, const Sixteen &a, u32 b0, u32 b1)
{
#if ARCHITECTURE >= 80
    asm("mma.sync.aligned.m16n8k32" MMA_BYTES
        " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
        : "+r"(c0), "+r"(c1), "+r"(c2), "+r"(c3)
        : "r"(a.at[0]), "r"(a.at[1]), "r"(a.at[2]), "r"(a.at[3]), "r"(b0), "r"(b1));
#else
    UNROLLED_FOR (int quarter = 0; quarter < 4; quarter++) {
        i32 &even = quarter % 2 ? c2 : c0, &odd = quarter % 2 ? c3 : c1;
        asm("mma.sync.aligned.m8n8k16" MMA_BYTES " {%0, %1}, {%2}, {%3}, {%0, %1};"
            : "+r"(even), "+r"(odd)
            : "r"(a.at[quarter]), "r"(quarter / 2 ? b1 : b0));
    }
#endif
}
#else
INLINE void mma(float &c0, float &c1, float &c2, float &c3, const Sixteen &a, u32 b0, u32 b1)
{
#if ARCHITECTURE >= 80
    asm("mma.sync.aligned." MMA_FORM
        " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
        : "+f"(c0), "+f"(c1), "+f"(c2), "+f"(c3)
        : "r"(a.at[0]), "r"(a.at[1]), "r"(a.at[2]), "r"(a.at[3]), "r"(b0), "r"(b1));
#else
    UNROLLED_FOR (int half = 0; half < 2; half++)
        asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
            : "+f"(c0), "+f"(c1), "+f"(c2), "+f"(c3)
            : "r"(a.at[2 * half]), "r"(a.at[2 * half + 1]), "r"(half ? b1 : b0));
#endif
}
#endif

// Four transposed 8 by 8 matrices of 16-bit elements. Each lane names one row.
INLINE Sixteen read_transposed(const char *row)
{
    Sixteen words;
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(words.at[0]), "=r"(words.at[1]), "=r"(words.at[2]), "=r"(words.at[3])
                 : "r"((u32)__cvta_generic_to_shared(row))
                 : "memory");
    return words;
}

#else // compiled for a host, which brings these

template <class T> INLINE void mma(T &c0, T &c1, T &c2, T &c3, const Sixteen &a, u32 b0, u32 b1)
{
    host_mma<Input>({&c0, &c1, &c2, &c3}, a.at, {b0, b1});
}

INLINE Sixteen read_transposed(const char *row)
{
    Sixteen words;
    host_read_transposed(row, words.at);
    return words;
}

#endif

// The tensor cores would cut FP32 short, which is biased. Infinity and NaN stay as they are.
INLINE u32 rounded_for_mma(u32 word)
{
#if ARCHITECTURE >= 80
    if (sizeof(Input) == 4)
        asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(word) : "f"(__uint_as_float(word)));
#endif
    return word;
}

// 16 bytes on their way to shared memory, of which those from `bytes` on are zero. They are there
// after land(), the end of their batch, the wait for it, and a barrier. Without cp.async they stay
// in registers until they land.
struct Copy {
#if ARCHITECTURE >= 80
    __device__ __forceinline__ void start(char *to, const void *from, int bytes)
    {
        asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(
                         (u32)__cvta_generic_to_shared(to)),
                     "l"(from), "r"(bytes)
                     : "memory");
    }
    __device__ __forceinline__ void land(char *) {}
#else
    Sixteen held;

    __device__ __forceinline__ void start(char *, const void *from, int bytes)
    {
        held = read_sixteen<true, sizeof(Input)>(from, bytes);
    }
    __device__ __forceinline__ void land(char *to) { *(Sixteen *)to = held; }
#endif
};

INLINE void end_batch_of_copies()
{
#if ARCHITECTURE >= 80
    asm volatile("cp.async.commit_group;" ::: "memory");
#endif
}

template <int BATCHES> INLINE void await_copies_but_latest()
{
#if ARCHITECTURE >= 80
    asm volatile("cp.async.wait_group %0;" ::"n"(BATCHES) : "memory");
#endif
}
