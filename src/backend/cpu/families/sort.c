/* A task a row: a stable radix sort of unsigned keys. For the first few of many, elements gather in
 * a short list, which is sorted and cut whenever it fills; most never beat the last one kept. */
#include "backend/cpu/kernel.h"
#include "graph/irregular.h"

#include <string.h>

enum { MOST_INSERTED = 48, SLACK = 16 };

typedef struct {
    ig_job job;
    ig_tensor x;
} sort_job;

typedef struct {
    uint64_t key;
    int64_t index;
} entry;

/* Keys come from the bits, since kernels take denormals for zeroes. */
typedef struct {
    const char *data;
    int64_t bytes, stride;
    uint64_t sign, infinity, flip;
    bool is_bool;
} key_reader;

static key_reader reader_of(const ig_job *job, int64_t row, int64_t column)
{
    const ig_tensor *x = &((const sort_job *)job)->x;
    int64_t bytes = (int64_t)ingot_dtype_size(x->dtype);
    int fraction = ig_fraction_bits(x->dtype);
    uint64_t sign = UINT64_C(1) << (8 * bytes - 1);
    return (key_reader){.data = (const char *)x->data +
                                (row * x->strides[0] + column * x->strides[2]) * bytes,
                        .bytes = bytes,
                        .stride = x->strides[1] * bytes,
                        .sign = sign,
                        .infinity = fraction ? (sign - 1) >> fraction << fraction : 0,
                        .flip = (!fraction && ig_dtype_is_signed(x->dtype) ? sign : 0) ^
                                (job->kernel->step.node->irregular.descending ? UINT64_MAX : 0),
                        .is_bool = x->dtype == INGOT_BOOL};
}

#define READ_AS(T, at) (*(T *)memcpy(&(T){0}, at, sizeof(T)))

static inline uint64_t key_at(const key_reader *r, int64_t index)
{
    const char *at = r->data + index * r->stride;
    uint64_t bits = r->bytes == 4   ? READ_AS(uint32_t, at)
                    : r->bytes == 8 ? READ_AS(uint64_t, at)
                    : r->bytes == 2 ? READ_AS(uint16_t, at)
                    : r->is_bool    ? *at != 0
                                    : (uint8_t)*at;
    if (r->infinity) {
        uint64_t magnitude = bits & ~r->sign, negative = -(uint64_t)(bits != magnitude);
        bits = r->sign +
               (magnitude > r->infinity ? r->infinity + 1 : (magnitude ^ negative) - negative);
    }
    return bits ^ r->flip;
}

static void insertion_sort(entry *entries, int64_t count)
{
    for (int64_t i = 1; i < count; i++) {
        entry next = entries[i];
        int64_t at = i;
        for (; at > 0 && entries[at - 1].key > next.key; at--) entries[at] = entries[at - 1];
        entries[at] = next;
    }
}

static void sort_by_byte(entry *to, const entry *from, int64_t count, int shift)
{
    uint32_t starts[256] = {0};
    for (int64_t i = 0; i < count; i++) starts[from[i].key >> shift & 255]++;
    for (uint32_t digit = 0, start = 0; digit < 256; digit++) {
        uint32_t size = starts[digit];
        starts[digit] = start;
        start += size;
    }
    for (int64_t i = 0; i < count; i++) to[starts[from[i].key >> shift & 255]++] = from[i];
}

static void sort_entries(entry *entries, entry *spare, int64_t count)
{
    if (count <= MOST_INSERTED) {
        insertion_sort(entries, count);
        return;
    }
    uint64_t varying = 0;
    for (int64_t i = 1; i < count; i++) varying |= entries[i].key ^ entries[0].key;
    entry *lists[] = {entries, spare};
    int current = 0;
    for (int shift = 0; shift < 64; shift += 8) {
        if (!(varying >> shift & 255)) continue;
        sort_by_byte(lists[!current], lists[current], count, shift);
        current = !current;
    }
    if (current) memcpy(entries, spare, count * sizeof *entries);
}

static void select_first(key_reader reader, int64_t length, int64_t k, entry *list, int64_t room)
{
    int64_t count = 0;
    uint64_t last_kept = 0;
    for (int64_t i = 0; i < length; i++) {
        if (count == room) {
            sort_entries(list, list + room, count);
            count = k;
            last_kept = list[k - 1].key;
        }
        uint64_t key = key_at(&reader, i);
        if (i < room || key < last_kept) list[count++] = (entry){key, i};
    }
    sort_entries(list, list + room, count);
}

/* The least significant column first. */
static void sort_tuples(const ig_job *job, int64_t row, entry *list)
{
    const ig_tensor *x = &((const sort_job *)job)->x;
    int64_t length = x->dims[1];
    for (int64_t i = 0; i < length; i++) list[i].index = i;
    for (int64_t column = x->dims[2] - 1; column >= 0; column--) {
        key_reader reader = reader_of(job, row, column);
        for (int64_t i = 0; i < length; i++) list[i].key = key_at(&reader, list[i].index);
        sort_entries(list, list + length, length);
    }
}

static int64_t list_room(const ig_tensor *x, int64_t k)
{
    return x->dims[2] == 1 ? ig_min(x->dims[1], 2 * k + SLACK) : x->dims[1];
}

static void run(const ig_job *job, int64_t row, const ig_worker *worker)
{
    const ig_tensor *x = &((const sort_job *)job)->x, *order = &job->output;
    entry *list = worker->scratch;
    int64_t k = ig_min(order->dims[1], x->dims[1]);
    if (x->dims[2] == 1)
        select_first(reader_of(job, row, 0), x->dims[1], k, list, list_room(x, k));
    else
        sort_tuples(job, row, list);
    int32_t *indices = (int32_t *)order->data + row * order->strides[0];
    for (int64_t i = 0; i < k; i++) indices[i * order->strides[1]] = (int32_t)list[i].index;
}

static size_t scratch_bytes(const ig_kernel *kernel, const int64_t *dim_values)
{
    const ig_node *node = kernel->step.node;
    ig_tensor x = ig_tensor_dense(&node->inputs[0]->type, dim_values, NULL);
    return 2 * sizeof(entry) * list_room(&x, dim_values[node->outputs[0]->type.dims[1]]);
}

static void bind(ig_job *job, const ig_operands *operands)
{
    ((sort_job *)job)->x = operands->inputs[0];
    job->run = run;
    job->task_count = job->output.dims[0];
    job->cycles = 8 * (double)ig_tensor_count(operands->inputs);
}

const ig_family ig_sort_family = {
    .name = "sort", .job_bytes = sizeof(sort_job), .scratch_bytes = scratch_bytes, .bind = bind};
