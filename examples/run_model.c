/* Builds a model with one float32 input and one float32 output, and runs it on an input of ones.
 *
 *     run_model MODEL.onnx */
#include <ingot/ingot.h>

#include <stdio.h>
#include <stdlib.h>

static ingot_error error;

static void check(bool good, const char *message)
{
    if (good) return;
    fprintf(stderr, "run_model: %s\n", message);
    exit(1);
}

#define TRY(call) check((call) == INGOT_OK, error.message)

static size_t element_count(const ingot_shape *shape)
{
    size_t count = 1;
    for (int axis = 0; axis < shape->rank; axis++) count *= (size_t)shape->dims[axis];
    return count;
}

int main(int argc, char **argv)
{
    check(argc == 2, "usage: run_model MODEL.onnx");
    ingot_network *network;
    ingot_engine *engine;
    TRY(ingot_network_load(argv[1], &network, &error));
    TRY(ingot_engine_build(network, NULL, &engine, &error)); /* for a GPU, if there is one */
    ingot_network_free(network);
    const ingot_tensor_info *in = ingot_engine_input(engine, 0);
    const ingot_tensor_info *out = ingot_engine_output(engine, 0);
    check(in && in->dtype == INGOT_FLOAT32 && out->dtype == INGOT_FLOAT32, "not a float32 model");

    ingot_context *context;
    ingot_shape in_shape = in->shape, out_shape;
    for (int axis = 0; axis < in_shape.rank; axis++)
        if (in_shape.dims[axis] == INGOT_DYNAMIC) in_shape.dims[axis] = 1;
    TRY(ingot_context_create(engine, &context, &error));
    TRY(ingot_context_set_shape(context, 0, &in_shape, &error));
    TRY(ingot_context_output_shape(context, 0, &out_shape, &error));

    size_t in_count = element_count(&in_shape), out_count = element_count(&out_shape);
    float *x = calloc(in_count, sizeof *x), *y = calloc(out_count, sizeof *y);
    check(x && y, "out of memory");
    for (size_t i = 0; i < in_count; i++) x[i] = 1;
    TRY(ingot_context_bind_input(context, 0, x, in_count * sizeof *x, INGOT_MEMORY_HOST, &error));
    TRY(ingot_context_bind_output(context, 0, y, out_count * sizeof *y, INGOT_MEMORY_HOST, &error));
    TRY(ingot_context_run(context, &error));

    printf("%s on %s starts with:", out->name, ingot_engine_get_info(engine)->device_name);
    for (size_t i = 0; i < out_count && i < 8; i++) printf(" %g", y[i]);
    putchar('\n');
    ingot_context_free(context);
    ingot_engine_free(engine);
    free(x);
    free(y);
    return 0;
}
