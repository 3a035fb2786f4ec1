#include "passes/outline.h"

#include "base/sizes.h"
#include "graph/attributes.h"
#include "graph/control.h"
#include "passes/pass_list.h"

#include <stdlib.h>

typedef struct {
    const ig_outline *outline; /* of the region that defines it */
    int part;                  /* the first whose segment can use it */
    bool from_data, requested;
    const ig_part *seen_by;
} facts;

typedef struct {
    const ig_graph *graph;
    ingot_dtype io_type;
    ig_arena *arena;
    facts *facts; /* by id */
    ig_value **twins;
    bool failed;
} cutter;

static void *checked(cutter *c, void *memory)
{
    c->failed |= !memory;
    return memory;
}

#define NEW(c, type, count) checked(c, IG_ARENA_NEW((c)->arena, type, count))
#define PUSH(c, array, count, item)                                                                \
    do {                                                                                           \
        void *grown_ = checked(c, ig_arena_grow((c)->arena, array, count, sizeof *(array)));       \
        if (grown_) ((array) = grown_)[(count)++] = item;                                          \
    } while (0)

/* Made by no segment: a run finds it in memory. */
static bool is_given(const ig_value *value)
{
    return !value->node || value->node->op == IG_OP_INPUT || ig_is_control(value->node);
}

static bool is_remade(const cutter *c, const ig_value *value)
{
    return !c->facts[value->id].from_data || ig_made_by(value, IG_OP_VIEW) ||
           ig_made_by(value, IG_OP_RESHAPE);
}

static int earliest_part(const cutter *c, const ig_outline *outline, ig_node *node)
{
    ig_dim stage = ig_node_stage(c->graph->dims, node);
    int part = outline->part_count - 1;
    while (part > 0 && ig_first_symbol(outline->parts[part - 1].control) > stage) part--;
    for (int i = 0; i < node->input_count; i++) {
        const facts *input = &c->facts[node->inputs[i]->id];
        if (input->outline == outline) part = (int)ig_max(part, input->part);
    }
    return part;
}

static ig_outline *outline_of(cutter *c, const ig_region *region)
{
    ig_outline *outline = NEW(c, ig_outline, 1);
    if (!outline) return NULL;
    outline->region = region;
    PUSH(c, outline->parts, outline->part_count, (ig_part){0});
    for (int i = 0; i < region->argument_count; i++)
        c->facts[region->arguments[i]->id] = (facts){outline, .from_data = true};
    for (int n = 0; n < region->node_count && !c->failed; n++) {
        ig_node *node = region->nodes[n];
        facts made = {outline, .from_data = node->op == IG_OP_INPUT || ig_is_control(node)};
        if (ig_is_control(node)) {
            ig_part *last = &outline->parts[outline->part_count - 1];
            last->control = node;
            for (int k = 0; k < 2 && node->regions[k]; k++)
                last->regions[k] = outline_of(c, node->regions[k]);
            made.part = outline->part_count;
            PUSH(c, outline->parts, outline->part_count, (ig_part){0});
        } else {
            made.part = earliest_part(c, outline, node);
        }
        for (int i = 0; i < node->input_count; i++)
            made.from_data |= c->facts[node->inputs[i]->id].from_data;
        for (int i = 0; i < node->output_count; i++) c->facts[node->outputs[i]->id] = made;
    }
    return outline;
}

static ig_part *home_of(const cutter *c, const ig_value *value)
{
    const facts *f = &c->facts[value->id];
    return &f->outline->parts[f->part];
}

/* Has the value's own segment leave it in memory, if one makes it. */
static ig_value **request(cutter *c, const ig_value *value, int output)
{
    facts *f = &c->facts[value->id];
    if (!is_given(value) && !f->requested) {
        ig_part *home = home_of(c, value);
        ig_export export = {value, value->type.dtype, output, &c->twins[value->id]};
        PUSH(c, home->exports, home->export_count, export);
    }
    f->requested = true;
    return &c->twins[value->id];
}

static ig_value **export_from(cutter *c, ig_part *part, const ig_value *value, ingot_dtype dtype,
                              int output)
{
    ig_export export = {value, dtype, output, NEW(c, ig_value *, 1)};
    PUSH(c, part->exports, part->export_count, export);
    return export.twin;
}

static ig_value **in_memory(cutter *c, ig_part *part, const ig_value *value)
{
    ingot_dtype dtype = value->type.dtype;
    bool converted = ig_made_by(value, IG_OP_INPUT) && ig_io_dtype(c->io_type, dtype) != dtype;
    return is_remade(c, value) || converted ? export_from(c, part, value, dtype, -1)
                                            : request(c, value, -1);
}

static ig_value **as_scalar(cutter *c, ig_part *part, const ig_value *value)
{
    ig_dim size;
    return ig_is_known_size(c->graph->dims, value, &size) ? NULL : in_memory(c, part, value);
}

/* A run copies these over the arguments one by one, so none may be another name for an argument. */
static ig_value **as_next_state(cutter *c, ig_part *part, const ig_value *value,
                                const ig_value *argument)
{
    if (value == argument || !is_given(value)) return in_memory(c, part, value);
    return export_from(c, part, value, value->type.dtype, -1);
}

static void request_operands(cutter *c, ig_part *part)
{
    const ig_node *node = part->control;
    int scalars = node->op == IG_OP_LOOP ? 2 : node->op == IG_OP_IF;
    part->operands = NEW(c, ig_value **, node->input_count);
    for (int i = 0; part->operands && i < node->input_count; i++)
        part->operands[i] = (i < scalars ? as_scalar : in_memory)(c, part, node->inputs[i]);
}

static void request_results(cutter *c, ig_part *last, const ig_region *region)
{
    last->operands = NEW(c, ig_value **, region->result_count);
    for (int i = 0; last->operands && i < region->result_count; i++) {
        const ig_value *result = region->results[i];
        if (i >= region->argument_count)
            last->operands[i] = in_memory(c, last, result);
        else if (i == 0)
            last->operands[i] = as_scalar(c, last, result);
        else
            last->operands[i] = as_next_state(c, last, result, region->arguments[i]);
    }
}

static void need(cutter *c, ig_part *part, const ig_value *value)
{
    if (c->facts[value->id].seen_by == part) return;
    if (is_given(value) || (!is_remade(c, value) && home_of(c, value) != part)) {
        c->facts[value->id].seen_by = part;
        request(c, value, -1);
        PUSH(c, part->imports, part->import_count, value);
        return;
    }
    for (int i = 0; i < value->node->output_count; i++)
        c->facts[value->node->outputs[i]->id].seen_by = part;
    PUSH(c, part->nodes, part->node_count, value->node);
}

static int in_running_order(const void *left, const void *right)
{
    uint32_t a = (*(const ig_node *const *)left)->outputs[0]->id;
    uint32_t b = (*(const ig_node *const *)right)->outputs[0]->id;
    return (a > b) - (a < b);
}

static void collect_nodes(cutter *c, ig_part *part)
{
    for (int i = 0; i < part->export_count; i++) need(c, part, part->exports[i].value);
    for (int n = 0; n < part->node_count; n++)
        for (int i = 0; i < part->nodes[n]->input_count; i++)
            need(c, part, part->nodes[n]->inputs[i]);
    if (part->node_count)
        qsort(part->nodes, part->node_count, sizeof *part->nodes, in_running_order);
}

/* Backwards, so that each segment knows all that is asked of it. */
static void fill(cutter *c, const ig_outline *outline)
{
    for (int i = outline->part_count - 1; i >= 0 && !c->failed; i--) {
        ig_part *part = &outline->parts[i];
        for (int k = 0; k < 2 && part->regions[k]; k++) fill(c, part->regions[k]);
        if (part->control)
            request_operands(c, part);
        else
            request_results(c, part, outline->region);
        collect_nodes(c, part);
    }
}

static ig_value **request_output(cutter *c, int index)
{
    const ig_value *value = c->graph->outputs[index].value;
    ingot_dtype dtype = ig_io_dtype(c->io_type, value->type.dtype);
    if (is_given(value) || is_remade(c, value) || c->facts[value->id].requested ||
        dtype != value->type.dtype)
        return export_from(c, home_of(c, value), value, dtype, index);
    return request(c, value, index);
}

bool ig_cut_graph(const ig_graph *graph, ingot_dtype io_type, ig_arena *arena, ig_cut *cut)
{
    cutter c = {.graph = graph, .io_type = io_type, .arena = arena};
    c.facts = NEW(&c, facts, graph->value_count);
    cut->twins = c.twins = NEW(&c, ig_value *, graph->value_count);
    cut->outputs = NEW(&c, ig_value **, graph->output_count);
    cut->body = c.failed ? NULL : outline_of(&c, &graph->body);
    if (!cut->body || c.failed) return false;
    for (int i = 0; i < graph->output_count; i++) cut->outputs[i] = request_output(&c, i);
    fill(&c, cut->body);
    return !c.failed;
}
