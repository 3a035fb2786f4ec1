#include "backend/cuda/families/gather.h"

#include "backend/cuda/families/sums.h"
#include "backend/cuda/sources.h"
#include "base/sizes.h"

enum { UNITS_A_STEP = 4, MAX_SPLIT_RESULTS = 1 << 24 };

ig_gather ig_gather_of(const ig_step *step, const ig_tile_set *set, int padding, int unit)
{
    ig_gather gather = {set, ig_conv_sizes_of(step, padding), .unit = unit};
    gather.units = ig_ceil_div(gather.sizes.channels, unit);
    gather.steps = ig_ceil_div(gather.sizes.taps * gather.units, UNITS_A_STEP);
    return gather;
}

int ig_group_multiple(const ig_conv_sizes *sizes, int64_t group_size)
{
    return sizes->groups == 1 || group_size % 4 == 0 ? 4 : group_size % 2 == 0 ? 2 : 1;
}

static ig_tiled_problem problem_of(const ig_gather *gather, const int64_t *dim_values)
{
    const ig_conv_sizes *sizes = &gather->sizes;
    return (ig_tiled_problem){sizes->groups, ig_conv_pixels(sizes->step->node, dim_values),
                              sizes->packed_filters, gather->steps, false};
}

static int64_t result_count(const ig_tiled_problem *problem)
{
    return problem->batch * problem->rows * problem->columns;
}

void ig_propose_gather(ig_proposal *p, const ig_gather *gather, int most)
{
    ig_tiled_problem problem = problem_of(gather, p->dim_values);
    problem.may_split =
        ig_static_shape(p->step->graph->dims, &p->step->node->outputs[0]->type, NULL) &&
        result_count(&problem) <= MAX_SPLIT_RESULTS;
    ig_propose_tiles(p, gather->set, &problem, most);
}

static int checked_axes(const ig_step *step)
{
    const ig_window *window = &step->node->conv.window;
    for (int s = 0; s < window->rank; s++)
        if (window->taps[s] > 1 || window->before[s] != IG_ZERO || window->after[s] != IG_ZERO)
            return (int)ig_max(window->rank, 2);
    return 0;
}

void ig_write_gather(ig_emitter *e, const ig_gather *gather, const ig_tactic *tactic,
                     int shared_bytes)
{
    const ig_conv_sizes *sizes = &gather->sizes;
    ig_define(e, "GROUPED", sizes->groups > 1);
    ig_define(e, "UNIT", (int)gather->unit);
    ig_define(e, "WHOLE_UNITS", sizes->channels % gather->unit == 0);
    ig_define(e, "CHECKED_AXES", checked_axes(e->step));
    ig_write_tile(e, &gather->set->tiles[tactic->knobs[IG_TILE]], (int)sizes->padding,
                  ig_group_multiple(sizes, sizes->filters));
    ig_write_sums(e);
    ig_include(e, ig_cuda_source_gather);
    ig_add_entry(e, "conv", shared_bytes);
    ig_add_entry(e, "add_parts", 0);
}

size_t ig_gather_workspace_bytes(const ig_gather *gather, const ig_tactic *tactic,
                                 const int64_t *dim_values)
{
    ig_tiled_problem problem = problem_of(gather, dim_values);
    int parts = tactic->knobs[IG_PARTS];
    return parts > 1 ? (size_t)(parts * result_count(&problem)) * sizeof(float) : 0;
}

ingot_status ig_bind_gather(ig_binding *b, const ig_gather *gather, ingot_error *error)
{
    const ig_tile *tile = &gather->set->tiles[b->tactic->knobs[IG_TILE]];
    ig_tiled_problem problem = problem_of(gather, b->operands->dim_values);
    ig_gather_arguments *arguments = b->arguments;
    IG_TRY(ig_bind_conv(b, &gather->sizes, &arguments->conv, error));
    arguments->partials = b->operands->workspace;
    arguments->groups = (int)problem.batch;
    arguments->steps = (int)problem.steps;
    arguments->parts = (int)ig_max(b->tactic->knobs[IG_PARTS], 1);
    b->entry = b->pass;
    b->goes_on = b->pass == 0 && arguments->parts > 1;
    b->threads = (unsigned)tile->threads;
    b->blocks = b->pass == 0 ? ig_tile_count(tile, &problem) * arguments->parts
                             : ig_ceil_div(result_count(&problem) / IG_TILE_LANES, tile->threads);
    return INGOT_OK;
}
