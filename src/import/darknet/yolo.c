/* [yolo]: a head's map to rows of x, y, width and height in the input's pixels, objectness and
 * classes. The rows go by the map's row, then its column, then the anchor. */
#include "import/darknet/network.h"

#include <inttypes.h>
#include <string.h>

enum { BATCH_AXIS, ROW_AXIS, COLUMN_AXIS, ANCHOR_AXIS, FIELD_AXIS };
enum { X, Y, WIDTH, HEIGHT, OBJECTNESS, FIRST_CLASS };

typedef struct {
    int64_t anchor_count, fields;
    double *mask; /* NULL for all anchors */
    double *sizes;
    double scale_x_y, strides[2];
    bool new_coords;
} head;

static size_t anchor_at(const head *h, int64_t index)
{
    return (size_t)(h->mask ? h->mask[index] : (double)index);
}

static void read_anchors(ig_darknet *net, head *h)
{
    int64_t total = ig_darknet_whole(net, "num", 1, 1);
    size_t masked = ig_darknet_list(net, "mask", true, &h->mask);
    size_t numbers = ig_darknet_list(net, "anchors", false, &h->sizes);
    h->anchor_count = masked ? (int64_t)masked : total;
    for (size_t i = 0; i < masked; i++)
        if (h->mask[i] < 0 || h->mask[i] >= (double)total)
            ig_darknet_fail(net, INGOT_INVALID_FILE, "mask",
                            "names anchor %.0f, but 'num' is %" PRId64, h->mask[i], total);
    for (int64_t i = 0; i < h->anchor_count && ig_builder_ok(&net->b); i++)
        if (2 * anchor_at(h, i) + 2 > numbers)
            ig_darknet_fail(net, INGOT_INVALID_FILE, "anchors",
                            "has no width and height in 'anchors' for anchor %zu", anchor_at(h, i));
}

/* Darknet's "greedynms" is not plain IoU either. */
static float distance_power(ig_darknet *net)
{
    const char *kind = ig_darknet_word(net, "nms_kind", "default");
    if (strcmp(kind, "greedynms") == 0) return 0.6F;
    if (strcmp(kind, "diounms") == 0) {
        double power = ig_darknet_real(net, "beta_nms", 0.6);
        if (power >= 0.001 && power <= 1000) return (float)power;
        ig_darknet_fail(net, INGOT_INVALID_FILE, "beta_nms", "must be from 0.001 to 1000");
    } else if (strcmp(kind, "default") != 0) {
        ig_darknet_fail(net, INGOT_UNSUPPORTED, "nms_kind",
                        "is not supported; Ingot knows default, greedynms and diounms");
    }
    return 0;
}

/* [anchors, 4]: what each activated value is multiplied by. */
static ig_value *gains_of(ig_builder *b, const head *h, const ig_type *cells)
{
    ig_type type = {INGOT_FLOAT32, 2, {cells->dims[ANCHOR_AXIS], cells->dims[FIELD_AXIS]}};
    float *row;
    ig_value *gains = ig_const_new(b, &type, (void **)&row);
    for (int64_t a = 0; row && a < h->anchor_count; a++, row += OBJECTNESS) {
        for (int side = 0; side < 2; side++) {
            row[X + side] = (float)(h->scale_x_y * h->strides[side]);
            row[WIDTH + side] =
                (float)h->sizes[2 * anchor_at(h, a) + (size_t)side] * (h->new_coords ? 4.0F : 1.0F);
        }
    }
    return ig_broadcast(b, gains, cells->rank, cells->dims);
}

static ig_reg cell_start(ig_expr *e, const head *h, int side)
{
    ig_reg cell = ig_expr_coord(e, INGOT_FLOAT32, side == X ? COLUMN_AXIS : ROW_AXIS);
    return ig_expr_with(e, IG_MUL, ig_expr_with(e, IG_SUB, cell, (h->scale_x_y - 1) / 2),
                        h->strides[side]);
}

static ig_value *decode_boxes(ig_builder *b, const head *h, ig_value *cells)
{
    ig_expr e = {.b = b};
    ig_reg raw = ig_expr_load(&e, cells), field = ig_expr_coord(&e, INGOT_FLOAT32, FIELD_AXIS);
    ig_reg share = h->new_coords ? raw : ig_expr_unary(&e, IG_SIGMOID, raw);
    ig_reg size =
        h->new_coords ? ig_expr_binary(&e, IG_MUL, raw, raw) : ig_expr_unary(&e, IG_EXP, raw);
    ig_reg is_centre = ig_expr_with(&e, IG_LESS, field, WIDTH);
    ig_reg value = ig_expr_select(&e, is_centre, share, size);
    value = ig_expr_binary(&e, IG_MUL, value, ig_expr_load(&e, gains_of(b, h, &cells->type)));
    ig_reg left = cell_start(&e, h, X), top = cell_start(&e, h, Y);
    ig_reg start = ig_expr_select(&e, ig_expr_with(&e, IG_LESS, field, Y), left, top);
    ig_reg centre = ig_expr_binary(&e, IG_ADD, value, start);
    return ig_map(&e, ig_expr_select(&e, is_centre, centre, value), &cells->type);
}

static ig_value *decode(ig_builder *b, const head *h, ig_value *cells)
{
    ig_dim four = ig_dim_const(b->dims, OBJECTNESS),
           rest = ig_dim_const(b->dims, h->fields - OBJECTNESS);
    ig_value *boxes = decode_boxes(b, h, ig_slice(b, cells, FIELD_AXIS, IG_ZERO, four, 1));
    ig_value *scores = ig_slice(b, cells, FIELD_AXIS, four, rest, 1);
    if (!h->new_coords) scores = ig_unary(b, IG_SIGMOID, scores);
    return ig_concat(b, (ig_value *[]){boxes, scores}, 2, FIELD_AXIS);
}

ig_value *ig_darknet_add_head(ig_darknet *net)
{
    ig_builder *b = &net->b;
    ig_value *x = ig_darknet_previous(net);
    head h = {.fields = FIRST_CLASS + ig_darknet_whole(net, "classes", 20, 1)};
    h.scale_x_y = ig_darknet_real(net, "scale_x_y", 1);
    h.new_coords = ig_darknet_whole(net, "new_coords", 0, 0);
    read_anchors(net, &h);
    net->distance_power = distance_power(net);
    if (ig_darknet_size(net, x, 1) != h.anchor_count * h.fields)
        ig_darknet_fail(net, INGOT_INVALID_FILE, "classes",
                        "needs filters=%" PRId64 " in the layer before, which is %" PRId64
                        " anchors x (5 + classes), but that has %" PRId64,
                        h.anchor_count * h.fields, h.anchor_count, ig_darknet_size(net, x, 1));
    if (net->head_count && ig_darknet_size(net, net->heads[0], 2) != h.fields)
        ig_darknet_fail(net, INGOT_UNSUPPORTED, "classes",
                        "differs from the first [yolo], which has %" PRId64 " classes",
                        ig_darknet_size(net, net->heads[0], 2) - FIRST_CLASS);
    if (!ig_builder_ok(b)) return NULL;
    h.strides[X] = (double)net->width / (double)ig_darknet_size(net, x, 3);
    h.strides[Y] = (double)net->height / (double)ig_darknet_size(net, x, 2);
    const ig_dim *dims = x->type.dims;
    ig_dim cells[] = {dims[0], dims[2], dims[3], ig_dim_const(b->dims, h.anchor_count),
                      ig_dim_const(b->dims, h.fields)};
    ig_value *decoded =
        decode(b, &h, ig_reshape(b, ig_transpose(b, x, (int[]){0, 2, 3, 1}), 5, cells));
    ig_dim rows[] = {cells[BATCH_AXIS], ig_dim_product(b->dims, cells + ROW_AXIS, 3),
                     cells[FIELD_AXIS]};
    net->heads[net->head_count++] = ig_reshape(b, decoded, 3, rows);
    return NULL;
}
