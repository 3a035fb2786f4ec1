#include "unit/engine/support.h"

#include "engine/network.h"
#include "graph/evaluate.h"
#include "harness/compare.h"

#include <ftw.h>
#include <stdio.h>

static const uint8_t relu_bytes[] = {
    0x08, 0x07, 0x3a, 0x40, 0x0a, 0x0f, 0x0a, 0x01, 0x78, 0x12, 0x01, 0x79, 0x1a, 0x01,
    0x72, 0x22, 0x04, 0x52, 0x65, 0x6c, 0x75, 0x12, 0x01, 0x67, 0x5a, 0x14, 0x0a, 0x01,
    0x78, 0x12, 0x0f, 0x0a, 0x0d, 0x08, 0x01, 0x12, 0x09, 0x0a, 0x03, 0x12, 0x01, 0x6e,
    0x0a, 0x02, 0x08, 0x03, 0x62, 0x14, 0x0a, 0x01, 0x79, 0x12, 0x0f, 0x0a, 0x0d, 0x08,
    0x01, 0x12, 0x09, 0x0a, 0x03, 0x12, 0x01, 0x6e, 0x0a, 0x02, 0x08, 0x03, 0x42, 0x04,
    0x0a, 0x00, 0x10, 0x0d, 0x72, 0x06, 0x0a, 0x01, 0x61, 0x12, 0x01, 0x62};
const ig_bytes relu_model = {relu_bytes, sizeof relu_bytes};

static void keep_message(void *user, ingot_log_level level, const char *message)
{
    ig_text_printf(user, "%d %s\n", level, message);
}

bool logged(const fixture *f, ingot_log_level level, const char *words)
{
    const char *log = ig_text_string(&f->log), *at = strstr(log, words);
    while (at && at > log && at[-1] != '\n') at--;
    return at && *at == (char)('0' + level);
}

ingot_options *options_for(fixture *f, const char *device)
{
    ingot_options_free(f->options);
    OK(ingot_options_create(&f->options, &err));
    OK(ingot_options_set_device(f->options, device, &err));
    OK(ingot_options_set_threads(f->options, 2, &err));
    OK(ingot_options_set_cache_dir(f->options, KERNEL_CACHE, &err));
    ingot_options_set_log(f->options, keep_message, &f->log);
    return f->options;
}

void use_graph(fixture *f, kit *k)
{
    OK(ig_builder_status(k->b, &err));
    ingot_network_free(f->network);
    OK(ig_network_of(k->b->graph, &f->network, &err));
}

static void make_network(fixture *f)
{
    kit k;
    kit_begin(&k, true, INGOT_FLOAT32);
    ig_value *x = kit_input(&k, INGOT_FLOAT32, "?1 8 ?2 4");
    ig_begin_source(k.b, "first", "Conv");
    kit_conv wide = {16, .window = {.taps = {3, 1}, .own_padding = true}};
    ig_value *hidden = kit_relu(&k, kit_convolve(&k, x, &wide));
    ig_add_name(k.b, "hidden", hidden);
    ig_begin_source(k.b, "second", "Conv");
    ig_value *y = kit_relu(&k, kit_pointwise(&k, hidden, 16));
    ig_begin_source(k.b, "third", "Conv");
    y = kit_pointwise(&k, y, 3);
    kit_output(&k, ig_binary(k.b, IG_MAX, y, kit_constant(&k, 1, &(int64_t){4}, 1)));
    use_graph(f, &k);
}

int set_up(void **state)
{
    fixture *f = *state = kit_need(calloc(1, sizeof *f));
    f->gpu = !testing_on("cpu");
    f->standin = testing_on("standin");
    begin_on_device();
    strcpy(f->folder, "/tmp/ingot-test-XXXXXX"); // NOLINT(clang-analyzer-security*): it fits
    assert_non_null(mkdtemp(f->folder));
    snprintf(f->path, sizeof f->path, "%s/model.engine", f->folder);
    options_for(f, f->gpu ? "cuda" : "cpu");
    OK(ingot_options_set_precision(f->options, INGOT_PRECISION_FP32, &err));
    make_network(f);
    return 0;
}

static void drop_engine(fixture *f)
{
    /* The wrong way round, which is allowed. */
    ingot_engine_free(f->engine);
    ingot_context_free(f->context);
    f->engine = NULL;
    f->context = NULL;
}

static int remove_entry(const char *path, const struct stat *info, int kind, struct FTW *walk)
{
    (void)info, (void)kind, (void)walk;
    return remove(path);
}

int tear_down(void **state)
{
    fixture *f = *state;
    ingot_network_free(f->network);
    ingot_options_free(f->options);
    drop_engine(f);
    int problems = nftw(f->folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS) != 0;
    problems += end_on_device();
    unsetenv("INGOT_CPU_ISA");
    ig_text_free(&f->log);
    ig_arena_free(&f->arena);
    free(f);
    return problems;
}

ingot_shape input_shape(int64_t batch, int64_t height)
{
    return (ingot_shape){4, {batch, CHANNELS, height, 4}};
}

void build(fixture *f)
{
    drop_engine(f);
    OK(ingot_engine_build(f->network, f->options, &f->engine, &err));
    OK(ingot_context_create(f->engine, &f->context, &err));
}

ingot_status load(fixture *f, const ingot_options *options)
{
    drop_engine(f);
    ig_text_free(&f->log);
    IG_TRY(ingot_engine_load(f->path, options, &f->engine, &err));
    return ingot_context_create(f->engine, &f->context, &err);
}

sample make_sample(fixture *f, ingot_shape shape, uint64_t seed)
{
    ig_tensor input = kit_tensor(INGOT_FLOAT32, &shape, &seed, &f->arena);
    sample s = {.shape = shape, .input = input.data};
    OK(ig_evaluate_graph(f->network->graph, &input, &s.wanted, &f->arena, &err));
    s.input_bytes = ig_tensor_count(&input) * sizeof(float);
    s.output_bytes = ig_tensor_count(&s.wanted) * sizeof(float);
    s.output = KIT_NEW(&f->arena, float, ig_tensor_count(&s.wanted));
    return s;
}

ingot_status bind_sample(ingot_context *context, const sample *s, ingot_error *error)
{
    IG_TRY(ingot_context_set_shape(context, 0, &s->shape, error));
    IG_TRY(
        ingot_context_bind_input(context, 0, s->input, s->input_bytes, INGOT_MEMORY_HOST, error));
    return ingot_context_bind_output(context, 0, s->output, s->output_bytes, INGOT_MEMORY_HOST,
                                     error);
}

/* Also poisons the output, so that the next run has to write it again. */
bool output_is_right(const sample *s)
{
    ig_arena arena = {0};
    ig_text problem = {0};
    expectation wanted = expect(&s->wanted, true, &arena);
    bool right = matches(&wanted, s->output, tolerance_of("fp32"), &problem);
    if (!right) fprintf(stderr, "%s\n", problem.data);
    memset(s->output, 0xFF, s->output_bytes);
    ig_text_free(&problem);
    ig_arena_free(&arena);
    return right;
}

void check_run(fixture *f, int64_t batch, int64_t height)
{
    sample s = make_sample(f, input_shape(batch, height), (uint64_t)(batch + height));
    OK(bind_sample(f->context, &s, &err));
    OK(ingot_context_run(f->context, &err));
    assert_true(output_is_right(&s));
}

ig_bytes read_file(fixture *f, const char *path)
{
    ig_blob *blob;
    OK(ig_blob_map(path, &blob, &err));
    ig_bytes bytes = {kit_need(ig_arena_copy(&f->arena, blob->data, blob->size, 1)), blob->size};
    ig_blob_release(blob);
    return bytes;
}

void write_file(const char *path, const void *data, size_t size)
{
    OK(ig_file_write(path, &(ig_bytes){data, size}, 1, false, &err));
}
