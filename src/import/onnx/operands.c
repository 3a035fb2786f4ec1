/* Reading and checking a node's operands. */
#include "base/sizes.h"
#include "graph/control.h"
#include "graph/dump.h"
#include "graph/evaluate.h"
#include "import/onnx/lowering.h"

#include <inttypes.h>

enum { MAX_FOLDED_ELEMENTS = 1 << 20, MAX_READ_INTEGERS = 4096 };

void *ig_onnx_alloc(ig_lowering *op, size_t count, size_t size)
{
    void *memory = ig_arena_array(op->scratch, count, size);
    if (!memory) ig_builder_fail(op->b, INGOT_OUT_OF_MEMORY, "out of memory");
    return memory;
}

bool ig_onnx_spend(ig_lowering *op, int64_t steps)
{
    op->effort->steps_left -= steps;
    if (op->effort->steps_left < 0)
        IG_REFUSE(op, "the model's nested branches, loops and sequences take too long to follow");
    return ig_builder_ok(op->b);
}

bool ig_onnx_wants(const ig_lowering *op, int output)
{
    return output < op->node->output_count && op->wanted[output];
}

ig_value *ig_onnx_constant(ig_lowering *op, ig_value *x)
{
    if (ig_made_by(x, IG_OP_CONST)) return x;
    int64_t count = ig_onnx_count(op->b->dims, &x->type);
    if (count < 0 || count > MAX_FOLDED_ELEMENTS || ig_contents_from_data(op->contents, x))
        return NULL;
    ig_value *folded = ig_fold(op->b, x);
    return folded && ig_builder_ok(op->b) ? folded : NULL;
}

static bool read_numbers(ig_lowering *op, const ig_value *x, ig_number *numbers, int count)
{
    for (int i = 0; i < count; i++) {
        numbers[i] = ig_contents_at(op->contents, x, i);
        if (numbers[i].kind == IG_NUMBER_UNKNOWN) return false;
    }
    return true;
}

const ig_number *ig_onnx_known_numbers(ig_lowering *op, ig_value *x, int *count)
{
    int64_t size = ig_onnx_count(op->b->dims, &x->type);
    if (size >= 0 && size <= MAX_FOLDED_ELEMENTS) {
        *count = (int)size;
        ig_number *numbers = ig_onnx_alloc(op, (size_t)size, sizeof *numbers);
        if (numbers && read_numbers(op, x, numbers, *count)) return numbers;
        ig_value *folded = ig_onnx_constant(op, x);
        if (numbers && folded && read_numbers(op, folded, numbers, *count)) return numbers;
    }
    *count = 0;
    return NULL;
}

const ig_number *ig_onnx_numbers(ig_lowering *op, ig_value *x, const char *name, int *count)
{
    const ig_number *numbers = ig_onnx_known_numbers(op, x, count);
    if (numbers) return numbers;
    if (ig_contents_from_data(op->contents, x))
        IG_REFUSE(op,
                  "'%s' depends on the values of an input, and Ingot needs it to follow from "
                  "constants and shapes; export the model with it fixed",
                  name);
    else
        IG_REFUSE(op,
                  "'%s' is computed from dynamic sizes in a way that Ingot cannot follow; export "
                  "the model with those sizes fixed",
                  name);
    return NULL;
}

static ig_dim bounded(ig_lowering *op, int64_t value)
{
    return ig_dim_const(op->b->dims, ig_max(-IG_ONNX_ENDLESS, ig_min(value, IG_ONNX_ENDLESS)));
}

/* One reading serves all that come after it, so that they agree on the symbols. */
static const ig_dim *read_once(ig_lowering *op, ig_value *x, const char *name)
{
    const ig_dim *sizes = ig_builder_ok(op->b) ? ig_contents_recall(op->contents, x) : NULL;
    if (sizes) return sizes;
    int64_t count = ig_onnx_count(op->b->dims, &x->type);
    if (count > MAX_READ_INTEGERS)
        IG_REFUSE(op, "'%s' has %" PRId64 " entries that only a run knows; the limit is %d", name,
                  count, MAX_READ_INTEGERS);
    sizes = ig_read_sizes(op->b, x, name, -IG_SYMBOL_MAX, IG_SYMBOL_MAX);
    ig_contents_note(op->contents, x, sizes);
    return sizes;
}

ig_onnx_list ig_onnx_integers(ig_lowering *op, const char *name, ig_value *x)
{
    const ig_onnx_attribute *attribute = x ? NULL : ig_onnx_find(op, name, IG_ONNX_INTS);
    const ig_number *numbers = NULL;
    int count = attribute ? attribute->integer_count : 0;
    if (x && x->type.dtype != INGOT_INT64 && x->type.dtype != INGOT_INT32)
        IG_INVALID(op, "'%s' must be int64, not %s", name, ingot_dtype_name(x->type.dtype));
    else if (x)
        numbers = ig_onnx_known_numbers(op, x, &count);
    if (x && !numbers) {
        const ig_dim *sizes = read_once(op, x, name);
        count = (int)ig_onnx_count(op->b->dims, &x->type);
        return sizes ? (ig_onnx_list){true, count, sizes} : (ig_onnx_list){0};
    }
    ig_dim *items = attribute || numbers ? ig_onnx_alloc(op, (size_t)count, sizeof *items) : NULL;
    if (!items) return (ig_onnx_list){0};
    for (int i = 0; i < count; i++) {
        if (attribute)
            items[i] = bounded(op, attribute->integers[i]);
        else if (numbers[i].kind == IG_NUMBER_RATIO)
            items[i] = numbers[i].over;
        else
            items[i] = bounded(op, numbers[i].constant.integer);
    }
    return (ig_onnx_list){true, count, items};
}

ig_onnx_list ig_onnx_required_integers(ig_lowering *op, const char *name, ig_value *x)
{
    ig_onnx_list list = ig_onnx_integers(op, name, x);
    if (!list.given) IG_INVALID(op, "'%s' is missing", name);
    return list;
}

int64_t ig_onnx_fixed(ig_lowering *op, ig_dim item, const char *name)
{
    int64_t value;
    if (ig_dim_is_const(op->b->dims, item, &value)) return value;
    IG_REFUSE(op, "%s must not depend on a dynamic size", name);
    return 1;
}

int ig_onnx_axis(ig_lowering *op, int64_t axis, int rank)
{
    if (axis >= -rank && axis < rank) return (int)(axis < 0 ? axis + rank : axis);
    IG_INVALID(op, "axis %" PRId64 " is out of range for rank %d", axis, rank);
    return 0;
}

int ig_onnx_axes(ig_lowering *op, ig_onnx_list list, int count, int rank, int *axes)
{
    if (list.given) count = list.count;
    unsigned seen = 0;
    for (int i = 0; i < count; i++) {
        int axis =
            ig_onnx_axis(op, list.given ? ig_onnx_fixed(op, list.items[i], "an axis") : i, rank);
        if (seen >> axis & 1) IG_INVALID(op, "axis %d is listed twice", axis);
        if (!ig_builder_ok(op->b)) return 0;
        seen |= 1U << axis;
        axes[i] = axis;
    }
    return count;
}

unsigned ig_onnx_axis_mask(ig_lowering *op, ig_onnx_list list, int rank)
{
    unsigned mask = 0;
    for (int i = 0; i < list.count; i++)
        mask |= 1U << ig_onnx_axis(op, ig_onnx_fixed(op, list.items[i], "an axis"), rank);
    return mask;
}

unsigned ig_onnx_axes_from(const ig_value *x, int first)
{
    return ((1U << x->type.rank) - 1) >> first << first;
}

bool ig_onnx_check_rank(ig_lowering *op, const ig_value *x, int least, int most)
{
    if (x->type.rank >= least && x->type.rank <= most) return ig_builder_ok(op->b);
    ig_text shape = {0};
    ig_dump_shape(op->b->dims, &x->type, &shape);
    if (least == most)
        IG_INVALID(op, "an input has shape %s, and its rank must be %d", ig_text_string(&shape),
                   least);
    else
        IG_INVALID(op, "an input has shape %s, and its rank must be %d to %d",
                   ig_text_string(&shape), least, most);
    ig_text_free(&shape);
    return false;
}

bool ig_onnx_check_result_rank(ig_lowering *op, int rank)
{
    if (rank > INGOT_MAX_RANK)
        IG_REFUSE(op, "the result has rank %d; the limit is %d", rank, INGOT_MAX_RANK);
    return ig_builder_ok(op->b);
}

bool ig_onnx_check_same_type(ig_lowering *op, const ig_value *x, const ig_value *y)
{
    if (x->type.dtype != y->type.dtype)
        IG_INVALID(op, "the inputs have different types, %s and %s",
                   ingot_dtype_name(x->type.dtype), ingot_dtype_name(y->type.dtype));
    return ig_builder_ok(op->b);
}
