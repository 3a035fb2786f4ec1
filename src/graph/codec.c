#include "graph/codec.h"

#include <limits.h>
#include <string.h>

_Static_assert(INGOT_MAX_RANK == 8 && IG_MAX_SPATIAL == 3, "attributes are stored as whole arrays");

enum { DIGIT_BITS = 7, MORE_DIGITS = 0x80 };

void ig_codec_fail(ig_codec *c, const char *problem)
{
    if (c->status != INGOT_OK) return;
    c->status = INGOT_INVALID_FILE;
    c->problem = problem;
}

void *ig_codec_alloc(ig_codec *c, size_t count, size_t size)
{
    if (c->status != INGOT_OK) return NULL;
    void *memory = ig_arena_array(c->arena, count, size);
    if (!memory) c->status = INGOT_OUT_OF_MEMORY;
    return memory;
}

static void write_number(ig_text *out, uint64_t value)
{
    uint8_t digits[10];
    size_t count = 0;
    for (; value >= MORE_DIGITS; value >>= DIGIT_BITS)
        digits[count++] = (uint8_t)(value | MORE_DIGITS);
    digits[count++] = (uint8_t)value;
    ig_text_append(out, digits, count);
}

uint64_t ig_code_number(ig_codec *c, uint64_t value, uint64_t most)
{
    if (c->out) {
        write_number(c->out, value);
        return value;
    }
    value = 0;
    for (int shift = 0; shift < 64 && c->at < c->end && c->status == INGOT_OK;
         shift += DIGIT_BITS) {
        uint8_t digit = *c->at++;
        value |= (uint64_t)(digit & (MORE_DIGITS - 1)) << shift;
        if (digit & MORE_DIGITS) continue;
        if (value <= most) return value;
        ig_codec_fail(c, "a number is out of range");
    }
    ig_codec_fail(c, "a number does not end");
    return 0;
}

int64_t ig_code_signed(ig_codec *c, int64_t value)
{
    uint64_t doubled = (uint64_t)value << 1;
    uint64_t zigzag = ig_code_number(c, value < 0 ? ~doubled : doubled, UINT64_MAX);
    return (int64_t)(zigzag & 1 ? ~(zigzag >> 1) : zigzag >> 1);
}

static int code_int(ig_codec *c, int value, int most)
{
    return (int)ig_code_number(c, (uint64_t)value, (uint64_t)most);
}

static float code_float(ig_codec *c, float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    bits = (uint32_t)ig_code_number(c, bits, UINT32_MAX);
    memcpy(&value, &bits, sizeof bits);
    return value;
}

int ig_code_count(ig_codec *c, int value)
{
    value = code_int(c, value, INT_MAX);
    if (c->out || value <= c->end - c->at) return value;
    ig_codec_fail(c, "a list is longer than what is left");
    return 0;
}

/* Reads a text where it lies, without a terminator. */
static const char *read_bytes(ig_codec *c, size_t *length)
{
    *length = (size_t)ig_code_count(c, 0);
    c->at += *length;
    return (const char *)c->at - *length;
}

const char *ig_code_text(ig_codec *c, const char *value)
{
    size_t length;
    if (c->out) {
        length = strlen(value);
        write_number(c->out, length);
        ig_text_append(c->out, value, length);
        return value;
    }
    const char *bytes = read_bytes(c, &length);
    char *text = ig_codec_alloc(c, length + 1, 1);
    return text ? memcpy(text, bytes, length) : "";
}

int ig_code_enum(ig_codec *c, int value, const ig_enum *names)
{
    if (c->out) {
        ig_code_text(c, ig_enum_name(names, value));
        return value;
    }
    size_t length;
    const char *name = read_bytes(c, &length);
    for (int i = 0; i < names->count; i++)
        if (strlen(names->names[i]) == length && memcmp(names->names[i], name, length) == 0)
            return i;
    ig_codec_fail(c, "it has an op or a mode that this version of Ingot does not know");
    return 0;
}

#define CODE_ENUM(c, field, names) ((field) = ig_code_enum(c, (int)(field), &(names)))

ig_dim ig_code_dim(ig_codec *c, ig_dim value)
{
    return (ig_dim)ig_code_number(c, value, ig_dims_count(c->pool) - 1);
}

void ig_code_dims(ig_codec *c, ig_dim *dims, size_t count)
{
    for (size_t i = 0; i < count; i++) dims[i] = ig_code_dim(c, dims[i]);
}

void ig_code_formula(ig_codec *c, ig_dim_formula *formula)
{
    static const char *const names[IG_DIM_KIND_COUNT] = {[IG_DIM_CONST] = "k",
                                                         [IG_DIM_SYMBOL] = "symbol",
                                                         [IG_DIM_SUM] = "+",
                                                         [IG_DIM_PRODUCT] = "*",
                                                         [IG_DIM_LONG_SUM] = "add",
                                                         [IG_DIM_LONG_PRODUCT] = "mul",
                                                         [IG_DIM_DIV] = "div",
                                                         [IG_DIM_MOD] = "mod",
                                                         [IG_DIM_MIN] = "min",
                                                         [IG_DIM_MAX] = "max",
                                                         [IG_DIM_BROADCAST] = "broadcast"};
    static const ig_enum kinds = {names, IG_DIM_KIND_COUNT};
    ig_dim_kind kind = CODE_ENUM(c, formula->kind, kinds);
    if (kind == IG_DIM_CONST || kind == IG_DIM_SUM)
        formula->value = ig_code_signed(c, formula->value);
    if (kind == IG_DIM_CONST || kind == IG_DIM_SYMBOL) return;
    formula->a = ig_code_dim(c, formula->a);
    formula->b = ig_code_dim(c, formula->b);
}

/* The numbers are ONNX's, and so stay as they are. */
static ingot_dtype code_dtype(ig_codec *c, ingot_dtype value)
{
    return (ingot_dtype)code_int(c, (int)value, UINT8_MAX);
}

void ig_code_type(ig_codec *c, ig_type *type)
{
    type->dtype = code_dtype(c, type->dtype);
    type->rank = code_int(c, type->rank, INGOT_MAX_RANK);
    ig_code_dims(c, type->dims, type->rank);
}

void ig_code_place(ig_codec *c, ig_place *place, int rank)
{
    place->buffer = code_int(c, place->buffer, INT_MAX);
    place->offset = ig_code_dim(c, place->offset);
    ig_code_dims(c, place->strides, rank);
}

static ig_origin code_origin(ig_codec *c, ig_origin value)
{
    int count = code_int(c, value.count, IG_MAX_ORIGINS);
    if (c->out) {
        for (int i = 0; i < count; i++) write_number(c->out, value.sources[i]);
        return value;
    }
    uint32_t *sources = ig_codec_alloc(c, count, sizeof *sources);
    for (int i = 0; sources && i < count; i++) sources[i] = (uint32_t)code_int(c, 0, INT_MAX);
    return (ig_origin){sources, sources ? count : 0};
}

void ig_code_guard(ig_codec *c, ig_guard *guard)
{
    CODE_ENUM(c, guard->kind, ig_guard_kind_names);
    guard->left = ig_code_dim(c, guard->left);
    guard->right = ig_code_dim(c, guard->right);
    guard->stage = ig_code_dim(c, guard->stage);
    guard->origin = code_origin(c, guard->origin);
    guard->problem = ig_code_text(c, guard->problem);
    for (int i = 0; i < 2; i++) ig_code_type(c, &guard->shapes[i]);
}

static int code_index(ig_codec *c, int value)
{
    return code_int(c, value + 1, INT_MAX) - 1; /* it may be -1 */
}

void ig_code_buffer(ig_codec *c, ig_buffer *buffer)
{
    CODE_ENUM(c, buffer->kind, ig_buffer_kind_names);
    buffer->index = code_index(c, buffer->index);
    buffer->bytes = ig_code_dim(c, buffer->bytes);
}

static void code_instr(ig_codec *c, ig_instr *instr)
{
    CODE_ENUM(c, instr->op, ig_scalar_op_names);
    instr->type = code_dtype(c, instr->type);
    instr->arg_count = code_int(c, instr->arg_count, INGOT_MAX_RANK);
    for (int i = 0; i < instr->arg_count; i++)
        instr->args[i] = (ig_reg)code_int(c, instr->args[i], IG_MAX_INSTRS);
    switch (instr->op) {
    case IG_CONST: instr->constant.integer = ig_code_signed(c, instr->constant.integer); break;
    case IG_COORD: instr->axis = code_int(c, instr->axis, INGOT_MAX_RANK); break;
    case IG_DIM: instr->dim = ig_code_dim(c, instr->dim); break;
    case IG_LOAD:
    case IG_FETCH: instr->input = code_int(c, instr->input, INT_MAX); break;
    default: break;
    }
}

static ig_program code_program(ig_codec *c, ig_program value)
{
    int count = ig_code_count(c, value.count);
    if (c->out) {
        for (int i = 0; i < count; i++) {
            ig_instr copy = value.instrs[i];
            code_instr(c, &copy);
        }
        return value;
    }
    ig_instr *instrs = ig_codec_alloc(c, count, sizeof *instrs);
    for (int i = 0; instrs && i < count; i++) code_instr(c, &instrs[i]);
    return (ig_program){instrs, instrs ? count : 0};
}

static void code_window(ig_codec *c, ig_window *window)
{
    window->rank = code_int(c, window->rank, IG_MAX_SPATIAL);
    for (int i = 0; i < window->rank; i++) {
        window->taps[i] = ig_code_signed(c, window->taps[i]);
        window->stride[i] = ig_code_signed(c, window->stride[i]);
        window->dilation[i] = ig_code_signed(c, window->dilation[i]);
    }
    ig_code_dims(c, window->before, window->rank);
    ig_code_dims(c, window->after, window->rank);
}

static void code_view(ig_codec *c, ig_view *view)
{
    for (int axis = 0; axis < INGOT_MAX_RANK; axis++)
        view->source[axis] = code_index(c, view->source[axis]);
    ig_code_dims(c, view->step, INGOT_MAX_RANK);
    ig_code_dims(c, view->start, INGOT_MAX_RANK);
}

static void code_resize(ig_codec *c, ig_resize *resize)
{
    CODE_ENUM(c, resize->mode, ig_resize_mode_names);
    CODE_ENUM(c, resize->mapping, ig_resize_mapping_names);
    CODE_ENUM(c, resize->rounding, ig_resize_rounding_names);
    resize->axes = (unsigned)code_int(c, (int)resize->axes, INT_MAX);
    for (int axis = 0; axis < INGOT_MAX_RANK; axis++)
        resize->scales[axis] = code_float(c, resize->scales[axis]);
    resize->cubic_a = code_float(c, resize->cubic_a);
    resize->exclude_outside = code_int(c, resize->exclude_outside, 1);
}

static void code_frames(ig_codec *c, ingot_frame_target *target)
{
    target->channels = (ingot_pixel_format)code_int(c, (int)target->channels, INGOT_PIXELS_GREY);
    for (int channel = 0; channel < 3; channel++) {
        target->scale[channel] = code_float(c, target->scale[channel]);
        target->shift[channel] = code_float(c, target->shift[channel]);
    }
    target->fill = code_float(c, target->fill);
    target->sampling = (ingot_sampling)code_int(c, (int)target->sampling, INGOT_SAMPLE_CORNERS);
}

static void code_plugin(ig_codec *c, ig_custom *plugin)
{
    plugin->name = ig_code_text(c, plugin->name);
    plugin->state_version = (uint32_t)ig_code_number(c, plugin->state_version, UINT32_MAX);
    if (c->out) {
        write_number(c->out, plugin->state_bytes);
        ig_text_append(c->out, plugin->state, plugin->state_bytes);
    } else {
        plugin->state = read_bytes(c, &plugin->state_bytes); /* the builder copies it */
    }
}

static void code_conv(ig_codec *c, ig_conv *conv)
{
    enum { PLAIN, TRANSPOSED, QUANTIZED };
    code_window(c, &conv->window);
    conv->groups = ig_code_signed(c, conv->groups);
    int kind = code_int(c, conv->quantized ? QUANTIZED : conv->transposed, QUANTIZED);
    conv->transposed = kind == TRANSPOSED;
    conv->quantized = kind == QUANTIZED;
    conv->added_zeroes = code_float(c, conv->added_zeroes);
    if (conv->quantized)
        conv->zero_point =
            code_int(c, conv->zero_point - INT8_MIN, UINT8_MAX - INT8_MIN) + INT8_MIN;
}

void ig_code_attributes(ig_codec *c, ig_node *node)
{
    node->origin = code_origin(c, node->origin);
    node->prologue = code_program(c, node->prologue);
    node->epilogue = code_program(c, node->epilogue);
    switch (node->op) {
    case IG_OP_REDUCE:
        CODE_ENUM(c, node->reduce.kind, ig_reduce_kind_names);
        node->reduce.rank = code_int(c, node->reduce.rank, INGOT_MAX_RANK);
        ig_code_dims(c, node->reduce.extents, node->reduce.rank);
        break;
    case IG_OP_VIEW: code_view(c, &node->view); break;
    case IG_OP_CONCAT: node->concat_axis = code_int(c, node->concat_axis, INGOT_MAX_RANK); break;
    case IG_OP_CONV: code_conv(c, &node->conv); break;
    case IG_OP_PAD:
        CODE_ENUM(c, node->pad.mode, ig_pad_mode_names);
        ig_code_dims(c, node->pad.before, INGOT_MAX_RANK);
        node->pad.fill.integer = ig_code_signed(c, node->pad.fill.integer);
        break;
    case IG_OP_SOFTMAX:
    case IG_OP_NORM:
        node->normalize.axes = (unsigned)code_int(c, (int)node->normalize.axes, INT_MAX);
        node->normalize.epsilon = code_float(c, node->normalize.epsilon);
        break;
    case IG_OP_POOL:
        CODE_ENUM(c, node->pool.kind, ig_pool_kind_names);
        code_window(c, &node->pool.window);
        break;
    case IG_OP_RESIZE: code_resize(c, &node->resize); break;
    case IG_OP_NMS:
        node->overlap.format =
            (ingot_box_format)code_int(c, (int)node->overlap.format, INGOT_BOX_CENTRE);
        node->overlap.distance_power = code_float(c, node->overlap.distance_power);
        break;
    case IG_OP_SCATTER:
    case IG_OP_PREFIX:
    case IG_OP_SORT:
        CODE_ENUM(c, node->irregular.kind, ig_reduce_kind_names);
        node->irregular.replaces = code_int(c, node->irregular.replaces, 1);
        node->irregular.descending = code_int(c, node->irregular.descending, 1);
        break;
    case IG_OP_PLUGIN: code_plugin(c, &node->plugin); break;
    case IG_OP_FRAMES: code_frames(c, &node->frames); break;
    default: break;
    }
}
