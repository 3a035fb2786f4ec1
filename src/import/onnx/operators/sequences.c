/* Sequences and optionals, which are resolved at import. */
#include "import/onnx/branches.h"
#include "import/onnx/cuts.h"
#include "import/onnx/operators.h"
#include "import/onnx/scopes.h"

/* The first input; NULL on failure. */
static const ig_onnx_bundle *sequence_of(ig_lowering *op)
{
    bool is_one = ig_onnx_check_kind(op, op->inputs[0], IG_ONNX_SEQUENCE, "input 0");
    return is_one ? ig_onnx_bundle_of(op->inputs[0]) : NULL;
}

/* The first part that is not a single element, or NULL. */
static const ig_onnx_part *first_run(const ig_onnx_bundle *sequence)
{
    for (int i = 0; i < sequence->part_count; i++)
        if (sequence->parts[i].kind != IG_PART_ELEMENT) return &sequence->parts[i];
    return NULL;
}

static ig_dim length_of(ig_lowering *op, const ig_onnx_bundle *sequence)
{
    ig_dim stacked = IG_ZERO;
    int single = 0;
    for (int i = 0; i < sequence->part_count; i++) {
        const ig_onnx_part *part = &sequence->parts[i];
        if (part->kind == IG_PART_ELEMENT)
            single++;
        else if (part->kind == IG_PART_STACK)
            stacked = ig_dim_add(op->b->dims, stacked, part->value->type.dims[0]);
        else if (part->kind == IG_PART_CUT)
            stacked = ig_dim_add(op->b->dims, stacked, ig_onnx_piece_count(op, part));
        else
            ig_onnx_refuse_part(op, part);
    }
    return ig_dim_affine(op->b->dims, stacked, 1, single);
}

/* Counted from the front, and guarded to be below `length` + `slack`. */
static ig_dim position_of(ig_lowering *op, ig_value *x, ig_dim length, int slack)
{
    ig_dims *pool = op->b->dims;
    if (!x) x = ig_const_integer(op->b, INGOT_INT64, -1);
    if (!ig_onnx_check_kind(op, x, IG_ONNX_ONE_TENSOR, "the position")) return IG_ZERO;
    ig_onnx_list list = ig_onnx_integers(op, "position", ig_reshape(op->b, x, 0, NULL));
    if (list.count != 1) return IG_ZERO;
    ig_dim given = list.items[0], last = ig_dim_affine(pool, length, 1, slack - 1);
    ig_dim at =
        ig_dim_add(pool, given, ig_dim_mul(pool, ig_dim_less(pool, given, IG_ZERO), length));
    const char *problem = "the position is outside the sequence";
    ig_add_guard(op->b, IG_GUARD_AT_MOST, IG_ZERO, at, problem, NULL, NULL);
    ig_add_guard(op->b, IG_GUARD_AT_MOST, at, last, problem, NULL, NULL);
    return at;
}

/* Lowers the node for each place in a sequence that the position can name. */
static ig_value *at_position(ig_lowering *op, ig_value *position, int slack, ig_onnx_case *lower)
{
    const ig_onnx_bundle *sequence = ig_onnx_bundle_of(op->inputs[0]);
    if (first_run(sequence)) return ig_onnx_refuse_part(op, first_run(sequence));
    if (sequence->part_count + slack == 0) return IG_INVALID(op, "the sequence is empty");
    ig_dim at = position_of(op, position, length_of(op, sequence), slack);
    ig_onnx_switch(op, at, NULL, sequence->part_count + slack, lower, NULL);
    return op->outputs[0];
}

static void take_element(ig_lowering *op, void *context, int index, ig_value **results)
{
    (void)context;
    results[0] = ig_onnx_bundle_of(op->inputs[0])->parts[index].value;
}

static void insert_element(ig_lowering *op, void *context, int index, ig_value **results)
{
    (void)context;
    results[0] =
        ig_onnx_splice(op, op->inputs[0], index, 0, &(ig_onnx_part){.value = op->inputs[1]});
}

static void erase_element(ig_lowering *op, void *context, int index, ig_value **results)
{
    (void)context;
    results[0] = ig_onnx_splice(op, op->inputs[0], index, 1, NULL);
}

static ig_value *lower_at(ig_lowering *op)
{
    const ig_onnx_bundle *sequence = sequence_of(op);
    if (!sequence) return NULL;
    if (!first_run(sequence)) return at_position(op, op->inputs[1], 0, take_element);
    if (sequence->part_count == 1 && sequence->parts[0].kind == IG_PART_CUT)
        return ig_onnx_piece_at(op, sequence->parts,
                                position_of(op, op->inputs[1], length_of(op, sequence), 0));
    ig_value *stack = ig_onnx_stack(op, sequence->parts, sequence->part_count);
    ig_dim at = position_of(op, op->inputs[1], stack->type.dims[0], 0);
    return ig_builder_ok(op->b) ? ig_onnx_layer_at(op->b, stack, 0, at) : NULL;
}

static ig_value *lower_insert(ig_lowering *op)
{
    const ig_onnx_bundle *sequence = sequence_of(op);
    if (!sequence || !ig_onnx_check_kind(op, op->inputs[1], IG_ONNX_ONE_TENSOR, "input 1"))
        return NULL;
    if (sequence->part_count && sequence->parts[0].kind != IG_PART_EARLIER)
        ig_onnx_check_same_type(op, sequence->parts[0].value, op->inputs[1]);
    if (op->inputs[2]) return at_position(op, op->inputs[2], 1, insert_element);
    insert_element(op, NULL, sequence->part_count, op->outputs);
    return op->outputs[0];
}

static ig_value *lower_erase(ig_lowering *op)
{
    return sequence_of(op) ? at_position(op, op->inputs[1], 0, erase_element) : NULL;
}

static ig_value *lower_length(ig_lowering *op)
{
    const ig_onnx_bundle *sequence = sequence_of(op);
    if (!sequence) return NULL;
    ig_dim length = length_of(op, sequence);
    return ig_dims_tensor(op->b, &(ig_type){.dtype = INGOT_INT64}, &length);
}

static ig_value *lower_construct(ig_lowering *op)
{
    ig_onnx_ignore(op, "dtype");
    int count = op->inputs[0] ? op->node->input_count : 0;
    ig_onnx_bundle *sequence = ig_onnx_new_bundle(op, IG_ONNX_SEQUENCE, count);
    for (int i = 0; sequence && i < count; i++) {
        ig_onnx_check_same_type(op, op->inputs[0], op->inputs[i]);
        sequence->parts[i].value = op->inputs[i];
    }
    return sequence ? &sequence->value : NULL;
}

static ig_value *lower_concat(ig_lowering *op)
{
    const ig_onnx_bundle *sequence = sequence_of(op);
    int64_t axis = ig_onnx_required_int(op, "axis");
    if (!sequence) return NULL;
    if (!ig_onnx_int(op, "new_axis", 0))
        return ig_onnx_join(op, sequence->parts, sequence->part_count, axis);
    ig_value *stack = ig_onnx_stack(op, sequence->parts, sequence->part_count);
    return ig_onnx_move_axis(op->b, stack, 0, ig_onnx_axis(op, axis, stack->type.rank));
}

/* The body's inputs for one element. */
static void gather_elements(ig_lowering *op, int index, ig_value **inputs)
{
    for (int i = 0; i < op->node->input_count; i++) {
        inputs[i] = op->inputs[i];
        if (ig_onnx_kind_of(inputs[i]) == IG_ONNX_SEQUENCE)
            inputs[i] = ig_onnx_bundle_of(inputs[i])->parts[index].value;
    }
}

static ig_value *lower_map(ig_lowering *op)
{
    const ig_onnx_bundle *first = sequence_of(op);
    int count = op->node->input_count;
    const ig_onnx_graph *body = ig_onnx_subgraph(op, "body", count, op->node->output_count);
    if (!first || !body) return NULL;
    for (int i = 0; i < count; i++) {
        if (ig_onnx_kind_of(op->inputs[i]) != IG_ONNX_SEQUENCE) continue;
        const ig_onnx_bundle *other = ig_onnx_bundle_of(op->inputs[i]);
        if (first_run(other)) return ig_onnx_refuse_part(op, first_run(other));
        if (other->part_count != first->part_count)
            return IG_INVALID(op, "its sequences have %d and %d elements", first->part_count,
                              other->part_count);
    }
    ig_value **inputs = ig_onnx_alloc(op, (size_t)count, sizeof *inputs);
    ig_value **outputs = ig_onnx_alloc(op, (size_t)body->output_count, sizeof *outputs);
    for (int i = 0; i < op->node->output_count; i++) {
        ig_onnx_bundle *mapped = ig_onnx_new_bundle(op, IG_ONNX_SEQUENCE, first->part_count);
        if (!mapped) return NULL;
        op->outputs[i] = &mapped->value;
    }
    for (int at = 0; at < first->part_count && ig_onnx_spend(op, count); at++) {
        gather_elements(op, at, inputs);
        ig_onnx_lower_graph(op, body, inputs, count, outputs);
        for (int i = 0; i < op->node->output_count && ig_builder_ok(op->b); i++) {
            ig_value *y = ig_onnx_decide(op, outputs[i], -1, "a result of the body");
            ig_onnx_check_kind(op, y, IG_ONNX_ONE_TENSOR, "a result of the body");
            ig_onnx_bundle_of(op->outputs[i])->parts[at].value = y;
        }
    }
    return op->outputs[0];
}

static ig_value *lower_optional(ig_lowering *op)
{
    ig_onnx_ignore(op, "type");
    if (op->inputs[0]) return op->inputs[0];
    ig_onnx_bundle *nothing = ig_onnx_new_bundle(op, IG_ONNX_NOTHING, 0);
    return nothing ? &nothing->value : NULL;
}

static bool has_element(const ig_lowering *op)
{
    return op->inputs[0] && ig_onnx_kind_of(op->inputs[0]) != IG_ONNX_NOTHING;
}

static ig_value *lower_has_element(ig_lowering *op)
{
    return ig_const_integer(op->b, INGOT_BOOL, has_element(op));
}

static ig_value *lower_get_element(ig_lowering *op)
{
    return has_element(op) ? op->inputs[0] : IG_INVALID(op, "the optional is empty");
}

const ig_onnx_operator ig_onnx_sequences[] = {
    {"ConcatFromSequence", lower_concat, 1, 1, IG_TAKES_BUNDLES, 0},
    {"Optional", lower_optional, 0, 1, IG_TAKES_BUNDLES, 0},
    {"OptionalGetElement", lower_get_element, 1, 1, IG_TAKES_BUNDLES, 0},
    {"OptionalHasElement", lower_has_element, 0, 1, IG_TAKES_BUNDLES, 0},
    {"SequenceAt", lower_at, 2, 2, IG_TAKES_BUNDLES, 0},
    {"SequenceConstruct", lower_construct, 1, IG_VARIADIC, IG_TAKES_ANY, 0},
    {"SequenceEmpty", lower_construct, 0, 0, IG_TAKES_ANY, 0},
    {"SequenceErase", lower_erase, 1, 2, IG_TAKES_BUNDLES, 0},
    {"SequenceInsert", lower_insert, 2, 3, IG_TAKES_BUNDLES, 0},
    {"SequenceLength", lower_length, 1, 1, IG_TAKES_BUNDLES, 0},
    {"SequenceMap", lower_map, 1, IG_VARIADIC, IG_TAKES_BUNDLES, 0},
    {"SplitToSequence", ig_onnx_split_to_sequence, 1, 2, IG_TAKES_ANY, 0},
    {0},
};
