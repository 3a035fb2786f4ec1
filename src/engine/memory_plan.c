/* Largest first, each into the tightest gap among the placed blocks that it is alive with. */
#include "engine/memory_plan.h"

#include "engine/range.h"

#include <stdlib.h>

/* A block alive with more placed ones than this goes on top of all, which bounds the work. */
enum { MAX_NEIGHBOURS = 1024 };
static const int64_t max_total = INT64_C(1) << 60;

typedef struct {
    const ig_block *blocks;
    /* A binary tree over the blocks, with its root at 1 and block i at `leaves + i`. A node holds
     * the latest `last` of the placed blocks under it, or -1. */
    int *latest;
    size_t leaves, count;
    const ig_block **neighbours;
    size_t neighbour_count;
} planner;

static int by_falling_size(const void *left, const void *right)
{
    const ig_block *a = *(ig_block *const *)left, *b = *(ig_block *const *)right;
    if (a->bytes != b->bytes) return a->bytes < b->bytes ? 1 : -1;
    return (a > b) - (a < b);
}

static int by_offset(const void *left, const void *right)
{
    const ig_block *a = *(ig_block *const *)left, *b = *(ig_block *const *)right;
    return (a->offset > b->offset) - (a->offset < b->offset);
}

/* `node` covers `width` blocks from `start`. False when there are too many. */
static bool find_neighbours(planner *p, const ig_block *block, size_t node, size_t start,
                            size_t width)
{
    if (p->latest[node] < block->first || p->blocks[start].first > block->last) return true;
    if (width > 1)
        return find_neighbours(p, block, 2 * node, start, width / 2) &&
               find_neighbours(p, block, 2 * node + 1, start + width / 2, width / 2);
    if (p->neighbour_count == MAX_NEIGHBOURS) return false;
    p->neighbours[p->neighbour_count++] = &p->blocks[start];
    return true;
}

static int64_t end_of(const ig_block *block)
{
    return block->offset + ig_round_up(block->bytes, IG_DEVICE_ALIGNMENT);
}

static int64_t find_gap(planner *p, const ig_block *block, int64_t total)
{
    p->neighbour_count = 0;
    if (!find_neighbours(p, block, 1, 0, p->leaves)) return total;
    qsort(p->neighbours, p->neighbour_count, sizeof *p->neighbours, by_offset);
    int64_t free_from = 0, best = -1, best_room = INT64_MAX;
    for (size_t i = 0; i < p->neighbour_count; i++) {
        int64_t room = p->neighbours[i]->offset - free_from;
        if (room >= block->bytes && room < best_room) {
            best = free_from;
            best_room = room;
        }
        free_from = ig_max(free_from, end_of(p->neighbours[i]));
    }
    return best >= 0 ? best : free_from;
}

static ingot_status place_all(planner *p, ig_block **order, int64_t *total, ingot_error *error)
{
    for (size_t node = 0; node < 2 * p->leaves; node++) p->latest[node] = -1;
    qsort(order, p->count, sizeof *order, by_falling_size);
    for (size_t i = 0; i < p->count; i++) {
        ig_block *block = order[i];
        if (block->bytes < 0 || block->bytes > max_total - *total)
            return IG_FAIL(error, INGOT_OUT_OF_MEMORY,
                           "at these shapes the model's tensors are too large to address");
        block->offset = 0;
        if (block->bytes == 0) continue;
        block->offset = find_gap(p, block, *total);
        *total = ig_max(*total, end_of(block));
        for (size_t node = p->leaves + (block - p->blocks); node > 0; node /= 2)
            p->latest[node] = (int)ig_max(p->latest[node], block->last);
    }
    return INGOT_OK;
}

ingot_status ig_plan_memory(ig_block *blocks, size_t count, int64_t *total, ingot_error *error)
{
    *total = 0;
    if (count == 0) return INGOT_OK;
    const ig_block *neighbours[MAX_NEIGHBOURS];
    planner p = {.blocks = blocks, .leaves = 1, .count = count, .neighbours = neighbours};
    while (p.leaves < count) p.leaves *= 2;
    p.latest = calloc(2 * p.leaves, sizeof *p.latest);
    ig_block **order = calloc(count, sizeof *order);
    for (size_t i = 0; order && i < count; i++) order[i] = &blocks[i];
    ingot_status status =
        p.latest && order ? place_all(&p, order, total, error) : IG_NO_MEMORY(error);
    free(order);
    free(p.latest);
    return status;
}
