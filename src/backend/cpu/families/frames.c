/* Frames to a tensor, a band of rows a task. A pixel's three colours are one small vector. */
#include "backend/cpu/kernel.h"
#include "graph/vision.h"

enum { ROWS_A_TASK = 16 };

typedef float colour __attribute__((vector_size(16)));
typedef int32_t integers __attribute__((vector_size(16)));

typedef struct {
    ig_job job;
    ig_tensor table;
} frames_job;

/* The two source pixels that a result lies between, and the weight of the second. */
typedef struct {
    int32_t first, second;
    float weight;
} between;

static between source_of(ingot_sampling sampling, int64_t at, int64_t size, int64_t scaled)
{
    float position = ig_sample_position(sampling, at, size, scaled);
    if (position < 0) position = 0;
    int32_t first = (int32_t)ig_min((int64_t)position, size - 1);
    return (between){first, (int32_t)ig_min(first + 1, size - 1), position - (float)first};
}

/* One row of a frame. */
typedef struct {
    const uint8_t *pixels, *chroma;
    const ig_colour_matrix *matrix;
} source_row;

static inline float clamped_byte(float value)
{
    value = value > 0 ? value : 0;
    return value < 255 ? value : 255;
}

/* In the order of the bytes: a BGR frame gives blue first. */
static inline __attribute__((always_inline)) colour read_pixel(source_row row, int32_t x,
                                                               ingot_pixel_format format)
{
    if (format == INGOT_PIXELS_RGB) {
        const uint8_t *p = row.pixels + 3 * (int64_t)x;
        uint16_t pair;
        memcpy(&pair, p, sizeof pair);
        /* Masking a broadcast word is quicker than gathering three bytes into lanes. */
        integers masked =
            ((integers){0} + (pair | p[2] << 16)) & (integers){0xFF, 0xFF00, 0xFF0000, 0};
        return __builtin_convertvector(masked, colour) * (colour){1, 0x1p-8f, 0x1p-16f, 0};
    }
    if (format == INGOT_PIXELS_GREY) return (colour){0} + (float)row.pixels[x];
    const ig_colour_matrix *m = row.matrix;
    float luma = m->luma * ((float)row.pixels[x] - m->black), u = (float)row.chroma[x & ~1] - 128,
          v = (float)row.chroma[x | 1] - 128;
    return (colour){clamped_byte(luma + m->red_v * v),
                    clamped_byte(luma + m->green_u * u + m->green_v * v),
                    clamped_byte(luma + m->blue_u * u)};
}

/* The columns of the result that the frame covers, and where each is in it. */
typedef struct {
    int64_t start, end, width;
    const between *columns;
    ingot_sampling sampling;
    float *planes; /* three rows of `width` */
} band;

static inline __attribute__((always_inline)) void blend_row(const band *b, const source_row *rows,
                                                            float weight, ingot_pixel_format format)
{
    for (int64_t x = b->start; x < b->end; x++) {
        between at = b->columns[x];
        colour sides[2];
        for (int side = 0; side < 2; side++) {
            colour first = read_pixel(rows[side], at.first, format);
            sides[side] = first + (read_pixel(rows[side], at.second, format) - first) * at.weight;
        }
        colour pixel = sides[0] + (sides[1] - sides[0]) * weight;
        b->planes[x] = pixel[0];
        b->planes[b->width + x] = pixel[1];
        b->planes[2 * b->width + x] = pixel[2];
    }
}

static inline int32_t word_at(const uint8_t *row, int32_t x)
{
    int32_t word;
    memcpy(&word, row + 3 * (int64_t)x, sizeof word);
    return word;
}

static inline colour blend_bytes(integers first, integers second, int byte, colour weights)
{
    colour from = __builtin_convertvector(first >> 8 * byte & 0xFF, colour);
    return from + (__builtin_convertvector(second >> 8 * byte & 0xFF, colour) - from) * weights;
}

/* As blend_row for RGB, but a vector holds one colour of four pixels. Each is read with the byte
 * after it, so this stops short of the row's last. Returns the first column that it left. */
static int64_t blend_fours(const band *b, const source_row *rows, float weight, int64_t last)
{
    int64_t x = b->start;
    for (; x + 4 <= b->end && b->columns[x + 3].second < last; x += 4) {
        const between *at = b->columns + x;
        const colour weights = {at[0].weight, at[1].weight, at[2].weight, at[3].weight};
#define WORDS(side, which)                                                                         \
    {                                                                                              \
        word_at(rows[side].pixels, at[0].which), word_at(rows[side].pixels, at[1].which),          \
            word_at(rows[side].pixels, at[2].which), word_at(rows[side].pixels, at[3].which)       \
    }
        const integers corners[] = {WORDS(0, first), WORDS(0, second), WORDS(1, first),
                                    WORDS(1, second)};
#undef WORDS
#pragma GCC unroll 3
        for (int byte = 0; byte < 3; byte++) {
            colour above = blend_bytes(corners[0], corners[1], byte, weights);
            above += (blend_bytes(corners[2], corners[3], byte, weights) - above) * weight;
            memcpy(b->planes + byte * b->width + x, &above, sizeof above);
        }
    }
    return x;
}

static void sample_row(const band *b, const ingot_frame_row *frame, int64_t y)
{
    between at = source_of(b->sampling, y - frame->top, frame->height, frame->scaled_height);
    ig_colour_matrix matrix = ig_colour_matrix_of((ingot_pixel_format)frame->format);
    source_row rows[2];
    for (int side = 0; side < 2; side++) {
        int64_t row = side ? at.second : at.first;
        rows[side] = (source_row){
            (const uint8_t *)(uintptr_t)(frame->pixels + row * frame->stride),
            (const uint8_t *)(uintptr_t)(frame->chroma + row / 2 * frame->chroma_stride), &matrix};
    }
    if (frame->format <= INGOT_PIXELS_BGR) {
        band rest = *b;
        rest.start = blend_fours(b, rows, at.weight, frame->width - 1);
        blend_row(&rest, rows, at.weight, INGOT_PIXELS_RGB);
    } else if (frame->format == INGOT_PIXELS_GREY) {
        blend_row(b, rows, at.weight, INGOT_PIXELS_GREY);
    } else {
        blend_row(b, rows, at.weight, INGOT_PIXELS_NV12);
    }
}

/* Rounded up to whole vectors, which the planes have room for. */
static void scale_row(float *row, int64_t count, float scale, float shift)
{
    for (colour *at = (colour *)(void *)row; at < (colour *)(void *)row + ig_ceil_div(count, 4);
         at++)
        *at = *at * scale + shift;
}

static void store_row(const ig_job *job, const band *b, bool blue_first, int64_t offset)
{
    const ingot_frame_target *target = &job->kernel->step.node->frames;
    const ig_tensor *result = &job->output;
    int64_t width = result->dims[3];
    float *red = b->planes + (blue_first ? 2 * b->width : 0), *green = b->planes + b->width,
          *blue = b->planes + (blue_first ? 0 : 2 * b->width);
    for (int64_t x = 0; target->channels == INGOT_PIXELS_GREY && x < width; x++)
        red[x] = 0.299f * red[x] + 0.587f * green[x] + 0.114f * blue[x];
    float *const planes[] = {target->channels == INGOT_PIXELS_BGR ? blue : red, green,
                             target->channels == INGOT_PIXELS_BGR ? red : blue};
    for (int channel = 0; channel < (target->channels == INGOT_PIXELS_GREY ? 1 : 3); channel++) {
        float *plane = planes[channel];
        uint8_t *to = (uint8_t *)result->data + (offset + channel * result->strides[1]) *
                                                    (int64_t)ingot_dtype_size(result->dtype);
        scale_row(plane, width, target->scale[channel], target->shift[channel]);
        if (result->dtype != INGOT_UINT8)
            ig_move(ig_storer(job->kernel->cpu->isa, result->dtype),
                    (ig_tile){to, 0, result->strides[3]}, (ig_tile){plane, 0, 1},
                    (ig_extent){1, width});
        else
            for (int64_t x = 0; x < width; x++)
                to[x * result->strides[3]] = (uint8_t)(clamped_byte(plane[x]) + 0.5f);
    }
}

static ingot_frame_row frame_of(const ig_tensor *table, int64_t index)
{
    int64_t fields[INGOT_FRAME_FIELDS];
    for (int f = 0; f < INGOT_FRAME_FIELDS; f++)
        fields[f] =
            ((const int64_t *)table->data)[index * table->strides[0] + f * table->strides[1]];
    ingot_frame_row frame;
    memcpy(&frame, fields, sizeof frame);
    return frame;
}

static void run(const ig_job *job, int64_t task, const ig_worker *worker)
{
    const ig_tensor *result = &job->output;
    int64_t bands = ig_ceil_div(result->dims[2], ROWS_A_TASK), index = task / bands,
            first = task % bands * ROWS_A_TASK;
    ingot_frame_row frame = frame_of(&((const frames_job *)job)->table, index);
    band b = {.width = ig_round_up(result->dims[3], 4),
              .sampling = job->kernel->step.node->frames.sampling,
              .planes = worker->scratch};
    between *columns = (between *)(b.planes + 3 * b.width);
    b.columns = columns;
    if (ig_frame_is_present(&frame)) {
        b.start = ig_min(ig_max(frame.left, 0), result->dims[3]);
        b.end = ig_max(b.start, ig_min(frame.left + frame.scaled_width, result->dims[3]));
    }
    for (int64_t x = b.start; x < b.end; x++)
        columns[x] = source_of(b.sampling, x - frame.left, frame.width, frame.scaled_width);
    for (int64_t y = first; y < ig_min(first + ROWS_A_TASK, result->dims[2]); y++) {
        colour fill = (colour){0} + job->kernel->step.node->frames.fill;
        for (int64_t i = 0; i < 3 * b.width / 4; i++) ((colour *)worker->scratch)[i] = fill;
        if (b.end > b.start && y >= frame.top && y - frame.top < frame.scaled_height)
            sample_row(&b, &frame, y);
        store_row(job, &b, frame.format == INGOT_PIXELS_BGR,
                  index * result->strides[0] + y * result->strides[2]);
    }
}

static size_t scratch_bytes(const ig_kernel *kernel, const int64_t *dim_values)
{
    return ig_round_up(dim_values[kernel->step.node->outputs[0]->type.dims[3]], 4) *
           (3 * sizeof(float) + sizeof(between));
}

static void bind(ig_job *job, const ig_operands *operands)
{
    ((frames_job *)job)->table = operands->inputs[0];
    job->run = run;
    job->task_count = job->output.dims[0] * ig_ceil_div(job->output.dims[2], ROWS_A_TASK);
    job->cycles = 4 * (double)ig_tensor_count(&job->output);
}

const ig_family ig_frames_family = {.name = "frames",
                                    .job_bytes = sizeof(frames_job),
                                    .scratch_bytes = scratch_bytes,
                                    .bind = bind};
