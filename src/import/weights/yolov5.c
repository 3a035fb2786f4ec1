/* YOLOv5's modules. */
#include "import/weights/yolov5.h"

#include "base/sizes.h"

#include <inttypes.h>
#include <strings.h>

enum { MAX_STRIDE = 1 << 16 };
static const double EPSILON = 1e-3;
static const float LEAK = 0.1F;

const char *const ig_yolo_kind_names[IG_YOLO_KIND_COUNT] = {
    "Focus", "Conv", "C3", "BottleneckCSP", "SPP", "SPPF", "nn.Upsample", "Concat", "Detect"};

typedef struct {
    const char *name, *onnx_name;
    float factor;
} activation;

static const activation ACTIVATIONS[] = {{"silu", "Swish", 1},
                                         {"hardswish", "HardSwish", 0},
                                         {"leaky", "LeakyRelu", LEAK},
                                         {"relu", "Relu", 0},
                                         {"mish", "Mish", 0}};

typedef struct {
    ig_assembler *a;
    const activation *act;
    bool fused; /* the batch norms have been folded into the convolutions */
} yolo;

static int64_t count_filters(const yolo *y, const char *module)
{
    return ig_key_count(y->a, module, y->fused ? "conv.bias" : "bn.weight");
}

static ig_value *conv_over(const yolo *y, const char *module, ig_value *x, ig_window window)
{
    ig_assembler *a = y->a;
    x = ig_conv_module(a, ig_key(a, "%s.conv", module), x, count_filters(y, module), window);
    if (!y->fused) x = ig_norm_module(a, ig_key(a, "%s.bn", module), x, EPSILON);
    return ig_activate(&a->b, x, y->act->onnx_name, y->act->factor);
}

static ig_value *conv(const yolo *y, const char *module, const char *part, ig_value *x, int taps)
{
    return conv_over(y, ig_key(y->a, "%s.%s", module, part), x,
                     ig_module_window(y->a, taps, 1, taps / 2));
}

/* The four phases of the picture as channels, with the row changing first. */
static ig_value *phases(ig_builder *b, ig_value *x)
{
    ig_value *parts[4];
    for (int i = 0; i < 4; i++) {
        parts[i] = x;
        for (int axis = 2; axis < 4; axis++) {
            ig_dim half = ig_dim_div(b->dims, x->type.dims[axis], ig_dim_const(b->dims, 2));
            parts[i] = ig_slice(b, parts[i], axis, i >> (axis - 2) & 1 ? IG_ONE : IG_ZERO, half, 2);
        }
    }
    return ig_concat(b, parts, 4, 1);
}

static ig_value *bottlenecks(const yolo *y, const char *owner, ig_value *x, bool adds_input)
{
    ig_assembler *a = y->a;
    for (int i = 0; ig_builder_ok(&a->b); i++) {
        const char *module = ig_key(a, "%s.m.%d", owner, i);
        if (i > 0 && !ig_has_key(a, module, "cv1.conv.weight") &&
            !ig_has_key(a, module, "cv2.conv.weight"))
            break;
        ig_value *branch = conv(y, module, "cv2", conv(y, module, "cv1", x, 1), 3);
        x = adds_input ? ig_binary(&a->b, IG_ADD, x, branch) : branch;
    }
    return x;
}

static ig_value *c3(const yolo *y, const char *module, ig_value *x, bool adds_input)
{
    ig_value *deep = bottlenecks(y, module, conv(y, module, "cv1", x, 1), adds_input);
    ig_value *parts[] = {deep, conv(y, module, "cv2", x, 1)};
    return conv(y, module, "cv3", ig_concat(&y->a->b, parts, 2, 1), 1);
}

static ig_value *csp(const yolo *y, const char *module, ig_value *x, bool adds_input)
{
    ig_assembler *a = y->a;
    ig_value *deep = bottlenecks(y, module, conv(y, module, "cv1", x, 1), adds_input), *parts[2];
    int64_t filters = ig_channels_of(a, deep);
    ig_window point = ig_module_window(a, 1, 1, 0);
    parts[0] = ig_conv_module(a, ig_key(a, "%s.cv3", module), deep, filters, point);
    parts[1] = ig_conv_module(a, ig_key(a, "%s.cv2", module), x, filters, point);
    x = ig_norm_module(a, ig_key(a, "%s.bn", module), ig_concat(&a->b, parts, 2, 1), EPSILON);
    return conv(y, module, "cv4", ig_activate(&a->b, x, "LeakyRelu", LEAK), 1);
}

/* A pool of a pool is a wider pool, for less work. */
static ig_value *pyramid(const yolo *y, const char *module, ig_value *x, const int *sizes,
                         int count)
{
    ig_assembler *a = y->a;
    ig_value *parts[IG_YOLO_MAX_LIST + 1] = {conv(y, module, "cv1", x, 1)};
    ig_begin_source(&a->b, ig_key(a, "%s.m", module), "MaxPool2d");
    for (int i = 0; i < count; i++) {
        bool widens = i > 0 && sizes[i] > sizes[i - 1];
        int taps = widens ? sizes[i] - sizes[i - 1] + 1 : sizes[i];
        ig_pool pool = {IG_POOL_MAX, ig_module_window(a, taps, 1, taps / 2)};
        parts[i + 1] = ig_pool_over(&a->b, parts[widens ? i : 0], &pool, false);
    }
    return conv(y, module, "cv2", ig_concat(&a->b, parts, count + 1, 1), 1);
}

static ig_value *build_module(const yolo *y, const char *name, const ig_yolo_module *m,
                              ig_value *const *inputs, const int64_t *strides)
{
    ig_assembler *a = y->a;
    ig_value *x = inputs[0];
    ig_window window = ig_module_window(a, m->taps, m->stride, m->padding);
    ig_begin_source(&a->b, name, ig_yolo_kind_names[m->kind]);
    switch (m->kind) {
    case IG_YOLO_FOCUS: return conv_over(y, ig_key(a, "%s.conv", name), phases(&a->b, x), window);
    case IG_YOLO_CONV: return conv_over(y, name, x, window);
    case IG_YOLO_C3: return c3(y, name, x, m->adds_input);
    case IG_YOLO_CSP: return csp(y, name, x, m->adds_input);
    case IG_YOLO_SPP: return pyramid(y, name, x, m->pools, m->pool_count);
    case IG_YOLO_SPPF:
        return pyramid(y, name, x, (int[]){m->taps, 2 * m->taps - 1, 3 * m->taps - 2}, 3);
    case IG_YOLO_UPSAMPLE: return ig_doubled(a, x, IG_RESIZE_NEAREST, IG_ASYMMETRIC);
    case IG_YOLO_CONCAT: return ig_concat(&a->b, inputs, m->from_count, 1);
    default: return ig_yolo_detect(a, name, inputs, strides, m->from_count);
    }
}

static const activation *choose_activation(ig_assembler *a, const ig_yolo_layout *layout)
{
    const char *name = layout->activation ? layout->activation : ig_stated(a, "activation");
    /* Later releases changed the activation within a BottleneckCSP too. */
    bool suits_csp = name && (strcasecmp(name, "leaky") == 0 || strcasecmp(name, "hardswish") == 0);
    for (int i = 0; i < layout->count && !suits_csp; i++)
        if (layout->modules[i].kind == IG_YOLO_CSP)
            ig_builder_fail(
                &a->b, INGOT_INVALID_FILE,
                "BottleneckCSP has the same keys in v2.0 and v3, but not the same activation: add "
                "'activation=leaky' (v2.0) or 'activation=hardswish' (v3) to [net] in "
                "the .cfg beside the weights, or export the checkpoint with "
                "export_weights.py");
    for (size_t i = 0; name && i < IG_COUNT(ACTIVATIONS); i++)
        if (strcasecmp(name, ACTIVATIONS[i].name) == 0) return &ACTIVATIONS[i];
    if (name)
        ig_builder_fail(&a->b, INGOT_UNSUPPORTED,
                        "the activation '%s' is not one of silu, hardswish, leaky, relu and mish",
                        name);
    return &ACTIVATIONS[0];
}

/* Fills in the stride of the picture and then of each module's result. Returns the largest. */
static int64_t find_strides(ig_assembler *a, const ig_yolo_layout *layout, int64_t *strides)
{
    int64_t largest = strides[0] = 1;
    for (int i = 0; i < layout->count && ig_builder_ok(&a->b); i++) {
        const ig_yolo_module *m = &layout->modules[i];
        int64_t stride = strides[m->from[0] + 1];
        if (m->kind == IG_YOLO_FOCUS || m->kind == IG_YOLO_CONV) stride *= m->stride;
        if (m->kind == IG_YOLO_FOCUS) stride *= 2;
        if (m->kind == IG_YOLO_UPSAMPLE) stride /= 2;
        if (stride < 1 || stride > MAX_STRIDE)
            ig_builder_fail(&a->b, INGOT_UNSUPPORTED, "module %d has a stride outside 1 to %d", i,
                            MAX_STRIDE);
        strides[i + 1] = stride;
        largest = ig_max(largest, stride);
    }
    return largest;
}

static ig_value *add_picture(yolo *y, const ig_yolo_module *stem, int64_t stride)
{
    ig_assembler *a = y->a;
    ig_builder *b = &a->b;
    bool focus = stem->kind == IG_YOLO_FOCUS;
    const char *module = focus ? "model.0.conv" : "model.0";
    y->fused = ig_has_key(a, module, "conv.bias") && !ig_has_key(a, module, "bn.weight");
    int64_t taps = ig_max((int64_t)stem->taps * stem->taps, 1) * (focus ? 4 : 1);
    int64_t channels = ig_key_count(a, module, "conv.weight") / taps / count_filters(y, module);
    ig_value *x = ig_picture_input(a, ig_max(channels, 1));
    const char *problem = ig_key(a, "the height and width must be multiples of %" PRId64, stride);
    for (int axis = 2; axis < 4; axis++)
        ig_add_guard(b, IG_GUARD_EQUAL,
                     ig_dim_mod(b->dims, x->type.dims[axis], ig_dim_const(b->dims, stride)),
                     IG_ZERO, problem, &x->type, NULL);
    return x;
}

static void describe(ig_assembler *a, const ig_yolo_layout *layout, const yolo *y, int64_t stride)
{
    int usual = stride > 32 ? 1280 : 640;
    ig_add_metadata(&a->b, "architecture", "YOLOv5");
    ig_add_metadata(&a->b, "activation", y->act->name);
    ig_add_metadata(&a->b, "stride", ig_key(a, "%" PRId64, stride));
    ig_add_metadata(&a->b, "imgsz",
                    ig_key(a, "[%d, %d]", layout->height ? layout->height : usual,
                           layout->width ? layout->width : usual));
}

void ig_assemble_yolov5(ig_assembler *a)
{
    ig_yolo_layout layout = {0};
    if (a->config.section_count) ig_yolo_layout_from_config(a, &layout);
    if (layout.count == 0) ig_yolo_layout_from_keys(a, &layout);
    if (!ig_builder_ok(&a->b)) return;
    yolo y = {a, choose_activation(a, &layout), false};
    int64_t strides[IG_YOLO_MAX_MODULES + 1] = {0}, largest = find_strides(a, &layout, strides);
    ig_value *results[IG_YOLO_MAX_MODULES + 1] = {add_picture(&y, layout.modules, largest)};
    for (int i = 0; i < layout.count && ig_builder_ok(&a->b); i++) {
        const ig_yolo_module *m = &layout.modules[i];
        const char *name = ig_key(a, "model.%d", i);
        ig_value *inputs[IG_YOLO_MAX_LIST] = {results[0]};
        int64_t input_strides[IG_YOLO_MAX_LIST] = {0};
        for (int k = 0; k < m->from_count; k++) {
            inputs[k] = results[m->from[k] + 1];
            input_strides[k] = strides[m->from[k] + 1];
        }
        results[i + 1] = build_module(&y, name, m, inputs, input_strides);
        ig_add_name(&a->b, name, results[i + 1]);
    }
    ig_add_output(&a->b, "output0", results[layout.count]);
    describe(a, &layout, &y, largest);
}
