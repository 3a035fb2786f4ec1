#include "trial.h"

#include "engine/network.h"
#include "graph/evaluate.h"
#include "harness/compare.h"

#include <math.h>

trial begin(void **state)
{
    trial t = {.f = *state, .seed = 7};
    ingot_network_free(t.f->network);
    OK(ingot_network_create(&t.f->network, &err));
    t.net = t.f->network;
    return t;
}

ingot_tensor *input(trial *t, ingot_dtype dtype, ingot_shape shape, const void *data)
{
    char name[] = {'x', (char)('0' + t->input_count), 0};
    ig_tensor *tensor = &t->inputs[t->input_count++];
    *tensor = kit_tensor(dtype, &shape, &t->seed, &t->f->arena);
    if (data) memcpy(tensor->data, data, ig_tensor_count(tensor) * ingot_dtype_size(dtype));
    if (shape.rank > 1 && shape.dims[0]) shape.dims[0] = INGOT_DYNAMIC;
    return ingot_add_input(t->net, &(ingot_tensor_info){name, dtype, shape, {"batch"}});
}

void output(trial *t, ingot_tensor *x)
{
    char name[] = {'y', (char)('0' + t->output_count++), 0};
    ingot_network_add_output(t->net, name, x);
}

void run(trial *t)
{
    build(t->f);
    ingot_context *context = t->f->context;
    for (int i = 0; i < t->input_count; i++) {
        const ig_tensor *x = &t->inputs[i];
        ingot_shape shape = {.rank = x->rank};
        memcpy(shape.dims, x->dims, sizeof shape.dims);
        OK(ingot_context_set_shape(context, i, &shape, &err));
        OK(ingot_context_bind_input(context, i, x->data,
                                    ig_tensor_count(x) * ingot_dtype_size(x->dtype),
                                    INGOT_MEMORY_HOST, &err));
    }
    for (int i = 0; i < t->output_count; i++) {
        ingot_shape shape;
        OK(ingot_context_output_shape(context, i, &shape, &err));
        ig_tensor *y = &t->outputs[i];
        *y =
            kit_tensor(ingot_engine_output(t->f->engine, i)->dtype, &shape, &t->seed, &t->f->arena);
        OK(ingot_context_bind_output(context, i, y->data,
                                     ig_tensor_count(y) * ingot_dtype_size(y->dtype),
                                     INGOT_MEMORY_HOST, &err));
    }
    OK(ingot_context_run(context, &err));
}

void expect_reference(trial *t, double tolerance)
{
    ig_tensor wanted[KIT_MAX_INPUTS];
    OK(ig_evaluate_graph(t->net->graph, t->inputs, wanted, &t->f->arena, &err));
    for (int i = 0; i < t->output_count; i++) {
        expectation e = expect(&wanted[i], true, &t->f->arena);
        ig_text problem = {0};
        if (!matches(&e, t->outputs[i].data, tolerance, &problem))
            fail_msg("output %d: %s", i, problem.data);
    }
}

void expect_values(const ig_tensor *y, const double *wanted, int64_t count)
{
    assert_int_equal(ig_tensor_count(y), count);
    for (int64_t i = 0; i < count; i++) {
        double got = ig_get_real(y->data, y->dtype, i);
        if (got != wanted[i] && !(fabs(got - wanted[i]) < 1e-3))
            fail_msg("element %d is %g, not %g", (int)i, got, wanted[i]);
    }
}
