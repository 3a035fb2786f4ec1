/* Fuses maps into the programs that read them, and into the epilogues of the products and
 * reductions that they read. Nothing is computed twice, but for short programs with no inputs. */
#include "passes/pass_list.h"
#include "passes/splice.h"

enum { MAX_INSTRS = 512, MAX_INPUTS = 12, MAX_RECOMPUTED_INSTRS = 16 };

static int instr_count(const ig_node *node)
{
    return node->prologue.count + node->epilogue.count;
}

static bool is_only_loaded(const ig_node *node, int input)
{
    for (int i = 0; i < node->input_count; i++)
        if (i != input && node->inputs[i] == node->inputs[input]) return false;
    return input >= ig_operand_count(node) && !ig_reads(node->prologue, IG_FETCH, input) &&
           !ig_reads(node->epilogue, IG_FETCH, input);
}

/* The map that a value comes from, directly or through a view, if it is worth computing in place.
 */
static const ig_node *map_to_inline(const ig_rewriter *rw, const ig_value *value)
{
    const ig_node *view = ig_made_by(value, IG_OP_VIEW);
    const ig_value *source = view ? view->inputs[0] : value;
    const ig_node *map = ig_made_by(source, IG_OP_MAP);
    if (!map || (map->input_count == 0 && map->epilogue.count <= MAX_RECOMPUTED_INSTRS)) return map;
    if (ig_is_shared(rw, value) || ig_is_shared(rw, source)) return NULL;
    return view && ig_view_may_repeat(rw->b.dims, view) ? NULL : map;
}

static ig_formula with_maps_inlined(ig_rewriter *rw, ig_expr *e, const ig_node *node,
                                    ig_program program, const ig_node *const *maps)
{
    ig_reg *loads = ig_no_loads(rw, node);
    if (!program.count || !loads) return (ig_formula){0};
    for (int i = 0; i < node->input_count; i++) {
        if (!maps[i] || !ig_reads(program, IG_LOAD, i)) continue;
        const ig_node *view = ig_made_by(node->inputs[i], IG_OP_VIEW);
        ig_shaped_view through = view ? ig_shaped_view_of(view) : (ig_shaped_view){0};
        loads[i] = ig_splice(rw, e, maps[i], maps[i]->epilogue,
                             (ig_splice_options){.through = view ? &through : NULL});
    }
    return (ig_formula){e, ig_splice(rw, e, node, program, (ig_splice_options){.loads = loads})};
}

static ig_value *inline_maps(ig_rewriter *rw, const ig_node *node)
{
    const ig_node **maps = ig_scratch(rw, node->input_count, sizeof *maps);
    int instrs = instr_count(node), inputs = node->input_count;
    for (int i = 0; maps && i < node->input_count; i++) {
        const ig_node *map = is_only_loaded(node, i) ? map_to_inline(rw, node->inputs[i]) : NULL;
        if (!map || instrs + instr_count(map) > MAX_INSTRS ||
            inputs - 1 + map->input_count > MAX_INPUTS)
            continue;
        maps[i] = map;
        instrs += instr_count(map);
        inputs += map->input_count - 1;
        ig_absorb(rw, map);
    }
    if (instrs == instr_count(node)) return NULL;
    ig_expr first = {.b = &rw->b}, second = {.b = &rw->b};
    ig_formula prologue = with_maps_inlined(rw, &first, node, node->prologue, maps);
    ig_formula epilogue = with_maps_inlined(rw, &second, node, node->epilogue, maps);
    return ig_emit_with(&rw->b, node, &node->outputs[0]->type, prologue, epilogue);
}

static bool takes_epilogue(const ig_node *node)
{
    return node->output_count == 1 && node->epilogue.count && node->op != IG_OP_MAP;
}

/* A product or reduction that a map alone reads, and the view between them if there is one. */
typedef struct {
    const ig_node *anchor, *view;
    int input;
    bool invertible;
    ig_shaped_view inverse;
} anchor_match;

static bool match_anchor(const ig_rewriter *rw, const ig_node *map, int input, anchor_match *m)
{
    const ig_value *value = map->inputs[input];
    if (!is_only_loaded(map, input) || ig_is_shared(rw, value)) return false;
    *m = (anchor_match){.view = ig_made_by(value, IG_OP_VIEW), .input = input};
    if (m->view) {
        value = m->view->inputs[0];
        m->invertible = ig_invert_view(m->view, &m->inverse);
        bool pointwise = map->input_count == 1 && !ig_program_uses(map->epilogue, IG_COORD);
        if (ig_is_shared(rw, value) || !(m->invertible || pointwise)) return false;
    }
    m->anchor = value->node;
    return takes_epilogue(m->anchor) && instr_count(m->anchor) + instr_count(map) <= MAX_INSTRS &&
           m->anchor->input_count + map->input_count - 1 <= MAX_INPUTS;
}

static ig_value *extend_epilogue(ig_rewriter *rw, const ig_node *map)
{
    /* Of several, take the latest: the others' results have to wait for it in any case. */
    anchor_match best = {0}, m;
    for (int i = 0; i < map->input_count; i++)
        if (match_anchor(rw, map, i, &m) &&
            (!best.anchor || m.anchor->outputs[0]->id > best.anchor->outputs[0]->id))
            best = m;
    const ig_node *anchor = best.anchor;
    ig_reg *loads = anchor ? ig_no_loads(rw, map) : NULL;
    if (!loads) return NULL;
    ig_absorb(rw, anchor);
    ig_expr first = {.b = &rw->b}, second = {.b = &rw->b};
    ig_formula prologue = ig_splice_whole(rw, &first, anchor, anchor->prologue);
    loads[best.input] = ig_splice(rw, &second, anchor, anchor->epilogue, (ig_splice_options){0});
    ig_splice_options options = {best.invertible ? &best.inverse : NULL, .loads = loads};
    ig_formula epilogue = {&second, ig_splice(rw, &second, map, map->epilogue, options)};
    ig_type type = anchor->outputs[0]->type;
    type.dtype = map->outputs[0]->type.dtype;
    ig_value *result = ig_emit_with(&rw->b, anchor, &type, prologue, epilogue);
    if (!best.view) return result;
    ig_shaped_view view = ig_shaped_view_of(best.view);
    return ig_apply_view(&rw->b, result, &view);
}

/* A pointwise map moves ahead of a reshape, to meet the node that can take it in. */
static ig_value *hoist_over_reshape(ig_rewriter *rw, const ig_node *map)
{
    if (map->input_count != 1 || !is_only_loaded(map, 0) ||
        ig_program_uses(map->epilogue, IG_COORD))
        return NULL;
    const ig_node *reshape = ig_made_by(map->inputs[0], IG_OP_RESHAPE);
    if (!reshape || ig_is_shared(rw, map->inputs[0]) || ig_is_shared(rw, reshape->inputs[0]))
        return NULL;
    ig_node hoisted = *map;
    hoisted.inputs = reshape->inputs;
    const ig_type *type = &map->outputs[0]->type;
    ig_type early = reshape->inputs[0]->type;
    early.dtype = type->dtype;
    return ig_reshape(&rw->b, ig_emit(&rw->b, &hoisted, &early), type->rank, type->dims);
}

static ig_value *fuse(ig_rewriter *rw, const ig_node *node)
{
    const ig_type *type = &node->outputs[0]->type;
    if (node->op == IG_OP_VIEW)
        return ig_view_of(&rw->b, node->inputs[0], &node->view, type->rank, type->dims);
    if (!node->epilogue.count || node->output_count > 1) return NULL;
    ig_value *fused = inline_maps(rw, node);
    if (!fused && node->op == IG_OP_MAP) fused = extend_epilogue(rw, node);
    if (!fused && node->op == IG_OP_MAP) fused = hoist_over_reshape(rw, node);
    rw->changed |= fused != NULL;
    return fused;
}

const ig_pass ig_pass_fuse = {"fuse", .rule = fuse};
