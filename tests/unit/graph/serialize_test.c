#include "support.h"

#include "graph/dump.h"
#include "graph/serialize.h"
#include "graph/shapes.h"

#include <sys/mman.h>
#include <unistd.h>

static ig_blob *serialized(const ig_graph *graph, bool with_constants)
{
    ig_arena arena = {0};
    ig_bytes *pieces;
    size_t count;
    assert_int_equal(ig_graph_serialize(graph, with_constants, &arena, &pieces, &count, NULL),
                     INGOT_OK);
    ig_text bytes = {0};
    for (size_t i = 0; i < count; i++) ig_text_append(&bytes, pieces[i].data, pieces[i].size);
    ig_blob *blob = ig_blob_copy(bytes.data, bytes.size);
    ig_text_free(&bytes);
    ig_arena_free(&arena);
    return blob;
}

static ig_graph *round_trip(const ig_graph *graph, bool with_constants)
{
    ig_blob *blob = serialized(graph, with_constants);
    ig_graph *copy = NULL;
    ingot_error error;
    if (ig_graph_deserialize(blob, 0, blob->size, &copy, &error) != INGOT_OK)
        fail_msg("%s", error.message);
    ig_blob_release(blob);
    return copy;
}

static void expect_same_dump(const ig_graph *first, const ig_graph *second)
{
    ig_text texts[2] = {0};
    ig_dump_graph(first, &texts[0]);
    ig_dump_graph(second, &texts[1]);
    const char *want = ig_text_string(&texts[0]), *got = ig_text_string(&texts[1]);
    for (; *want && *want == *got; want++) got++;
    if (*want != *got) fail_msg("from \"%.200s\" on, the copy has \"%.200s\"", want, got);
    for (int i = 0; i < 2; i++) ig_text_free(&texts[i]);
}

static void every_op_comes_back(void **state)
{
    ig_builder *b = *state;
    build_every_op(b);
    ig_graph *copy = round_trip(b->graph, true);
    expect_same_dump(b->graph, copy);
    assert_int_equal(ig_dims_count(copy->dims), ig_dims_count(b->dims));
    assert_string_equal(copy->metadata[0].key, "names");
    assert_string_equal(copy->names[0].name, "features");
    const ig_const *weights = &copy->names[0].value->node->inputs[1]->node->constant;
    assert_int_equal((uintptr_t)weights->data % IG_BLOB_ALIGNMENT, 0);
    assert_true(ig_get_real(weights->data, INGOT_FLOAT32, 35) == 35);
    ig_graph_release(copy);
    copy = round_trip(b->graph, false);
    assert_null(copy->names[0].value->node->inputs[1]->node->constant.data);
    ig_graph_release(copy);
}

static void places_and_buffers_come_back(void **state)
{
    ig_builder *b = *state;
    ig_value *x = input_of(b, "x", "N"), *y = ig_unary(b, IG_EXP, x);
    ig_add_output(b, "y", y);
    ig_dim n = x->type.dims[0], bytes = ig_dim_affine(b->dims, n, 4, 0);
    ig_buffer buffers[] = {{IG_BUFFER_INPUT, 0, bytes}, {IG_BUFFER_SCRATCH, -1, bytes}};
    b->graph->buffers = buffers;
    b->graph->buffer_count = 2;
    x->place = (ig_place){0, IG_ZERO, {IG_ONE}};
    y->place = (ig_place){1, ig_dim_affine(b->dims, n, 1, -1), {dim_of(b, "-1")}};
    ig_graph *copy = round_trip(b->graph, true);
    expect_same_dump(b->graph, copy);
    ig_graph_release(copy);
}

static void shared_constants_are_stored_once_and_left_unread(void **state)
{
    ig_builder *b = *state;
    ig_reshape(b, const_of(b, "65536", NULL), 2, type_of(b, INGOT_FLOAT32, "256 256").dims);
    ig_blob *blob = serialized(b->graph, true);
    assert_in_range(blob->size, 4 * 65536, 4 * 65536 + 256);
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    uint8_t *middle = blob->data + 256 + -(uintptr_t)(blob->data + 256) % page;
    assert_int_equal(mprotect(middle, 2 * page, PROT_NONE), 0);
    ig_graph *copy;
    assert_int_equal(ig_graph_deserialize(blob, 0, blob->size, &copy, NULL), INGOT_OK);
    assert_int_equal(mprotect(middle, 2 * page, PROT_READ | PROT_WRITE), 0);
    assert_ptr_equal(copy->body.nodes[0]->constant.data, copy->body.nodes[1]->constant.data);
    ig_graph_release(copy);
    ig_blob_release(blob);
}

/* Files written by earlier versions must still load: these bytes never change. */
static void the_format_is_stable(void **state)
{
    static const char file[128] = "IGIR\1\0\0\0\x54\0\0\0\0\0\0\0"
                                  "\1\6symbol\1N\2\x80\x40\0"    /* the pool */
                                  "\0\0\0\0"                     /* four empty lists */
                                  "\2\5input\0\0\0\0\0\1\1\1\2"  /* two nodes; float32[N] */
                                  "\3map\0\1\1\0\0"              /* of value 1 */
                                  "\2\4load\1\0\0\4tanh\1\1\0"   /* its epilogue */
                                  "\1\1\1\2"                     /* its result */
                                  "\1\6images\1\1\7outputs\2\0"; /* the names */
    ig_builder *b = *state;
    ig_add_output(b, "outputs", ig_unary(b, IG_TANH, input_of(b, "images", "N")));
    ig_blob *blob = ig_blob_copy(file, sizeof file);
    ig_graph *copy;
    ingot_error error;
    if (ig_graph_deserialize(blob, 0, blob->size, &copy, &error) != INGOT_OK)
        fail_msg("%s", error.message);
    expect_same_dump(b->graph, copy);
    ig_graph_release(copy);
    blob->data[4] = 9;
    assert_int_equal(ig_graph_deserialize(blob, 0, blob->size, &copy, &error), INGOT_INVALID_FILE);
    expect_contains(error.message, "it is in format 9");
    ig_blob_release(blob);
}

static void truncated_bytes_are_refused(void **state)
{
    ig_builder *b = *state;
    build_every_op(b);
    ig_blob *whole = serialized(b->graph, true);
    ig_graph *copy;
    for (size_t size = 0; size < whole->size; size++) {
        ig_blob *part = ig_blob_copy(whole->data, size);
        assert_int_equal(ig_graph_deserialize(part, 0, size, &copy, NULL), INGOT_INVALID_FILE);
        ig_blob_release(part);
    }
    assert_int_equal(ig_graph_deserialize(whole, 1, whole->size, &copy, NULL), INGOT_INVALID_FILE);
    ig_blob_release(whole);
}

/* What was read and verified is safe to use, though it may fail. */
static void use(const ig_graph *graph)
{
    ig_text text = {0};
    ig_dump_graph(graph, &text);
    assert_false(text.failed);
    ig_text_free(&text);
    ig_graph *copy;
    if (ig_specialize(graph, NULL, &copy, NULL) == INGOT_OK) ig_graph_release(copy);
    if (graph->input_count != 2 || graph->output_count != 2) return;
    /* A flipped bit can ask for a loop that is valid, and as good as endless. */
    for (int n = 0; n < graph->body.node_count; n++) {
        if (graph->body.nodes[n]->op != IG_OP_LOOP) continue;
        const ig_node *limit = ig_made_by(graph->body.nodes[n]->inputs[0], IG_OP_CONST);
        if (!limit || !limit->constant.data ||
            ig_get_integer(limit->constant.data, INGOT_INT64, 0) > 100)
            return;
    }
    static float data[64];
    ig_tensor inputs[] = {{data, INGOT_FLOAT32, 4, {1, 2, 3, 4}, {24, 12, 4, 1}},
                          {data, INGOT_FLOAT32, 1, {4}, {1}}},
              outputs[2];
    ig_arena arena = {0};
    assert_int_not_equal(ig_evaluate_graph(graph, inputs, outputs, &arena, NULL), INGOT_INTERNAL);
    ig_arena_free(&arena);
}

static void flipped_bits_are_refused_or_harmless(void **state)
{
    ig_builder *b = *state;
    build_every_op(b);
    ig_blob *blob = serialized(b->graph, true);
    size_t structure = 16 + blob->data[8] + 256 * (size_t)blob->data[9], refused = 0, tried = 0;
    for (size_t bit = 0; bit < 8 * structure; bit += 3, tried++) {
        blob->data[bit / 8] ^= 1u << bit % 8;
        ig_graph *copy;
        ingot_status status = ig_graph_deserialize(blob, 0, blob->size, &copy, NULL);
        if (status == INGOT_OK) {
            use(copy);
            ig_graph_release(copy);
        } else {
            assert_int_equal(status, INGOT_INVALID_FILE);
            refused++;
        }
        blob->data[bit / 8] ^= 1u << bit % 8;
    }
    assert_in_range(refused, tried / 2, tried - 1);
    ig_blob_release(blob);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        GRAPH_TEST(every_op_comes_back),
        GRAPH_TEST(places_and_buffers_come_back),
        GRAPH_TEST(shared_constants_are_stored_once_and_left_unread),
        GRAPH_TEST(the_format_is_stable),
        GRAPH_TEST(truncated_bytes_are_refused),
        GRAPH_TEST(flipped_bits_are_refused_or_harmless),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
