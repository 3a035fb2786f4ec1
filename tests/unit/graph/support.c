#include "support.h"

#include "graph/attributes.h"
#include "graph/dims_pool.h"
#include "graph/phrase.h"
#include "graph/verify.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int open_builder(void **state)
{
    static ig_builder b;
    ig_builder_init(&b, ig_graph_create(NULL));
    *state = &b;
    return 0;
}

int close_builder(void **state)
{
    ig_graph_release(((ig_builder *)*state)->graph);
    return 0;
}

void reset(ig_builder *b)
{
    ig_graph_release(b->graph);
    ig_builder_init(b, ig_graph_create(NULL));
}

ig_dim dim_of(ig_builder *b, const char *size)
{
    if (!isalpha((unsigned char)*size)) return ig_dim_const(b->dims, strtoll(size, NULL, 10));
    for (int i = 0; i < b->dims->symbol_count; i++)
        if (strcmp(b->dims->symbols[i].name, size) == 0) return b->dims->symbols[i].dim;
    return ig_dim_symbol(b->dims, size, 1, 4096);
}

ig_type type_of(ig_builder *b, ingot_dtype dtype, const char *shape)
{
    ig_type type = {.dtype = dtype};
    char size[32];
    for (int used; sscanf(shape, "%31s%n", size, &used) == 1; shape += used)
        type.dims[type.rank++] = dim_of(b, size);
    return type;
}

ig_value *input_of(ig_builder *b, const char *name, const char *shape)
{
    ig_type type = type_of(b, INGOT_FLOAT32, shape);
    return ig_input(b, name, &type);
}

static double next_number(const char **text)
{
    char *end;
    double number = strtod(*text, &end);
    assert_ptr_not_equal(end, *text);
    *text = end;
    return number;
}

ig_value *typed_const(ig_builder *b, ingot_dtype dtype, const char *shape, const char *elements)
{
    ig_type type = type_of(b, dtype, shape);
    void *data;
    ig_value *x = ig_const_new(b, &type, &data);
    for (int64_t i = 0; data && i < (int64_t)ig_static_count(b->dims, &type); i++)
        ig_set_real(data, dtype, i, elements ? next_number(&elements) : (double)i);
    return x;
}

ig_value *const_of(ig_builder *b, const char *shape, const char *elements)
{
    return typed_const(b, INGOT_FLOAT32, shape, elements);
}

ig_window window_of(ig_builder *b, int rank, int64_t taps, int64_t stride, int64_t before,
                    int64_t after)
{
    ig_window window = {.rank = rank};
    for (int i = 0; i < rank; i++) {
        window.taps[i] = taps;
        window.stride[i] = stride;
        window.dilation[i] = 1;
        window.before[i] = ig_dim_const(b->dims, before);
        window.after[i] = ig_dim_const(b->dims, after);
    }
    return window;
}

void expect_dim(const ig_dims *pool, ig_dim dim, const char *text)
{
    assert_string_equal(ig_dim_phrase(pool, dim).text, text);
}

void expect_shape(ig_builder *b, const ig_value *x, const char *text)
{
    expect_valid(b);
    assert_string_equal(ig_shape_phrase(b->dims, &x->type).text, text);
}

void expect_tensor(const ig_tensor *tensor, const char *elements)
{
    for (int64_t i = 0; i < ig_tensor_count(tensor); i++) {
        double got = ig_get_real(tensor->data, tensor->dtype, i), want = next_number(&elements);
        bool close = isfinite(want) && ig_dtype_is_float(tensor->dtype) &&
                     fabs(got - want) <= 2e-6 * fmax(1, fabs(want));
        if (!(got == want || close || (isnan(got) && isnan(want))))
            fail_msg("element %d is %.9g, not %.9g", (int)i, got, want);
    }
    assert_string_equal(elements, "");
}

void expect_valid(ig_builder *b)
{
    ingot_error error;
    if (ig_builder_status(b, &error) != INGOT_OK || ig_verify(b->graph, &error) != INGOT_OK)
        fail_msg("%s", error.message);
}

void expect_folds(ig_builder *b, ig_value *x, const char *shape, const char *elements)
{
    ig_value *folded = ig_fold(b, x);
    expect_shape(b, x, shape);
    ingot_shape sizes;
    if (!folded || !ig_static_shape(b->dims, &folded->type, &sizes)) {
        fail_msg("the value does not fold");
        return;
    }
    ig_tensor tensor =
        ig_tensor_of_shape(x->type.dtype, &sizes, (void *)folded->node->constant.data);
    expect_tensor(&tensor, elements);
}

void expect_contains(const char *text, const char *part)
{
    if (!strstr(text, part)) fail_msg("\"%s\" is not in \"%s\"", part, text);
}

void expect_failure(ig_builder *b, const char *part)
{
    ingot_error error = {0};
    assert_int_not_equal(ig_builder_status(b, &error), INGOT_OK);
    expect_contains(error.message, part);
    reset(b);
}

int64_t random_below(uint64_t *seed, int64_t limit)
{
    *seed = *seed * 6364136223846793005u + 1442695040888963407u;
    return (int64_t)((*seed >> 24) % (uint64_t)limit);
}

static ig_value *negate_then_double(ig_builder *b, ig_value *x)
{
    ig_value *two = ig_const_integer(b, INGOT_INT64, 2), *yes = ig_const_integer(b, INGOT_BOOL, 1);
    ig_region *body = ig_begin_region(b);
    ig_value *trip = ig_region_argument(b, &two->type), *carried = ig_region_argument(b, &x->type);
    ig_value *is_second = ig_cast(b, trip, INGOT_BOOL);
    ig_region *branches[2];
    for (int i = 0; i < 2; i++) {
        branches[i] = ig_begin_region(b);
        ig_value *result =
            i ? ig_unary(b, IG_NEG, carried) : ig_binary(b, IG_ADD, carried, carried);
        ig_end_region(b, &result, 1);
    }
    ig_value *next = ig_if(b, is_second, branches[0], branches[1]);
    ig_end_region(b, (ig_value *[]){yes, next}, 2);
    return ig_loop(b, two, yes, &x, 1, body);
}

void build_every_op(ig_builder *b)
{
    ig_add_metadata(b, "names", "cat,dog");
    ig_value *x = input_of(b, "x", "N 2 H 4"), *y = input_of(b, "y", "M");
    ig_begin_source(b, "stem", "Conv");
    x = ig_convolve(b, x, const_of(b, "2 2 3 3", NULL), const_of(b, "2", "1 -1"),
                    &(ig_conv){window_of(b, 2, 3, 1, 1, 1), 1, .transposed = false});
    ig_add_name(b, "features", x);
    ig_begin_source(b, "head", "Custom");
    x = ig_norm(b, ig_binary(b, IG_ADD, x, y), 1u << 3, 1e-5f);
    x = ig_pad_by(b, x, &(ig_pad){.before = {0, 0, IG_ONE}, .fill = {.real = 0.5}}, (ig_dim[4]){0});
    x = ig_pool_over(b, x, &(ig_pool){IG_POOL_MEAN, window_of(b, 2, 2, 2, 0, 0)}, true);
    ig_type wider = x->type;
    wider.dims[3] = dim_of(b, "3");
    x = ig_resize_to(b, x,
                     &(ig_resize){.mode = IG_RESIZE_CUBIC, .axes = 1u << 3, .cubic_a = -0.75f},
                     wider.dims);
    ig_value *parts[] = {x, ig_unary(b, IG_TANH, x)};
    x = ig_concat(b, parts, 2, 1);
    x = ig_reshape(b, x, 2, (ig_dim[]){ig_dim_product(b->dims, x->type.dims, 3), wider.dims[3]});
    x = ig_softmax(b, ig_matmul(b, x, const_of(b, "3 2", "1 0 -1 2 0.5 0")), 1u << 1);
    ig_add_output(b, "scores",
                  negate_then_double(b, ig_reduce_axes(b, IG_REDUCE_SUM, x, 1u << 0, false)));

    ig_type pair = type_of(b, INGOT_INT64, "2");
    ig_value *sizes = ig_dims_tensor(b, &pair, x->type.dims);
    ig_expr e = {.b = b};
    ig_reg other = ig_expr_with(&e, IG_XOR, ig_expr_coord(&e, INGOT_INT64, 0), 1);
    ig_reg size = ig_expr_fetch(&e, sizes, &other);
    ig_add_output(
        b, "sizes",
        ig_map(&e, ig_expr_binary(&e, IG_MUL, size, ig_expr_dim(&e, INGOT_INT64, dim_of(b, "N"))),
               &pair));
    expect_valid(b);
}
