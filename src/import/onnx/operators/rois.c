/* Operators that pool regions of interest into a grid of bins.
 *
 * They reduce over [regions, bins down, bins across, C, samples down, samples across]. With the
 * channels last, as convolutions leave them, a sample's place is worked out once for all of them.
 */
#include "graph/control.h"
#include "import/onnx/fetching.h"
#include "import/onnx/interpolation.h"
#include "import/onnx/operators.h"

enum { REGIONS, BINS, CHANNELS = BINS + 2, SAMPLES, DOMAIN_RANK = SAMPLES + 2 };

/* In what follows, `side` is 0 for down and 1 for across. */
static ig_reg picture_size(ig_lowering *op, ig_expr *e, const ig_type *domain, int side)
{
    return ig_expr_dim(e, domain->dtype, op->inputs[0]->type.dims[2 + side]);
}

static ig_reg scaled_coordinate(ig_lowering *op, ig_expr *e, const ig_type *domain, int column)
{
    ig_reg x = ig_onnx_load_entry(e, op->inputs[1], 1, column, (int[]){REGIONS, -1}, domain);
    return ig_expr_with(e, IG_MUL, x, ig_onnx_float(op, "spatial_scale", 1));
}

/* The most samples that any bin needs along each side, which a run reads. */
static void count_samples(ig_lowering *op, ig_type *domain,
                          ig_reg (*needed)(ig_lowering *, ig_expr *, const ig_type *, int))
{
    ig_type bins = {domain->dtype, CHANNELS, {domain->dims[0], domain->dims[1], domain->dims[2]}};
    ig_value *most[2];
    for (int side = 0; side < 2; side++) {
        ig_expr e = {.b = op->b};
        ig_reg count = ig_expr_cast(&e, INGOT_INT64, needed(op, &e, &bins, side));
        ig_type counts = bins;
        counts.dtype = INGOT_INT64;
        most[side] = ig_onnx_fold_last(&e, IG_REDUCE_MAX, count, &counts, counts.rank);
        most[side] = ig_reshape(op->b, most[side], 1, (ig_dim[]){IG_ONE});
    }
    const ig_dim *read =
        ig_read_sizes(op->b, ig_concat(op->b, most, 2, 0), "samples", 1, IG_SYMBOL_MAX);
    for (int side = 0; read && side < 2; side++) domain->dims[SAMPLES + side] = read[side];
}

/* Checks the input and the regions. The caller fills in the bins and the samples. */
static ig_type start_domain(ig_lowering *op, int columns, const char *problem)
{
    ig_value *x = op->inputs[0], *regions = op->inputs[1];
    ig_type domain = {x->type.dtype,
                      DOMAIN_RANK,
                      {regions->type.dims[0], IG_ONE, IG_ONE, x->type.dims[1], IG_ONE, IG_ONE}};
    ig_dim wanted[] = {domain.dims[REGIONS], ig_dim_const(op->b->dims, columns)};
    if (ig_onnx_check_rank(op, x, 4, 4) && ig_onnx_check_same_type(op, x, regions) &&
        ig_onnx_check_shape(op, regions, 2, wanted, problem))
        ig_onnx_check_fetchable(op, x, &domain);
    return domain;
}

static ig_value *fold_samples(ig_expr *e, ig_reduce_kind kind, ig_reg term, const ig_type *domain)
{
    ig_value *y = ig_onnx_fold_last(e, kind, term, domain, 2);
    return ig_transpose(e->b, y, (int[]){REGIONS, CHANNELS, BINS, BINS + 1});
}

/* ---- RoiAlign ---- */

typedef struct {
    ig_reg start, length, samples;
} aligned_bin;

static aligned_bin align_bin(ig_lowering *op, ig_expr *e, const ig_type *domain, int side)
{
    static const char *const MAPPINGS[] = {"half_pixel", "output_half_pixel", NULL};
    bool shifted =
        ig_onnx_choice(op, "coordinate_transformation_mode", MAPPINGS) == 0 && op->opset >= 16;
    ingot_dtype real = domain->dtype;
    ig_reg ends[2];
    for (int i = 0; i < 2; i++)
        ends[i] = ig_expr_with(e, IG_SUB, scaled_coordinate(op, e, domain, 2 * i + 1 - side),
                               shifted ? 0.5 : 0);
    ig_reg length = ig_expr_binary(e, IG_SUB, ends[1], ends[0]);
    if (!shifted) length = ig_expr_with(e, IG_MAX, length, 1);
    length = ig_expr_binary(e, IG_DIV, length, ig_expr_dim(e, real, domain->dims[BINS + side]));
    ig_reg offset = ig_expr_binary(e, IG_MUL, ig_expr_coord(e, real, BINS + side), length);
    int64_t ratio = ig_onnx_int(op, "sampling_ratio", 0);
    return (aligned_bin){ig_expr_binary(e, IG_ADD, ends[0], offset), length,
                         ratio ? ig_expr_real(e, real, (double)ratio)
                               : ig_expr_unary(e, IG_CEIL, length)};
}

/* A bin that sets its own number of samples has them over half a point apart. So however far it
 * reaches, few fall on the picture: those, and this many around them, are all that is visited. */
enum { SAMPLES_AROUND = 10 };

static ig_reg samples_to_visit(ig_lowering *op, ig_expr *e, const ig_type *domain, int side)
{
    ig_reg most = ig_expr_with(e, IG_MUL, picture_size(op, e, domain, side), 2);
    return ig_expr_binary(e, IG_MIN, align_bin(op, e, domain, side).samples,
                          ig_expr_with(e, IG_ADD, most, SAMPLES_AROUND));
}

static ig_reg samples_to_skip(ig_expr *e, aligned_bin bin)
{
    ig_reg before = ig_expr_binary(e, IG_MUL, ig_expr_unary(e, IG_NEG, bin.start), bin.samples);
    before = ig_expr_unary(e, IG_FLOOR, ig_expr_binary(e, IG_DIV, before, bin.length));
    before = ig_expr_binary(e, IG_MIN, before, bin.samples);
    return ig_expr_with(e, IG_MAX, ig_expr_with(e, IG_SUB, before, 0.5 * SAMPLES_AROUND - 1), 0);
}

/* Sets the sample's taps along one side, and returns whether it counts. A sample past the bin's
 * last repeats that one, which a maximum may count again. */
static ig_reg place_sample(ig_lowering *op, ig_sample *s, const ig_type *domain, int side,
                           aligned_bin bin)
{
    ig_expr *e = &s->e;
    ig_reg number = ig_expr_coord(e, domain->dtype, SAMPLES + side);
    ig_reg counts = ig_expr_integer(e, INGOT_BOOL, 1);
    if (ig_onnx_int(op, "sampling_ratio", 0) == 0) {
        ig_reg wanted = ig_expr_binary(e, IG_ADD, number, samples_to_skip(e, bin));
        number = ig_expr_binary(e, IG_MIN, wanted, ig_expr_with(e, IG_SUB, bin.samples, 1));
        if (s->combine == IG_MAX) wanted = ig_expr_real(e, domain->dtype, 0);
        counts = ig_expr_binary(e, IG_LESS, wanted, bin.samples);
    }
    ig_reg place = ig_expr_binary(e, IG_MUL, ig_expr_with(e, IG_ADD, number, 0.5), bin.length);
    place = ig_expr_binary(e, IG_ADD, bin.start, ig_expr_binary(e, IG_DIV, place, bin.samples));
    ig_reg size = picture_size(op, e, domain, side);
    ig_reg near = ig_onnx_within(e, place, ig_expr_real(e, domain->dtype, -1), size);
    place = ig_expr_binary(e, IG_MIN, ig_expr_with(e, IG_MAX, place, 0),
                           ig_expr_with(e, IG_SUB, size, 1));
    s->axes[2 + side] = ig_onnx_taps_around(e, place, IG_RESIZE_LINEAR);
    return ig_expr_binary(e, IG_AND, counts, near);
}

/* Mode 'max' is ONNX's: the largest weighted point, not the largest sample. */
static ig_value *lower_roi_align(ig_lowering *op)
{
    static const char *const MODES[] = {"avg", "max", NULL};
    ig_value *x = op->inputs[0], *pictures = op->inputs[2];
    bool largest = ig_onnx_choice(op, "mode", MODES) == 1;
    ig_type domain = start_domain(op, 4, "a region needs four coordinates");
    domain.dims[BINS] = ig_onnx_positive_attribute(op, "output_height");
    domain.dims[BINS + 1] = ig_onnx_positive_attribute(op, "output_width");
    if (!ig_onnx_check_indices(op, pictures) ||
        !ig_onnx_check_shape(op, pictures, 1, domain.dims, "each region needs a batch index"))
        return x;
    if (ig_onnx_int(op, "sampling_ratio", 0) == 0)
        count_samples(op, &domain, samples_to_visit);
    else
        domain.dims[SAMPLES] = domain.dims[SAMPLES + 1] =
            ig_onnx_positive_attribute(op, "sampling_ratio");
    ig_sample s = {
        .e.b = op->b, .x = x, .padding = IG_OUTSIDE_BORDER, .combine = largest ? IG_MAX : IG_ADD};
    ig_expr *e = &s.e;
    ig_reg counts = ig_expr_integer(e, INGOT_BOOL, 1), share = ig_expr_real(e, domain.dtype, 1);
    for (int side = 0; side < 2; side++) {
        aligned_bin bin = align_bin(op, e, &domain, side);
        counts = ig_expr_binary(e, IG_AND, counts, place_sample(op, &s, &domain, side, bin));
        if (!largest) share = ig_expr_binary(e, IG_DIV, share, bin.samples);
    }
    s.at[0] = ig_onnx_load_along(e, pictures, (int[]){REGIONS}, &domain);
    s.at[1] = ig_expr_coord(e, INGOT_INT32, CHANNELS);
    ig_reg term =
        ig_onnx_or_zero(e, counts, ig_expr_binary(e, IG_MUL, ig_onnx_blend(&s, 2), share));
    return fold_samples(e, largest ? IG_REDUCE_MAX : IG_REDUCE_SUM, term, &domain);
}

/* ---- MaxRoiPool ---- */

/* Halves go away from zero. */
static ig_reg rounded(ig_expr *e, ig_reg x)
{
    ig_reg size =
        ig_expr_unary(e, IG_FLOOR, ig_expr_with(e, IG_ADD, ig_expr_unary(e, IG_ABS, x), 0.5));
    return ig_expr_select(e, ig_expr_with(e, IG_LESS, x, 0), ig_expr_unary(e, IG_NEG, size), size);
}

/* The first point of a bin, or with `end` the one after its last. */
static ig_reg bin_edge(ig_lowering *op, ig_expr *e, const ig_type *domain, int side, bool end)
{
    ig_reg first = rounded(e, scaled_coordinate(op, e, domain, 2 - side));
    ig_reg last = rounded(e, scaled_coordinate(op, e, domain, 4 - side));
    ig_reg length = ig_expr_with(e, IG_ADD, ig_expr_binary(e, IG_SUB, last, first), 1);
    length = ig_expr_binary(e, IG_DIV, ig_expr_with(e, IG_MAX, length, 1),
                            ig_expr_dim(e, domain->dtype, domain->dims[BINS + side]));
    ig_reg bin = ig_expr_with(e, IG_ADD, ig_expr_coord(e, domain->dtype, BINS + side), end);
    ig_reg edge =
        ig_expr_unary(e, end ? IG_CEIL : IG_FLOOR, ig_expr_binary(e, IG_MUL, bin, length));
    edge = ig_expr_with(e, IG_MAX, ig_expr_binary(e, IG_ADD, edge, first), 0);
    return ig_expr_binary(e, IG_MIN, edge, picture_size(op, e, domain, side));
}

static ig_reg points_in_bin(ig_lowering *op, ig_expr *e, const ig_type *domain, int side)
{
    ig_reg first = bin_edge(op, e, domain, side, false);
    return ig_expr_binary(e, IG_SUB, bin_edge(op, e, domain, side, true), first);
}

/* A bin that is smaller than the largest repeats its last point, and an empty one gives 0. */
static ig_value *lower_max_roi_pool(ig_lowering *op)
{
    ig_type domain = start_domain(op, 5, "a region needs a batch index and four coordinates");
    int64_t bins[2];
    if (!ig_onnx_list_attribute(op, "pooled_shape", 2, 1, bins))
        IG_INVALID(op, "'pooled_shape' is missing");
    if (!ig_builder_ok(op->b)) return op->inputs[0];
    for (int side = 0; side < 2; side++)
        domain.dims[BINS + side] = ig_dim_const(op->b->dims, bins[side]);
    count_samples(op, &domain, points_in_bin);
    ig_expr e = {.b = op->b};
    ig_reg picture = ig_onnx_load_along(&e, op->inputs[1], (int[]){REGIONS, -1}, &domain);
    ig_reg at[4] = {ig_expr_cast(&e, INGOT_INT32, picture),
                    ig_expr_coord(&e, INGOT_INT32, CHANNELS)};
    ig_reg filled = ig_expr_integer(&e, INGOT_BOOL, 1);
    for (int side = 0; side < 2; side++) {
        ig_reg first = bin_edge(op, &e, &domain, side, false),
               end = bin_edge(op, &e, &domain, side, true);
        ig_reg point =
            ig_expr_binary(&e, IG_ADD, first, ig_expr_coord(&e, domain.dtype, SAMPLES + side));
        point = ig_expr_binary(&e, IG_MIN, point, ig_expr_with(&e, IG_SUB, end, 1));
        at[2 + side] = ig_expr_cast(&e, INGOT_INT32, point);
        filled = ig_expr_binary(&e, IG_AND, filled, ig_expr_binary(&e, IG_LESS, first, end));
    }
    ig_reg term = ig_onnx_or_zero(&e, filled, ig_expr_fetch(&e, op->inputs[0], at));
    return fold_samples(&e, IG_REDUCE_MAX, term, &domain);
}

const ig_onnx_operator ig_onnx_rois[] = {
    {"MaxRoiPool", lower_max_roi_pool, 2, 2, IG_TAKES_FLOAT, 0},
    {"RoiAlign", lower_roi_align, 3, 3, IG_TAKES_FLOAT, 0},
    {0},
};
