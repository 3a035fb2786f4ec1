/* Masked max, top-k and NMS. Ranked candidates wait in a heap, so only those needed are ordered. */
#include "backend/cpu/kernel.h"
#include "graph/vision.h"

#include <math.h>

enum { MAX_TENSORS = 9, ROWS_A_TASK = 1024 };

typedef struct {
    ig_job job;
    ig_tensor tensors[MAX_TENSORS]; /* the inputs, then the results */
} choose_job;

static void bind_tensors(ig_job *job, const ig_operands *operands)
{
    const ig_node *node = job->kernel->step.node;
    ig_tensor *tensors = ((choose_job *)job)->tensors;
    memcpy(tensors, operands->inputs, node->input_count * sizeof *tensors);
    memcpy(tensors + node->input_count, operands->outputs, node->output_count * sizeof *tensors);
    job->cycles = (double)ig_tensor_count(tensors);
}

static int64_t row_offset(const ig_tensor *tensor, int64_t a, int64_t b)
{
    return a * tensor->strides[0] + b * tensor->strides[1];
}

/* Reads `size` floats from an offset and strides of a tensor into dense rows. */
static void load_floats(const ig_job *job, float *to, const ig_tensor *x, int64_t offset, int axis,
                        ig_extent size)
{
    if (!size.rows || !size.cols) return;
    ig_tile from = {(char *)x->data + offset * (int64_t)ingot_dtype_size(x->dtype), x->strides[1],
                    x->strides[axis]};
    ig_move(ig_loader(job->kernel->cpu->isa, x->dtype), (ig_tile){to, size.cols, 1}, from, size);
}

static int64_t last_size(const ig_kernel *kernel, const int64_t *dim_values, int input)
{
    const ig_type *type = &kernel->step.node->inputs[input]->type;
    return dim_values[type->dims[type->rank - 1]];
}

static void run_masked_max(const ig_job *job, int64_t task, const ig_worker *worker)
{
    const ig_tensor *x = ((const choose_job *)job)->tensors, *mask = x + 1, *values = x + 2,
                    *indices = x + 3;
    int64_t tasks = ig_ceil_div(x->dims[1], ROWS_A_TASK), a = task / tasks,
            first = task % tasks * ROWS_A_TASK;
    float *row = worker->scratch, best[ROWS_A_TASK];
    int64_t rows = ig_min(ROWS_A_TASK, x->dims[1] - first);
    for (int64_t b = first; b < first + rows; b++) {
        int64_t count = ((const uint8_t *)mask->data)[row_offset(mask, a, b)] ? x->dims[2] : 0,
                index = 0;
        load_floats(job, row, x, row_offset(x, a, b), 2, (ig_extent){1, count});
        float largest = count ? row[0] : -INFINITY;
        for (int64_t c = 1; c < count; c++)
            if (!(row[c] <= largest) && !isnan(row[c])) largest = row[index = c];
        best[b - first] = largest;
        ((int32_t *)indices->data)[row_offset(indices, a, b)] = (int32_t)index;
    }
    ig_tile to = {(char *)values->data +
                      row_offset(values, a, first) * (int64_t)ingot_dtype_size(values->dtype),
                  0, values->strides[1]};
    ig_move(ig_storer(job->kernel->cpu->isa, values->dtype), to, (ig_tile){best, 0, 1},
            (ig_extent){1, rows});
}

static size_t masked_max_scratch(const ig_kernel *kernel, const int64_t *dim_values)
{
    return last_size(kernel, dim_values, 0) * sizeof(float);
}

static void bind_masked_max(ig_job *job, const ig_operands *operands)
{
    bind_tensors(job, operands);
    job->run = run_masked_max;
    job->task_count = job->output.dims[0] * ig_ceil_div(job->output.dims[1], ROWS_A_TASK);
}

typedef struct {
    uint64_t *keys;
    int64_t count;
} heap;

static void sift_down(heap *h, int64_t at)
{
    uint64_t key = h->keys[at];
    for (int64_t child = 2 * at + 1; child < h->count; at = child, child = 2 * at + 1) {
        child += child + 1 < h->count && h->keys[child + 1] > h->keys[child];
        if (h->keys[child] < key) break;
        h->keys[at] = h->keys[child];
    }
    h->keys[at] = key;
}

static void order_heap(heap *h)
{
    for (int64_t at = h->count / 2 - 1; at >= 0; at--) sift_down(h, at);
}

static uint32_t take_best(heap *h)
{
    uint32_t index = ig_key_index(h->keys[0]);
    h->keys[0] = h->keys[--h->count];
    sift_down(h, 0);
    return index;
}

static void run_top_k(const ig_job *job, int64_t task, const ig_worker *worker)
{
    const ig_tensor *x = ((const choose_job *)job)->tensors, *values = x + 1, *indices = x + 2;
    int64_t a = task / x->dims[1], b = task % x->dims[1];
    heap h = {worker->scratch, x->dims[2]};
    float *row = (float *)(h.keys + h.count);
    load_floats(job, row, x, row_offset(x, a, b), 2, (ig_extent){1, h.count});
    for (int64_t c = 0; c < h.count; c++) h.keys[c] = ig_rank_key(row[c], (uint32_t)c);
    order_heap(&h);
    for (int64_t k = 0; k < values->dims[2]; k++) {
        uint32_t index = take_best(&h);
        ig_set_real(values->data, values->dtype, row_offset(values, a, b) + k * values->strides[2],
                    row[index]);
        ((int32_t *)indices->data)[row_offset(indices, a, b) + k * indices->strides[2]] =
            (int32_t)index;
    }
}

static size_t top_k_scratch(const ig_kernel *kernel, const int64_t *dim_values)
{
    return last_size(kernel, dim_values, 0) * (sizeof(uint64_t) + sizeof(float));
}

static void bind_top_k(ig_job *job, const ig_operands *operands)
{
    bind_tensors(job, operands);
    job->run = run_top_k;
    job->task_count = job->output.dims[0] * job->output.dims[1];
    job->cycles *= 16;
}

typedef struct {
    float at[4], area;
    int32_t class;
} box;

static box box_at(const ig_job *job, int64_t image, int64_t index)
{
    const ig_tensor *boxes = ((const choose_job *)job)->tensors, *classes = boxes + 2;
    int64_t row = index / boxes->dims[2], label = index % boxes->dims[2];
    box b = {.class = ((const int32_t *)classes
                           ->data)[row_offset(classes, image, row) + label * classes->strides[2]]};
    load_floats(job, b.at, boxes, row_offset(boxes, image, row) + label * boxes->strides[2], 3,
                (ig_extent){1, 4});
    bool centred = job->kernel->step.node->overlap.format == INGOT_BOX_CENTRE;
    for (int axis = 0; axis < 2 && centred; axis++) {
        float half = b.at[2 + axis] / 2;
        b.at[2 + axis] = b.at[axis] + half;
        b.at[axis] -= half;
    }
    b.area = (b.at[2] - b.at[0]) * (b.at[3] - b.at[1]);
    return b;
}

static float overlap(const box *a, const box *b, int axis)
{
    float end = a->at[2 + axis] < b->at[2 + axis] ? a->at[2 + axis] : b->at[2 + axis];
    float length = end - (a->at[axis] > b->at[axis] ? a->at[axis] : b->at[axis]);
    return length > 0 ? length : 0;
}

static bool is_suppressed(const box *b, const box *kept, int64_t count, float max_iou,
                          float distance_power)
{
    if (max_iou >= IG_NO_SUPPRESSION) return false;
    for (const box *other = kept; other < kept + count; other++) {
        if (other->class != b->class) continue;
        float shared = overlap(other, b, 0) * overlap(other, b, 1);
        if (shared == 0 && max_iou >= 0) continue;
        float iou = shared / (other->area + b->area - shared);
        if (iou > max_iou && distance_power != 0)
            iou -= powf(ig_box_distance(other->at, b->at), distance_power);
        if (iou > max_iou) return true;
    }
    return false;
}

/* Adds those of a run of boxes that pass. `row` has room for their scores. */
static void add_candidates(const ig_job *job, int64_t image, int64_t first, int64_t rows,
                           float *row, heap *h)
{
    const ig_tensor *in = ((const choose_job *)job)->tensors, *scores = in + 1;
    float min_score = (float)ig_get_real(in[3].data, in[3].dtype, 0);
    int64_t labels = scores->dims[2], start = row_offset(scores, image, first);
    if (labels == 1)
        load_floats(job, row, scores, start, 1, (ig_extent){1, rows});
    else
        load_floats(job, row, scores, start, 2, (ig_extent){rows, labels});
    for (int64_t i = 0; i < rows * labels; i++)
        if (row[i] > min_score)
            h->keys[h->count++] = ig_rank_key(row[i], (uint32_t)(first * labels + i));
}

static void gather_candidates(const ig_job *job, int64_t image, float *row, heap *h)
{
    const ig_tensor *mask = ((const choose_job *)job)->tensors + 5;
    for (int64_t first = 0, end = 0; first < mask->dims[1]; first = ++end) {
        while (end < mask->dims[1] && ((const uint8_t *)mask->data)[row_offset(mask, image, end)])
            end++;
        if (end > first) add_candidates(job, image, first, end - first, row, h);
    }
}

static void run_nms(const ig_job *job, int64_t image, const ig_worker *worker)
{
    const ig_tensor *in = ((const choose_job *)job)->tensors, *scores = in + 1, *out = in + 6;
    float max_iou = (float)ig_get_real(in[4].data, in[4].dtype, 0);
    int64_t total = scores->dims[1] * scores->dims[2], limit = out->dims[1], count = 0;
    heap h = {worker->scratch, 0};
    float *row = (float *)(h.keys + total);
    box *kept = (box *)(row + total);
    gather_candidates(job, image, row, &h);
    order_heap(&h);
    bool cut = false;
    while (h.count > 0 && !cut) {
        uint32_t index = take_best(&h);
        box next = box_at(job, image, index);
        if (is_suppressed(&next, kept, count, max_iou,
                          job->kernel->step.node->overlap.distance_power))
            continue;
        cut = count == limit;
        if (cut) break;
        ((int32_t *)out->data)[row_offset(out, image, count)] = (int32_t)index;
        kept[count++] = next;
    }
    for (int64_t i = count; i < limit; i++) ((int32_t *)out->data)[row_offset(out, image, i)] = -1;
    ((int32_t *)out[1].data)[image * out[1].strides[0]] = (int32_t)count;
    ((uint8_t *)out[2].data)[image * out[2].strides[0]] = cut;
}

static size_t nms_scratch(const ig_kernel *kernel, const int64_t *dim_values)
{
    const ig_dim *scores = kernel->step.node->inputs[1]->type.dims;
    int64_t total = dim_values[scores[1]] * dim_values[scores[2]],
            limit = dim_values[kernel->step.node->outputs[0]->type.dims[1]];
    return total * (sizeof(uint64_t) + sizeof(float)) + ig_min(total, limit) * sizeof(box);
}

static void bind_nms(ig_job *job, const ig_operands *operands)
{
    bind_tensors(job, operands);
    job->run = run_nms;
    job->task_count = job->output.dims[0];
}

const ig_family ig_masked_max_family = {.name = "masked max",
                                        .job_bytes = sizeof(choose_job),
                                        .scratch_bytes = masked_max_scratch,
                                        .bind = bind_masked_max};
const ig_family ig_top_k_family = {.name = "top k",
                                   .job_bytes = sizeof(choose_job),
                                   .scratch_bytes = top_k_scratch,
                                   .bind = bind_top_k};
const ig_family ig_nms_family = {
    .name = "nms", .job_bytes = sizeof(choose_job), .scratch_bytes = nms_scratch, .bind = bind_nms};
