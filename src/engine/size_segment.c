/* Planning a segment's sweeps and memory for the sizes at hand. */
#include "engine/runner.h"
#include "engine/step.h"
#include "graph/binding.h"

static ig_digest digest_of_sizes(ig_runner *runner, const ig_segment *segment)
{
    size_t count = 0;
    for (size_t i = 0; i < runner->symbol_count; i++) {
        ig_dim symbol = runner->symbols[i];
        if (ig_dim_stage(runner->variant->graph->dims, symbol) <= segment->stage)
            runner->symbol_values[count++] = runner->dim_values[symbol];
    }
    return ig_digest_of(runner->symbol_values, count * sizeof *runner->symbol_values);
}

bool ig_segment_is_sized(ig_runner *runner, size_t segment)
{
    const ig_segment_state *state = &runner->segments[segment];
    return state->sized &&
           ig_digest_equal(state->sizes,
                           digest_of_sizes(runner, &runner->variant->schedule.segments[segment]));
}

static size_t size_launches(ig_runner *runner, const ig_segment *segment)
{
    size_t workspace = 0;
    for (size_t i = 0; i < segment->step_count; i++) {
        ig_launch *launch = &runner->launches[segment->first_step + i];
        launch->skip = ig_step_is_empty(launch->step, runner->dim_values);
        if (launch->skip) continue;
        size_t bytes = ig_step_calls(runner->device, launch->step)
                           ->workspace_bytes(launch->kernel, runner->dim_values);
        if (bytes > workspace) workspace = bytes;
    }
    return workspace;
}

void ig_runner_keep_steps_apart(ig_runner *runner, bool apart)
{
    runner->steps_apart = apart;
    for (size_t i = 0; i < runner->variant->schedule.segment_count; i++) {
        bool current = ig_segment_is_sized(runner, i);
        runner->segments[i].sized = false;
        if (current) ig_size_segment(runner, i, NULL); /* a run would try again, and say why not */
    }
}

void ig_runner_keep_output(ig_runner *runner, size_t output, bool kept)
{
    if (runner->variant->schedule.start->control) return;
    runner->scratch_outputs[output] = kept;
    runner->segments[0].sized = false;
}

static void plan_sweeps(ig_runner *runner, const ig_segment *segment, ig_segment_state *state)
{
    const ig_variant *variant = runner->variant;
    ig_plan_sweeps(variant->steps + segment->first_step, (int)segment->step_count,
                   runner->dim_values, runner->steps_apart ? 0 : runner->device->sweep_bytes,
                   state->sweep_of);
    for (size_t i = 0; i < segment->use_count; i++) {
        const ig_use *use = &segment->uses[i];
        const ig_sweep *sweep = &state->sweep_of[use->first];
        runner->holds_a_slice[use->buffer] =
            sweep->slice && use->last <= sweep->last &&
            variant->graph->buffers[use->buffer].kind == IG_BUFFER_SCRATCH;
    }
}

/* A buffer with the whole batch in it must stay as it is throughout each sweep that uses it. */
static ig_block block_for(const ig_runner *runner, const ig_segment *segment,
                          const ig_sweep *sweep_of, const ig_use *use)
{
    const ig_buffer *buffer = &runner->variant->graph->buffers[use->buffer];
    const ig_sweep *sweep = &sweep_of[use->first];
    ig_block block = {runner->dim_values[buffer->bytes], use->first,
                      use->last + runner->launches[segment->first_step + use->last].leads_chain, 0};
    if (runner->holds_a_slice[use->buffer]) {
        block.bytes = block.bytes / sweep->images * sweep->slice;
        return block;
    }
    block.first = sweep->first;
    block.last = buffer->kind == IG_BUFFER_OUTPUT
                     ? (int)segment->step_count
                     : (int)ig_max(block.last, sweep_of[use->last].last);
    return block;
}

static bool replaces_in_place(const ig_runner *runner, const ig_segment *segment,
                              const ig_sweep *sweep_of, const ig_use *use)
{
    if (use->replaces < 0 || runner->steps_apart || !runner->device->target.updates_in_place)
        return false;
    return !sweep_of[use->first].slice ||
           (runner->holds_a_slice[use->buffer] &&
            runner->holds_a_slice[segment->uses[use->replaces].buffer]);
}

/* Those that hold a slice, or those that do not, among some of the uses. */
static void add_blocks(const ig_runner *runner, const ig_segment *segment, ig_segment_state *state,
                       size_t first, size_t end, bool of_slices, size_t *count)
{
    for (size_t i = first; i < end; i++) {
        const ig_use *use = &segment->uses[i];
        if (!ig_lies_in_scratch(runner, use->buffer) ||
            runner->holds_a_slice[use->buffer] != of_slices)
            continue;
        const ig_block block = block_for(runner, segment, state->sweep_of, use);
        if (replaces_in_place(runner, segment, state->sweep_of, use)) {
            state->block_of[i] = state->block_of[use->replaces];
            state->blocks[state->block_of[i]].last = block.last;
        } else {
            state->block_of[i] = *count;
            state->blocks[(*count)++] = block;
        }
    }
}

/* In the order of their first steps. */
static size_t list_blocks(const ig_runner *runner, const ig_segment *segment,
                          ig_segment_state *state)
{
    size_t count = 0;
    for (size_t first = 0, end = 0; first < segment->use_count; first = end) {
        const int last_step = state->sweep_of[segment->uses[first].first].last;
        while (end < segment->use_count && segment->uses[end].first <= last_step) end++;
        add_blocks(runner, segment, state, first, end, false, &count);
        add_blocks(runner, segment, state, first, end, true, &count);
    }
    return count;
}

ingot_status ig_size_segment(ig_runner *runner, size_t index, ingot_error *error)
{
    if (ig_segment_is_sized(runner, index)) return INGOT_OK;
    const ig_graph *graph = runner->variant->graph;
    const ig_segment *segment = &runner->variant->schedule.segments[index];
    ig_segment_state *state = &runner->segments[index];
    state->sized = state->bound = false;
    IG_TRY(
        ig_check_node_sizes(graph, segment->nodes, segment->node_count, runner->dim_values, error));
    plan_sweeps(runner, segment, state);
    int64_t total;
    IG_TRY(ig_plan_memory(state->blocks, list_blocks(runner, segment, state), &total, error));
    state->workspace_offset = total;
    if (__builtin_add_overflow(state->workspace_offset, size_launches(runner, segment),
                               &state->scratch_bytes))
        return IG_NO_MEMORY(error);
    state->sizes = digest_of_sizes(runner, segment);
    state->sized = true;
    return INGOT_OK;
}
