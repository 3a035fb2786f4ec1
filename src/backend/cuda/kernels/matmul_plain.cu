// A batched product of two run-time operands at any strides, on plain cores in FP32.

struct Arguments {
    ig_matmul_arguments matmul;
    Operands o;
};

// One operand's share of a slice. Neighbouring threads read along whichever axis is contiguous.
template <int SIZE, bool DEPTH_CONTIGUOUS> struct Panel {
    enum { READS = (SIZE * DEPTH + THREADS - 1) / THREADS };
    const Input *data;
    i64 outer_stride, depth_stride;
    int size;
    Input values[READS];

    INLINE int outer_of(int index) { return DEPTH_CONTIGUOUS ? index / DEPTH : index % SIZE; }
    INLINE int depth_of(int index) { return DEPTH_CONTIGUOUS ? index % DEPTH : index / SIZE; }

    __device__ __forceinline__ Panel(const ig_matmul_arguments &m, const ig_matrix_operand &operand,
                                     u32 batch, int first, int end)
        : data((const Input *)operand.data + first * operand.outer_stride),
          outer_stride(operand.outer_stride), depth_stride(operand.depth_stride), size(end - first)
    {
        UNROLLED_FOR (int axis = 0; axis < IG_MAX_BATCH_AXES; axis++) {
            if (axis >= m.batch_rank) break;
            data += batch % m.batch_dims[axis] * operand.batch_strides[axis];
            batch /= m.batch_dims[axis];
        }
    }

    __device__ __forceinline__ void read(int first, int depth)
    {
        UNROLLED_FOR (int r = 0; r < READS; r++) {
            int index = threadIdx.x + r * THREADS, outer = outer_of(index),
                k = first + depth_of(index);
            bool inside = index < SIZE * DEPTH && outer < size && k < depth;
            values[r] = inside ? data[outer * outer_stride + k * depth_stride] : Input{};
        }
    }

    __device__ __forceinline__ void write(float (&slice)[DEPTH][SIZE + PITCH])
    {
        UNROLLED_FOR (int r = 0; r < READS; r++) {
            int index = threadIdx.x + r * THREADS;
            if (index < SIZE * DEPTH) slice[depth_of(index)][outer_of(index)] = widen(values[r]);
        }
    }
};

struct MatmulLoader {
    Panel<TILE_ROWS, LEFT_DEPTH_CONTIGUOUS> left;
    Panel<TILE_COLUMNS, RIGHT_DEPTH_CONTIGUOUS> right;
    int depth, first;

    __device__ __forceinline__ void read()
    {
        left.read(first, depth);
        right.read(first, depth);
        first += DEPTH;
    }

    __device__ __forceinline__ void write(Slices &slices)
    {
        left.write(slices.left);
        right.write(slices.right);
    }
};

extern "C" __global__ void __launch_bounds__(THREADS) matmul(const Arguments a)
{
    let_next_kernel_start();
    const ig_matmul_arguments &m = a.matmul;
    u32 row_tiles = (m.rows + TILE_ROWS - 1) / TILE_ROWS,
        column_tiles = (m.columns + TILE_COLUMNS - 1) / TILE_COLUMNS;
    int first_column = blockIdx.x % column_tiles * TILE_COLUMNS,
        first_row = blockIdx.x / column_tiles % row_tiles * TILE_ROWS;
    u32 batch = blockIdx.x / column_tiles / row_tiles;
    MatmulLoader loader = {{m, m.left, batch, first_row, m.rows},
                           {m, m.right, batch, first_column, m.columns},
                           m.depth};

    Sums sums = {};
    await_earlier_kernels();
    multiply(loader, (m.depth + DEPTH - 1) / DEPTH, sums);

    int matrix_row = batch * m.rows;
    UNROLLED_FOR (int band = 0; band < BANDS; band++) {
        int column = first_column + first_column_of_thread(band);
        finish(a.o, RowsFrom<>{matrix_row + first_row + first_row_of_thread()}, matrix_row + m.rows,
               column, live_lanes(a.o, column), sums[band]);
    }
}
