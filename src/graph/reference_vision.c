#include "graph/reference.h"
#include "graph/vision.h"

#include <math.h>
#include <stdlib.h>

typedef struct {
    double value;
    int64_t index;
} entry;

static int best_first(const void *first, const void *second)
{
    const entry *a = first, *b = second;
    if (isnan(a->value) != isnan(b->value)) return isnan(a->value) ? 1 : -1;
    if (a->value > b->value || a->value < b->value) return a->value > b->value ? -1 : 1;
    return a->index < b->index ? -1 : a->index > b->index;
}

static int64_t offset_of(const ig_tensor *tensor, int64_t a, int64_t b, int64_t c)
{
    const int64_t at[] = {a, b, c};
    int64_t offset = 0;
    for (int axis = 0; axis < tensor->rank && axis < 3; axis++)
        offset += at[axis] * tensor->strides[axis];
    return offset;
}

static double get(const ig_tensor *tensor, int64_t a, int64_t b, int64_t c)
{
    return ig_get_real(tensor->data, tensor->dtype, offset_of(tensor, a, b, c));
}

static void set(const ig_tensor *tensor, int64_t a, int64_t b, int64_t c, double value)
{
    ig_set_real(tensor->data, tensor->dtype, offset_of(tensor, a, b, c), value);
}

ingot_status ig_evaluate_largest(const ig_job *job)
{
    const ig_tensor *x = job->inputs, *values = job->outputs;
    bool masked = job->node->op == IG_OP_MASKED_MAX;
    entry *row = IG_ARENA_NEW(job->scratch, entry, x->dims[2] + 1);
    if (!row) return IG_NO_MEMORY(job->error);
    for (int64_t a = 0; a < x->dims[0]; a++)
        for (int64_t b = 0; b < x->dims[1]; b++) {
            int64_t count = masked && !get(&job->inputs[1], a, b, 0) ? 0 : x->dims[2];
            row[0] = (entry){-INFINITY, 0};
            for (int64_t c = 0; c < count; c++) row[c] = (entry){get(x, a, b, c), c};
            qsort(row, (size_t)count, sizeof *row, best_first);
            for (int64_t k = 0; k < (masked ? 1 : values->dims[2]); k++) {
                set(values, a, b, k, row[k].value);
                set(&job->outputs[1], a, b, k, (double)row[k].index);
            }
        }
    return INGOT_OK;
}

/* Of the scores, the classes, or one coordinate of the boxes. */
static double of_candidate(const ig_tensor *x, int64_t image, int64_t candidate, int coordinate)
{
    int64_t offset = offset_of(x, image, candidate / x->dims[2], candidate % x->dims[2]);
    return ig_get_real(x->data, x->dtype, offset + (coordinate ? coordinate * x->strides[3] : 0));
}

static void corners_of(const ig_job *job, int64_t image, int64_t box, float *corners)
{
    for (int axis = 0; axis < 2; axis++) {
        float first = (float)of_candidate(job->inputs, image, box, axis),
              second = (float)of_candidate(job->inputs, image, box, 2 + axis);
        bool centred = job->node->overlap.format == INGOT_BOX_CENTRE;
        corners[axis] = centred ? first - second / 2 : first;
        corners[2 + axis] = centred ? first + second / 2 : second;
    }
}

static bool suppresses(const ig_job *job, int64_t image, int64_t kept, int64_t box)
{
    const ig_tensor *classes = &job->inputs[2];
    if (of_candidate(classes, image, kept, 0) != of_candidate(classes, image, box, 0)) return false;
    float a[4], b[4], power = job->node->overlap.distance_power;
    corners_of(job, image, kept, a);
    corners_of(job, image, box, b);
    float shared = fmaxf(0, fminf(a[2], b[2]) - fmaxf(a[0], b[0])) *
                   fmaxf(0, fminf(a[3], b[3]) - fmaxf(a[1], b[1]));
    float first = (a[2] - a[0]) * (a[3] - a[1]), second = (b[2] - b[0]) * (b[3] - b[1]);
    float penalty = power != 0 ? powf(ig_box_distance(a, b), power) : 0;
    return shared / (first + second - shared) - penalty > get(&job->inputs[4], 0, 0, 0);
}

ingot_status ig_evaluate_nms(const ig_job *job)
{
    const ig_tensor *scores = &job->inputs[1];
    int64_t limit = job->outputs[0].dims[1], total = scores->dims[1] * scores->dims[2];
    entry *boxes = IG_ARENA_NEW(job->scratch, entry, total);
    if (!boxes) return IG_NO_MEMORY(job->error);
    for (int64_t image = 0; image < scores->dims[0]; image++) {
        int64_t count = 0, kept = 0;
        for (int64_t box = 0; box < total; box++) {
            double score = of_candidate(scores, image, box, 0);
            bool takes_part = get(&job->inputs[5], image, box / scores->dims[2], 0);
            if (takes_part && score > get(&job->inputs[3], 0, 0, 0))
                boxes[count++] = (entry){score, box};
        }
        qsort(boxes, (size_t)count, sizeof *boxes, best_first);
        for (int64_t i = 0; i < count && kept <= limit; i++) {
            int64_t other = 0;
            while (other < kept && !suppresses(job, image, boxes[other].index, boxes[i].index))
                other++;
            if (other == kept) boxes[kept++] = boxes[i];
        }
        for (int64_t i = 0; i < limit; i++)
            set(&job->outputs[0], image, i, 0, i < kept ? (double)boxes[i].index : -1);
        set(&job->outputs[1], image, 0, 0, (double)(kept > limit ? limit : kept));
        set(&job->outputs[2], image, 0, 0, kept > limit);
    }
    return INGOT_OK;
}

/* Colour 0, 1 or 2 is red, green or blue. */
static double pixel_colour(const ingot_frame_row *frame, int64_t x, int64_t y, int colour)
{
    const uint8_t *row = (const uint8_t *)(uintptr_t)frame->pixels + y * frame->stride;
    if (frame->format == INGOT_PIXELS_RGB) return row[3 * x + colour];
    if (frame->format == INGOT_PIXELS_BGR) return row[3 * x + 2 - colour];
    if (frame->format == INGOT_PIXELS_GREY) return row[x];
    const uint8_t *chroma =
        (const uint8_t *)(uintptr_t)frame->chroma + y / 2 * frame->chroma_stride + x / 2 * 2;
    ig_colour_matrix m = ig_colour_matrix_of((ingot_pixel_format)frame->format);
    double u = chroma[0] - 128, v = chroma[1] - 128;
    const double tints[] = {m.red_v * v, m.green_u * u + m.green_v * v, m.blue_u * u};
    return fmin(255, fmax(0, m.luma * (row[x] - m.black) + tints[colour]));
}

static double frame_colour(const ingot_frame_row *frame, int64_t x, int64_t y, int colour,
                           const ingot_frame_target *target)
{
    const int64_t at[] = {x - frame->left, y - frame->top}, sizes[] = {frame->width, frame->height};
    const int64_t scaled[] = {frame->scaled_width, frame->scaled_height};
    double position[2], sum = 0;
    for (int axis = 0; axis < 2; axis++) {
        if (!ig_frame_is_present(frame) || at[axis] < 0 || at[axis] >= scaled[axis])
            return target->fill;
        float source = ig_sample_position(target->sampling, at[axis], sizes[axis], scaled[axis]);
        position[axis] = fmin(fmax(source, 0), (double)(sizes[axis] - 1));
    }
    for (int64_t row = (int64_t)position[1]; row <= (int64_t)ceil(position[1]); row++)
        for (int64_t column = (int64_t)position[0]; column <= (int64_t)ceil(position[0]); column++)
            sum += (1 - fabs(position[0] - (double)column)) *
                   (1 - fabs(position[1] - (double)row)) * pixel_colour(frame, column, row, colour);
    return sum;
}

ingot_status ig_evaluate_frames(const ig_job *job)
{
    const ingot_frame_target *target = &job->node->frames;
    const ig_tensor *table = job->inputs, *result = job->outputs;
    ig_cursor at = {0};
    for (int64_t i = 0, count = ig_tensor_count(result); i < count; i++, ig_advance(&at, result)) {
        int64_t fields[INGOT_FRAME_FIELDS];
        for (int f = 0; f < INGOT_FRAME_FIELDS; f++)
            fields[f] =
                ig_get_integer(table->data, INGOT_INT64, offset_of(table, at.coords[0], f, 0));
        ingot_frame_row frame;
        memcpy(&frame, fields, sizeof frame);
        double rgb[3];
        for (int colour = 0; colour < 3; colour++)
            rgb[colour] = frame_colour(&frame, at.coords[3], at.coords[2], colour, target);
        int64_t channel = at.coords[1];
        double byte = target->channels == INGOT_PIXELS_GREY
                          ? 0.299 * rgb[0] + 0.587 * rgb[1] + 0.114 * rgb[2]
                          : rgb[target->channels == INGOT_PIXELS_BGR ? 2 - channel : channel];
        double value = byte * target->scale[channel] + target->shift[channel];
        ig_set_real(result->data, result->dtype, at.offset,
                    result->dtype == INGOT_UINT8 ? floor(value + 0.5) : value);
    }
    return INGOT_OK;
}
