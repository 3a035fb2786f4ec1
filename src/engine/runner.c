/* Making and releasing a runner. */
#include "engine/runner.h"

#include "engine/step.h"

bool ig_lies_in_scratch(const ig_runner *runner, int buffer)
{
    const ig_buffer *b = &runner->variant->graph->buffers[buffer];
    return b->kind == IG_BUFFER_OUTPUT ? runner->scratch_outputs[b->index]
                                       : b->kind == IG_BUFFER_SCRATCH;
}

static bool init_segment(const ig_segment *segment, ig_arena *arena, ig_segment_state *state)
{
    state->blocks = IG_ARENA_NEW(arena, ig_block, segment->use_count);
    state->addresses = IG_ARENA_NEW(arena, void *, segment->use_count + 1);
    state->bound_addresses = IG_ARENA_NEW(arena, void *, segment->use_count + 1);
    state->block_of = IG_ARENA_NEW(arena, size_t, segment->use_count);
    state->sweep_of = IG_ARENA_NEW(arena, ig_sweep, segment->step_count);
    return state->blocks && state->block_of && state->sweep_of && state->addresses &&
           state->bound_addresses;
}

static bool shares_other_buffers(const ig_step *first, const ig_step *second)
{
    for (int i = 1; i < second->node->input_count; i++)
        for (int k = 0; k < ig_step_value_count(first); k++)
            if (ig_step_buffer(second, i) >= 0 &&
                ig_step_buffer(second, i) == ig_step_buffer(first, k))
                return true;
    return false;
}

static void find_chains(ig_runner *runner, const ig_segment *segment)
{
    for (size_t i = 0; i < segment->use_count; i++) {
        const ig_use *use = &segment->uses[i];
        if (use->last != use->first + 1 ||
            runner->variant->graph->buffers[use->buffer].kind != IG_BUFFER_SCRATCH)
            continue;
        ig_launch *first = &runner->launches[segment->first_step + use->first], *second = first + 1;
        const ig_kernel_calls *calls = ig_step_calls(runner->device, first->step);
        if (calls->may_chain && calls == ig_step_calls(runner->device, second->step) &&
            calls->may_chain(first->kernel, second->kernel) &&
            second->step->node->inputs[0] == first->step->node->outputs[0] &&
            ig_step_buffer(second->step, 0) == use->buffer &&
            !shares_other_buffers(first->step, second->step))
            first->leads_chain = true;
    }
}

static ingot_status make_launches(ig_runner *runner, ig_arena *arena, ingot_error *error)
{
    const ig_variant *variant = runner->variant;
    runner->launches = IG_ARENA_NEW(arena, ig_launch, variant->step_count);
    if (!runner->launches) return IG_NO_MEMORY(error);
    int64_t most_values = 0;
    for (size_t i = 0; i < variant->step_count; i++) {
        IG_TRY(ig_launch_init(runner->device, &variant->steps[i], variant->loaded[i].kernel, arena,
                              &runner->launches[i], error));
        most_values = ig_max(most_values, ig_step_value_count(&variant->steps[i]));
    }
    for (size_t i = 0; i < variant->schedule.segment_count; i++)
        find_chains(runner, &variant->schedule.segments[i]);
    runner->tensors = IG_ARENA_NEW(arena, ig_tensor, most_values);
    return runner->tensors ? INGOT_OK : IG_NO_MEMORY(error);
}

ingot_status ig_runner_init(ig_runner *runner, const ig_variant *variant, ig_device *device,
                            ig_arena *arena, ingot_error *error)
{
    const ig_graph *graph = variant->graph;
    const ig_schedule *schedule = &variant->schedule;
    size_t buffers = graph->buffer_count, symbols = ig_dims_symbol_count(graph->dims);
    *runner = (ig_runner){
        .variant = variant,
        .device = device,
        .dim_values = IG_ARENA_NEW(arena, int64_t, ig_dims_count(graph->dims)),
        .symbols = IG_ARENA_NEW(arena, ig_dim, symbols),
        .symbol_values = IG_ARENA_NEW(arena, int64_t, symbols),
        .addresses = ig_arena_copy(arena, variant->constants, buffers, sizeof(void *)),
        .held = IG_ARENA_NEW(arena, ig_area, buffers),
        .moved = IG_ARENA_NEW(arena, bool, buffers),
        .holds_a_slice = IG_ARENA_NEW(arena, bool, buffers),
        .noted_shapes = IG_ARENA_NEW(arena, ingot_shape, schedule->start->control ? buffers : 0),
        .segments = IG_ARENA_NEW(arena, ig_segment_state, schedule->segment_count),
        .scratch_outputs = IG_ARENA_NEW(arena, bool, graph->output_count),
    };
    if (!runner->dim_values || !runner->symbols || !runner->symbol_values || !runner->addresses ||
        !runner->held || !runner->moved || !runner->holds_a_slice || !runner->noted_shapes ||
        !runner->segments || !runner->scratch_outputs)
        return IG_NO_MEMORY(error);
    for (ig_dim dim = 0; dim < ig_dims_count(graph->dims); dim++)
        if (ig_dim_symbol_index(graph->dims, dim) >= 0)
            runner->symbols[runner->symbol_count++] = dim;
    for (size_t i = 0; i < schedule->segment_count; i++)
        if (!init_segment(&schedule->segments[i], arena, &runner->segments[i]))
            return IG_NO_MEMORY(error);
    return make_launches(runner, arena, error);
}

void ig_runner_release(ig_runner *runner)
{
    for (size_t i = 0; runner->segments && i < runner->variant->schedule.segment_count; i++)
        ig_replay_cache_clear(&runner->segments[i].replays, runner->device);
    for (int i = 0; runner->held && i < runner->variant->graph->buffer_count; i++)
        ig_area_free(runner->device, &runner->held[i]);
}
