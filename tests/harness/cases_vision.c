#include "graph/vision.h"
#include "harness/cases.h"

static void output_all(kit *k, const ig_value *first)
{
    for (int i = 0; first->node && i < first->node->output_count; i++)
        kit_output(k, first->node->outputs[i]);
}

static void ranking(kit *k, const test_case *self)
{
    (void)self;
    ig_value *x = kit_input(k, k->real, "?2 ?131 37");
    output_all(k, ig_masked_max(k->b, x, kit_input(k, INGOT_BOOL, "?2 ?131")));
    output_all(k, ig_top_k(k->b, ig_slice(k->b, x, 1, IG_ONE, kit_dim(k, 2), 3), kit_dim(k, 5)));
}

static void suppression(kit *k, const test_case *self)
{
    (void)self;
    ig_value *operands[] = {kit_input(k, k->real, "?2 ?700 4"), kit_input(k, k->real, "?2 ?700"),
                            ig_const_integer(k->b, INGOT_INT32, 0),
                            ig_const_real(k->b, INGOT_FLOAT32, -0.2),
                            ig_const_real(k->b, INGOT_FLOAT32, 0.3)};
    output_all(k, ig_nms(k->b, operands, INGOT_BOX_CENTRE, kit_dim(k, 600)));
}

/* Scores that lie densely, and scores that lie label by label. */
static void labelled_suppression(kit *k, const test_case *self)
{
    (void)self;
    ig_value *operands[] = {kit_input(k, k->real, "?2 ?90 4"), kit_input(k, k->real, "?2 ?90 5"),
                            kit_input(k, INGOT_INT32, "5"), ig_const_real(k->b, INGOT_FLOAT32, 0.1),
                            ig_const_real(k->b, INGOT_FLOAT32, 0.1)};
    output_all(k, ig_nms_by(k->b, operands, (ig_overlap){INGOT_BOX_CENTRE, 0.6f}, kit_dim(k, 300)));
    operands[0] = kit_input(k, k->real, "?2 ?90 5 4");
    operands[1] = ig_transpose(k->b, kit_input(k, k->real, "?2 5 ?90"), (int[]){0, 2, 1});
    output_all(k, ig_nms(k->b, operands, INGOT_BOX_CORNERS, kit_dim(k, 300)));
    operands[4] = ig_const_real(k->b, INGOT_FLOAT32, IG_NO_SUPPRESSION);
    output_all(k, ig_nms(k->b, operands, INGOT_BOX_CORNERS, kit_dim(k, 40)));
}

/* More boxes than the kernel lists at once, and a mask that is the same for a whole picture. */
static void masked_suppression(kit *k, const test_case *self)
{
    (void)self;
    ig_value *operands[] = {kit_input(k, k->real, "?2 ?2100 4"),
                            kit_input(k, k->real, "?2 ?2100 3"), kit_input(k, INGOT_INT32, "3"),
                            ig_const_real(k->b, INGOT_FLOAT32, 0.3),
                            ig_const_real(k->b, INGOT_FLOAT32, 0.1)};
    ig_value *masks[] = {kit_input(k, INGOT_BOOL, "?2 ?2100"),
                         ig_const_integer(k->b, INGOT_BOOL, 0)};
    for (size_t i = 0; i < IG_COUNT(masks); i++)
        output_all(k, ig_nms_among(k->b, operands, masks[i], (ig_overlap){INGOT_BOX_CENTRE, 0},
                                   kit_dim(k, 100)));
}

/* The best of them are enough at first, and then too few, since nearly all are suppressed. */
static void crowded_suppression(kit *k, const test_case *self)
{
    (void)self;
    ig_value *operands[] = {kit_input(k, k->real, "1 ?1500 4"), kit_input(k, k->real, "1 ?1500 3"),
                            kit_input(k, INGOT_INT32, "3"), ig_const_real(k->b, INGOT_FLOAT32, -9),
                            NULL};
    const double ious[] = {0.3, -9, IG_NO_SUPPRESSION};
    for (size_t i = 0; i < IG_COUNT(ious); i++) {
        operands[4] = ig_const_real(k->b, INGOT_FLOAT32, ious[i]);
        output_all(k, ig_nms(k->b, operands, INGOT_BOX_CENTRE, kit_dim(k, 300)));
    }
}

/* A table holds addresses, so only the fill is checked here; the layers' own tests have pixels. */
static void empty_frames(kit *k, const test_case *self)
{
    (void)self;
    void *rows;
    ig_value *table = ig_const_new(
        k->b, &(ig_type){INGOT_INT64, 2, {kit_dim(k, 2), kit_dim(k, INGOT_FRAME_FIELDS)}}, &rows);
    const ig_dim *size = kit_input(k, INGOT_UINT8, "0 ?7 ?131")->type.dims;
    kit_output(
        k,
        ig_frames(k->b, table, size[1], size[2],
                  &(ingot_frame_target){
                      INGOT_PIXELS_BGR, k->real, {1, 2, 3}, {0, -1, 1}, 9, INGOT_SAMPLE_CORNERS}));
}

static const test_case cases[] = {
    {"masked max and top-k", FP32 | FP16 | SMALL, ranking},
    {"nms", FP32 | FP16 | SMALL, suppression},
    {"nms of labels", FP32 | FP16 | SMALL, labelled_suppression},
    {"nms under a mask", FP32 | FP16 | SMALL, masked_suppression},
    {"nms of thousands", FP32 | SMALL, crowded_suppression},
    {"frames", FP32 | FP16 | SMALL, empty_frames},
};
const case_table vision_cases = CASE_TABLE(cases);
