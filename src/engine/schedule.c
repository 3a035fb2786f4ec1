#include "engine/schedule.h"

#include "engine/step.h"
#include "graph/attributes.h"

#include <string.h>

typedef struct {
    const ig_graph *graph;
    const ig_step *steps;
    ig_arena *arena;
    ig_schedule *schedule;
    size_t next_step;
    size_t *use_of; /* for each buffer: its place among a segment's uses, if that one is its */
} scheduler;

static bool note_use(scheduler *s, ig_segment *segment, int buffer, bool written)
{
    size_t *at = &s->use_of[buffer];
    int step = (int)segment->step_count;
    if (*at >= segment->use_count || segment->uses[*at].buffer != buffer) {
        ig_use *uses = ig_arena_grow(s->arena, segment->uses, segment->use_count, sizeof *uses);
        if (!uses) return false;
        *at = segment->use_count++;
        uses[*at] = (ig_use){.buffer = buffer, .first = step, .replaces = -1};
        segment->uses = uses;
    }
    segment->uses[*at].last = step;
    segment->uses[*at].written |= written;
    s->schedule->is_read[buffer] |= !written;
    return true;
}

static bool add_step(scheduler *s, ig_segment *segment)
{
    const ig_step *step = &s->steps[s->next_step++];
    for (int i = 0; i < ig_step_value_count(step); i++) {
        const ig_type *type = &ig_step_value(step, i)->type;
        segment->stage = ig_latest_stage(s->graph->dims, segment->stage, type->dims, type->rank);
        int buffer = ig_step_buffer(step, i);
        if (buffer < 0) continue;
        segment->stage =
            ig_latest_stage(s->graph->dims, segment->stage, &s->graph->buffers[buffer].bytes, 1);
        if (!note_use(s, segment, buffer, i >= step->node->input_count)) return false;
    }
    segment->step_count++;
    return true;
}

static bool lie_alike(const ig_graph *graph, const ig_value *a, const ig_value *b)
{
    const ig_buffer *first = &graph->buffers[a->place.buffer],
                    *second = &graph->buffers[b->place.buffer];
    return first->kind == IG_BUFFER_SCRATCH && second->kind == IG_BUFFER_SCRATCH &&
           first->bytes == second->bytes && a->type.dtype == b->type.dtype &&
           ig_same_shape(&a->type, &b->type) && a->place.offset == b->place.offset &&
           memcmp(a->place.strides, b->place.strides, a->type.rank * sizeof *a->place.strides) == 0;
}

static bool may_overwrite(const ig_step *step, int input)
{
    const ig_node *node = step->node;
    for (int i = 0; i < node->input_count; i++)
        if (i != input && ig_step_buffer(step, i) == ig_step_buffer(step, input)) return false;
    return !ig_reads(node->epilogue, IG_FETCH, input) &&
           lie_alike(step->graph, node->inputs[input], node->outputs[0]);
}

/* Above all, a residual's sum takes the place of its addend. */
static void find_replacements(const scheduler *s, ig_segment *segment)
{
    for (int at = 0; at < (int)segment->step_count; at++) {
        const ig_step *step = &s->steps[segment->first_step + at];
        const ig_node *node = step->node;
        if ((node->op != IG_OP_CONV && node->op != IG_OP_MAP) || node->output_count > 1) continue;
        ig_use *result = &segment->uses[s->use_of[node->outputs[0]->place.buffer]];
        for (int i = ig_operand_count(node); result->first == at && i < node->input_count; i++) {
            size_t use = s->use_of[node->inputs[i]->place.buffer];
            if (segment->uses[use].last == at && may_overwrite(step, i))
                result->replaces = (int)use;
        }
    }
}

/* Of the nodes from `*at` to the next control node, which is where it leaves `*at`. */
static bool add_segment(scheduler *s, const ig_region *region, int *at)
{
    ig_schedule *schedule = s->schedule;
    ig_segment *segments =
        ig_arena_grow(s->arena, schedule->segments, schedule->segment_count, sizeof *segments);
    if (!segments) return false;
    schedule->segments = segments;
    ig_segment *segment = &segments[schedule->segment_count++];
    *segment = (ig_segment){.first_step = s->next_step};
    for (; *at < region->node_count && !ig_is_control(region->nodes[*at]); ++*at) {
        ig_node *node = region->nodes[*at];
        if (segment->node_count++ == 0) segment->nodes = &region->nodes[*at];
        ig_dim stage = ig_node_stage(s->graph->dims, node);
        if (stage > segment->stage) segment->stage = stage;
        if (ig_is_kernel(node) && !add_step(s, segment)) return false;
    }
    find_replacements(s, segment);
    return true;
}

static void note_reads(scheduler *s, ig_value *const *values, int count)
{
    for (int i = 0; i < count; i++) s->schedule->is_read[values[i]->place.buffer] = true;
}

/* NULL when memory runs out. */
static const ig_passage *list_passages(scheduler *s, const ig_region *region)
{
    note_reads(s, region->results, region->result_count);
    const ig_passage *first = NULL, **link = &first;
    for (int at = 0;; at++) {
        ig_passage *passage = IG_ARENA_NEW(s->arena, ig_passage, 1);
        if (!passage || !add_segment(s, region, &at)) return NULL;
        passage->segment = s->schedule->segment_count - 1;
        *link = passage;
        link = &passage->next;
        if (at == region->node_count) return first;
        const ig_node *node = passage->control = region->nodes[at];
        note_reads(s, node->inputs, node->input_count);
        size_t sizes =
            node->op == IG_OP_SIZES ? ig_static_count(s->graph->dims, &node->inputs[0]->type) : 1;
        if (sizes > s->schedule->most_sizes) s->schedule->most_sizes = sizes;
        for (int k = 0; k < 2 && node->regions[k]; k++) {
            passage->regions[k] = list_passages(s, node->regions[k]);
            if (!passage->regions[k]) return NULL;
        }
    }
}

ingot_status ig_make_schedule(const ig_graph *graph, const ig_step *steps, ig_arena *arena,
                              ig_schedule *schedule, ingot_error *error)
{
    scheduler s = {graph,    steps, arena,
                   schedule, 0,     IG_ARENA_NEW(arena, size_t, graph->buffer_count)};
    *schedule = (ig_schedule){.is_read = IG_ARENA_NEW(arena, bool, graph->buffer_count)};
    if (s.use_of && schedule->is_read) schedule->start = list_passages(&s, &graph->body);
    return schedule->start ? INGOT_OK : IG_NO_MEMORY(error);
}

bool ig_is_held(const ig_graph *graph, int buffer)
{
    const ig_buffer *held = &graph->buffers[buffer];
    if (held->kind != IG_BUFFER_OUTPUT) return held->kind == IG_BUFFER_HELD;
    const ig_type *type = &graph->outputs[held->index].value->type;
    return ig_latest_stage(graph->dims, IG_ZERO, type->dims, type->rank) != IG_ZERO;
}
