// Frames to a tensor. A block takes THREADS columns of ROWS rows, and a thread all of a pixel's
// colours.

enum { RGB, BGR, GREY, NV12, FORMATS = NV12 + 3 }; // as ingot_pixel_format

struct Frame {
    i64 pixels, stride, chroma, chroma_stride;
    int width, height, format, left, top, scaled_width, scaled_height;
};

struct Colour {
    float at[3];
};

// The two source pixels that a result lies between, and the weight of the second.
struct Between {
    int at[2];
    float weight;
};

INLINE float ratio_of(int size, int scaled)
{
    return ALIGN_CORNERS ? (float)(size - 1) / (scaled > 1 ? scaled - 1 : 1) : (float)size / scaled;
}

INLINE Between source_of(int at, int size, float ratio)
{
    const float half = ALIGN_CORNERS ? 0 : 0.5f;
    float position = fmaxf(0, __fmul_rn(at + half, ratio) - half);
    int first = smaller((int)position, size - 1);
    return {{first, smaller(first + 1, size - 1)}, position - first};
}

INLINE float clamped_byte(float value) { return fminf(255, fmaxf(0, value)); }

template <int FORMAT> INLINE Colour read_pixel(const Frame &frame, const float *m, int x, int y)
{
    const u8 *row = (const u8 *)frame.pixels + y * frame.stride;
    if (FORMAT == RGB) return {{(float)row[3 * x], (float)row[3 * x + 1], (float)row[3 * x + 2]}};
    if (FORMAT == GREY) return {{(float)row[x], (float)row[x], (float)row[x]}};
    const u8 *chroma = (const u8 *)frame.chroma + (y >> 1) * frame.chroma_stride + (x & ~1);
    float luma = m[1] * (row[x] - m[0]), u = chroma[0] - 128, v = chroma[1] - 128;
    return {{clamped_byte(luma + m[2] * v), clamped_byte(luma + m[3] * u + m[4] * v),
             clamped_byte(luma + m[5] * u)}};
}

INLINE Colour blend(Colour first, const Colour &second, float weight)
{
    UNROLLED_FOR (int c = 0; c < 3; c++) first.at[c] += (second.at[c] - first.at[c]) * weight;
    return first;
}

template <int FORMAT>
INLINE void sample(const Frame &frame, const float *matrix, int x, int first_y,
                   Colour (&colours)[ROWS])
{
    Between column = source_of(x, frame.width, ratio_of(frame.width, frame.scaled_width));
    float ratio = ratio_of(frame.height, frame.scaled_height);
    UNROLLED_FOR (int r = 0; r < ROWS; r++) {
        Between row = source_of(first_y + r, frame.height, ratio);
        Colour sides[2];
        UNROLLED_FOR (int s = 0; s < 2; s++)
            sides[s] =
                blend(read_pixel<FORMAT>(frame, matrix, column.at[0], row.at[s]),
                      read_pixel<FORMAT>(frame, matrix, column.at[1], row.at[s]), column.weight);
        if ((u32)(first_y + r) < (u32)frame.scaled_height)
            colours[r] = blend(sides[0], sides[1], row.weight);
    }
}

INLINE void store_value(u8 &to, float value) { to = clamped_byte(value) + 0.5f; }
template <class T> INLINE void store_value(T &to, float value) { narrow(to, value); }

extern "C" __global__ void __launch_bounds__(THREADS) run(const Arguments a)
{
    let_next_kernel_start();
    await_earlier_kernels();
    u32 across = (SIZE(1, 3) + THREADS - 1) / THREADS, down = (SIZE(1, 2) + ROWS - 1) / ROWS;
    int x = blockIdx.x % across * THREADS + threadIdx.x, y = blockIdx.x / across % down * ROWS,
        n = blockIdx.x / across / down;
    if (x >= SIZE(1, 3)) return;
    const Frame frame = {GET(0, n, 0),      GET(0, n, 1),      GET(0, n, 2),      GET(0, n, 3),
                         (int)GET(0, n, 4), (int)GET(0, n, 5), (int)GET(0, n, 6), (int)GET(0, n, 7),
                         (int)GET(0, n, 8), (int)GET(0, n, 9), (int)GET(0, n, 10)};
    Colour colours[ROWS];
    UNROLLED_FOR (int r = 0; r < ROWS; r++) colours[r] = {{a.v.fill, a.v.fill, a.v.fill}};
    int from_left = x - frame.left, from_top = y - frame.top;
    if (frame.pixels && frame.width > 0 && frame.height > 0 && (u32)frame.format < FORMATS &&
        from_left >= 0 && from_left < frame.scaled_width && frame.scaled_height > 0 &&
        from_top + ROWS > 0 && from_top < frame.scaled_height) {
        float matrix[6];
        UNROLLED_FOR (int i = 0; i < 6; i++)
            matrix[i] = frame.format == NV12       ? a.v.matrices[0][i]
                        : frame.format == NV12 + 1 ? a.v.matrices[1][i]
                                                   : a.v.matrices[2][i];
        if (frame.format <= BGR)
            sample<RGB>(frame, matrix, from_left, from_top, colours);
        else if (frame.format == GREY)
            sample<GREY>(frame, matrix, from_left, from_top, colours);
        else
            sample<NV12>(frame, matrix, from_left, from_top, colours);
    }
    UNROLLED_FOR (int r = 0; r < ROWS; r++) {
        const float *c = colours[r].at;
        float red = frame.format == BGR ? c[2] : c[0], blue = frame.format == BGR ? c[0] : c[2];
        float bytes[3] = {CHANNELS == GREY  ? 0.299f * red + 0.587f * c[1] + 0.114f * blue
                          : CHANNELS == BGR ? blue
                                            : red,
                          c[1], CHANNELS == BGR ? red : blue};
        UNROLLED_FOR (int channel = 0; channel < (CHANNELS == GREY ? 1 : 3); channel++)
            if (y + r < SIZE(1, 2))
                store_value(element<Element1>(a.v.tensors[1], n, channel, y + r, x),
                            bytes[channel] * a.v.scale[channel] + a.v.shift[channel]);
    }
}
