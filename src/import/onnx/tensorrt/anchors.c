/* GridAnchor_TRT: an SSD's priors, as a constant for each level. */
#include "import/onnx/tensorrt/tensorrt.h"

enum { FIRST_LEVEL_ANCHORS = 3, MOST_LEVELS = 64, MOST_SIDE = 1 << 12, MOST_ANCHORS = 1 << 22 };
static const double SMALLEST_SCALE = 0.1;

typedef struct {
    int levels, ratio_count;
    double min_size, max_size, *ratios, *variances;
} grid;

static double scale_at(const grid *g, int level)
{
    if (level == g->levels) return 1;
    return level ? g->min_size + (g->max_size - g->min_size) * level / (g->levels - 1)
                 : g->min_size;
}

static void size_of(const grid *g, int level, int anchor, double size[2])
{
    bool square = anchor == g->ratio_count;
    double scale = square                  ? sqrt(scale_at(g, level) * scale_at(g, level + 1))
                   : level == 0 && !anchor ? SMALLEST_SCALE
                                           : scale_at(g, level);
    double stretch = square ? 1 : sqrt(g->ratios[anchor]);
    size[0] = scale * stretch;
    size[1] = scale / stretch;
}

static ig_value *level_of(ig_lowering *op, const grid *g, int level, double height, double width)
{
    ig_dims *pool = op->b->dims;
    int anchors = level ? g->ratio_count + 1 : FIRST_LEVEL_ANCHORS;
    if (fmin(height, width) < 1 || fmax(height, width) > MOST_SIDE || height != floor(height) ||
        width != floor(width) || height * width * anchors > MOST_ANCHORS)
        return IG_INVALID(op, "'featureMapShapes' has a map of %g x %g", height, width);
    int columns = (int)width, count = (int)height * columns * anchors;
    ig_type type = {
        INGOT_FLOAT32, 3, {ig_dim_const(pool, 2), ig_dim_const(pool, 4 * (int64_t)count), IG_ONE}};
    float(*boxes)[4];
    ig_value *priors = ig_const_new(op->b, &type, (void **)&boxes);
    for (int i = 0; boxes && i < count; i++) {
        int column = i / anchors % columns, row = i / anchors / columns;
        double size[2], centre[] = {(column + 0.5) / width, (row + 0.5) / height};
        size_of(g, level, i % anchors, size);
        for (int k = 0; k < 4; k++) {
            boxes[i][k] = (float)(centre[k % 2] + size[k % 2] * (k < 2 ? -0.5 : 0.5));
            boxes[count + i][k] = (float)g->variances[k];
        }
    }
    return priors;
}

/* Graphs that were cut from TensorFlow's give it an input, which it does not read. */
ig_value *ig_trt_grid_anchors(ig_lowering *op)
{
    grid g = {.levels = (int)ig_trt_whole(op, "numLayers", 6, 1, MOST_LEVELS),
              .variances = (double[]){0.1, 0.1, 0.2, 0.2}};
    g.min_size = ig_trt_real(op, "minSize", 0.2);
    g.max_size = ig_trt_real(op, "maxSize", 0.95);
    g.ratio_count = ig_trt_list(op, "aspectRatios", &g.ratios);
    bool positive = g.min_size > 0 && g.max_size > 0;
    for (int i = 0; i < g.ratio_count; i++) positive &= g.ratios[i] > 0;
    if (g.ratio_count < FIRST_LEVEL_ANCHORS || !positive)
        return IG_INVALID(op, "it needs at least 3 'aspectRatios', and they, 'minSize' and "
                              "'maxSize' must be positive");
    int variance_count = ig_trt_list(op, "variance", &g.variances);
    if (variance_count && variance_count != 4)
        return IG_INVALID(op, "'variance' must be 4 numbers");
    int sides = op->variant == IG_TRT_RECTANGLES ? 2 : 1;
    double *shapes;
    if (ig_trt_list(op, "featureMapShapes", &shapes) != sides * g.levels ||
        op->node->output_count != g.levels)
        return IG_INVALID(
            op,
            "'numLayers' is %d, so it needs as many outputs, and %d numbers in 'featureMapShapes'",
            g.levels, sides * g.levels);
    for (int level = 0; level < g.levels; level++, shapes += sides)
        op->outputs[level] = level_of(op, &g, level, shapes[0], shapes[sides - 1]);
    return op->outputs[0];
}
