#include "harness/cases.h"

#include <math.h>

typedef enum { UNMASKED, ADDED_MASK, LATER_KEYS_ONLY } mask_kind;

typedef struct {
    test_case head;
    const char *queries, *keys, *values, *mask;
    mask_kind kind;
} attention_case;

/* A query sees no key before its own place, so late queries start with nothing but -infinity. */
static ig_value *without_earlier_keys(kit *k, ig_value *scores)
{
    ig_expr e = {.b = k->b};
    int last = scores->type.rank - 1;
    ig_reg earlier = ig_expr_binary(&e, IG_LESS, ig_expr_coord(&e, INGOT_INT32, last),
                                    ig_expr_coord(&e, INGOT_INT32, last - 1));
    ig_reg hidden = ig_expr_real(&e, INGOT_FLOAT32, -INFINITY);
    return ig_map(&e, ig_expr_select(&e, earlier, hidden, ig_expr_load(&e, scores)), &scores->type);
}

static void attend(kit *k, const test_case *head)
{
    const attention_case *self = (const attention_case *)head;
    ig_value *queries = kit_with(k, IG_MUL, kit_input(k, INGOT_FLOAT32, self->queries), 0.5);
    ig_value *keys = ig_swap_last_axes(k->b, kit_input(k, INGOT_FLOAT32, self->keys));
    ig_value *values = kit_input(k, INGOT_FLOAT32, self->values);
    ig_value *scores = ig_matmul(k->b, queries, keys);
    if (self->kind == ADDED_MASK)
        scores = ig_binary(k->b, IG_ADD, scores, kit_input(k, INGOT_FLOAT32, self->mask));
    if (self->kind == LATER_KEYS_ONLY) scores = without_earlier_keys(k, scores);
    ig_value *weights = ig_softmax(k->b, scores, 1U << (scores->type.rank - 1));
    kit_output(k, kit_with(k, IG_MUL, ig_matmul(k->b, weights, values), 4));
}

// clang-format off
static const attention_case attentions[] = {
    {{"attention by mma alone", FP16 | SMALL, attend}, "?2 ?19 24", "?2 ?70 24", "?2 ?70 8", "?2 1 ?70", ADDED_MASK},
    {{"attention of heads", FP32 | FP16 | BF16, attend}, "?2 3 ?197 64", "?2 3 ?197 64", "?2 3 ?197 64", NULL, UNMASKED},
    {{"attention masked", FP16, attend}, "?2 ?130 32", "?2 ?131 32", "?2 ?131 32", NULL, LATER_KEYS_ONLY},
    {{"attention with a bias", FP16, attend}, "?3 2 ?49 40", "?3 1 ?128 40", "?3 1 ?128 72", "2 ?49 ?128", ADDED_MASK},
    {{"attention of long rows", FP16, attend}, "?1 192", "?67 192", "?67 192", NULL, UNMASKED},
};
// clang-format on
const case_table attention_cases = CASE_TABLE(attentions);
