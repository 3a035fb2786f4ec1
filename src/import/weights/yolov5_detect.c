/* YOLOv5's heads, decoded as its own ONNX export decodes them. */
#include "graph/expr.h"
#include "import/weights/yolov5.h"

#include <inttypes.h>

enum { BATCH, ANCHOR, ROW, COLUMN, FIELD, RANK };
enum { X, Y, WIDTH, HEIGHT, OBJECTNESS, FIRST_CLASS };

typedef struct {
    ig_value *sizes; /* [levels, anchors, 2] */
    bool in_cells;   /* and not in pixels */
    int64_t count;
} anchors;

/* Old releases decode with `anchor_grid`, and tensorrtx's script adds it to newer ones. */
static anchors read_anchors(ig_assembler *a, const char *module, int levels)
{
    bool in_cells = !ig_has_key(a, module, "anchor_grid");
    const char *field = in_cells ? "anchors" : "anchor_grid";
    ig_ignore_key(a, module, "anchors");
    ig_value *sizes = ig_key_value(a, module, field, (ingot_shape){3, {levels, -1, 2}});
    return (anchors){sizes, in_cells, ig_key_count(a, module, field) / levels / 2};
}

static ig_value *decode(ig_builder *b, ig_value *raw, anchors known, int level, int64_t stride)
{
    ig_expr *e = &(ig_expr){.b = b};
    ig_reg field = ig_expr_coord(e, INGOT_INT32, FIELD);
    ig_reg value = ig_expr_unary(e, IG_SIGMOID, ig_expr_load(e, raw));
    ig_reg twice = ig_expr_with(e, IG_MUL, value, 2);
    ig_reg cell = ig_expr_select(e, ig_expr_with(e, IG_EQUAL, field, X),
                                 ig_expr_coord(e, INGOT_FLOAT32, COLUMN),
                                 ig_expr_coord(e, INGOT_FLOAT32, ROW));
    ig_reg centre = ig_expr_with(
        e, IG_MUL, ig_expr_binary(e, IG_ADD, twice, ig_expr_with(e, IG_SUB, cell, 0.5)),
        (double)stride);
    ig_reg at[] = {ig_expr_integer(e, INGOT_INT32, level), ig_expr_coord(e, INGOT_INT32, ANCHOR),
                   ig_expr_with(e, IG_SUB, field, WIDTH)};
    ig_reg anchor = ig_expr_with(e, IG_MUL, ig_expr_fetch(e, known.sizes, at),
                                 known.in_cells ? (double)stride : 1);
    ig_reg size = ig_expr_binary(e, IG_MUL, ig_expr_binary(e, IG_MUL, twice, twice), anchor);
    ig_reg box = ig_expr_select(e, ig_expr_with(e, IG_LESS, field, WIDTH), centre, size);
    return ig_map(e, ig_expr_select(e, ig_expr_with(e, IG_LESS, field, OBJECTNESS), box, value),
                  &raw->type);
}

static ig_value *head(ig_assembler *a, const char *module, ig_value *x, anchors known, int level,
                      int64_t stride)
{
    ig_builder *b = &a->b;
    int64_t filters = ig_key_count(a, module, "bias");
    x = ig_conv_module(a, module, x, filters, ig_module_window(a, 1, 1, 0));
    if (!ig_builder_ok(b)) return x;
    if (filters % known.count || filters / known.count <= FIRST_CLASS)
        return ig_builder_fail(b, INGOT_INVALID_FILE,
                               "its %" PRId64 " filters are not a box, a score and classes for "
                               "each of %" PRId64 " anchors",
                               filters, known.count);
    ig_add_name(b, module, x);
    const ig_dim *dims = x->type.dims;
    ig_dim split[RANK] = {dims[0], ig_dim_const(b->dims, known.count),
                          ig_dim_const(b->dims, filters / known.count), dims[2], dims[3]};
    x = ig_transpose(b, ig_reshape(b, x, RANK, split), (int[]){0, 1, 3, 4, 2});
    x = decode(b, x, known, level, stride);
    ig_dim boxes = ig_dim_product(b->dims, x->type.dims + ANCHOR, FIELD - ANCHOR);
    return ig_reshape(b, x, 3, (ig_dim[]){split[0], boxes, split[2]});
}

/* tensorrtx's script records them, which checks the layout. */
static void check_strides(ig_assembler *a, const char *module, const int64_t *strides, int levels)
{
    if (!ig_has_key(a, module, "strides")) return;
    const ig_value *stated = ig_key_value(a, module, "strides", (ingot_shape){1, {levels}});
    for (int level = 0; level < levels && ig_builder_ok(&a->b); level++) {
        double stride = ig_get_real(stated->node->constant.data, INGOT_FLOAT32, level);
        if (stride != (double)strides[level])
            ig_builder_fail(&a->b, INGOT_UNSUPPORTED,
                            "'%s.strides' has %g for head %d, whose stride is %" PRId64, module,
                            stride, level, strides[level]);
    }
}

ig_value *ig_yolo_detect(ig_assembler *a, const char *module, ig_value *const *maps,
                         const int64_t *strides, int levels)
{
    ig_value *heads[IG_YOLO_MAX_LIST];
    ig_key_count(a, module, "m.0.weight");
    check_strides(a, module, strides, levels);
    anchors known = read_anchors(a, module, levels);
    for (int level = 0; level < levels; level++)
        heads[level] =
            head(a, ig_key(a, "%s.m.%d", module, level), maps[level], known, level, strides[level]);
    ig_begin_source(&a->b, module, "Detect");
    return ig_concat(&a->b, heads, levels, 1);
}
