#include "import/onnx/onnx.h"

#include "import/onnx/branches.h"
#include "import/onnx/functions.h"
#include "import/onnx/operators.h"
#include "import/onnx/opsets.h"
#include "import/onnx/scopes.h"
#include "import/onnx/tensors.h"
#include "import/onnx/wiring.h"

#include <string.h>
#include <strings.h>

/* How much work an import may take. */
enum { FREE_STEPS = 100000, STEPS_PER_NODE = 16 };

typedef struct {
    ig_arena scratch;
    ig_onnx_model model;
    ig_onnx_effort effort;
    ig_onnx_files files;
    ig_builder b;
    ig_contents contents;
    ig_names symbol_names;
    ig_dim *symbols; /* for each name; IG_ZERO until it is made */
} importer;

/* Converters write these for any unknown size, so two of them need not be equal. */
static bool is_placeholder(const char *name)
{
    static const char *const NAMES[] = {"",     "?",   "*",       "-1",     "None",
                                        "null", "unk", "unknown", "dynamic"};
    for (size_t i = 0; i < IG_COUNT(NAMES); i++)
        if (strcasecmp(name, NAMES[i]) == 0) return true;
    return false;
}

static ig_dim input_dim(importer *im, const ig_onnx_port *input, int axis)
{
    ig_onnx_dimension dim = input->dims[axis];
    if (dim.size > 0) return ig_dim_const(im->b.dims, dim.size);
    if (!is_placeholder(dim.name)) {
        ig_dim *symbol = &im->symbols[ig_names_intern(&im->symbol_names, dim.name)];
        if (*symbol == IG_ZERO) *symbol = ig_dim_symbol(im->b.dims, dim.name, 0, IG_SYMBOL_MAX);
        return *symbol;
    }
    ig_text name = {0};
    ig_text_printf(&name, "%s_dim%d", input->name, axis);
    if (name.failed) ig_builder_fail(&im->b, INGOT_OUT_OF_MEMORY, "out of memory");
    ig_dim symbol = ig_dim_symbol(im->b.dims, ig_text_string(&name), 0, IG_SYMBOL_MAX);
    ig_text_free(&name);
    return symbol;
}

static ig_value *add_input(importer *im, const ig_onnx_port *input)
{
    ig_builder *b = &im->b;
    if (!input->is_tensor)
        return ig_builder_fail(
            b, INGOT_UNSUPPORTED,
            "input '%s' is a sequence, a map or an optional; Ingot takes tensors", input->name);
    ig_type type = {.dtype = ig_onnx_dtype(b, input->data_type, input->name), .rank = input->rank};
    if (!input->has_shape)
        return ig_builder_fail(b, INGOT_UNSUPPORTED,
                               "input '%s' declares no shape; export the model with at least its "
                               "rank given",
                               input->name);
    if (input->rank > INGOT_MAX_RANK)
        return ig_builder_fail(b, INGOT_UNSUPPORTED, "input '%s' has rank %d; the limit is %d",
                               input->name, input->rank, INGOT_MAX_RANK);
    for (int axis = 0; axis < input->rank; axis++) type.dims[axis] = input_dim(im, input, axis);
    return ig_input(b, input->name, &type);
}

/* Its declared shape is only a hint, which exporters often get wrong. */
static void add_output(ig_lowering *op, const ig_onnx_graph *graph, const ig_onnx_port *output,
                       ig_value *value)
{
    ig_builder *b = op->b;
    ingot_error what;
    ig_error_set(&what, INGOT_OK, "output '%s'", output->name);
    value = ig_onnx_decide(op, value, output->has_shape ? output->rank : -1, what.message);
    if (!output->is_tensor || ig_onnx_kind_of(value) != IG_ONNX_ONE_TENSOR)
        IG_REFUSE(op, "output '%s' is a sequence, a map or an optional; Ingot gives tensors",
                  output->name);
    ingot_dtype declared =
        output->data_type ? ig_onnx_dtype(b, output->data_type, output->name) : value->type.dtype;
    /* Exporters cannot know the types that TensorRT's plugins give, and declare what they like. */
    const ig_onnx_node *maker = ig_onnx_definition_of(graph, output->name)->node;
    if (maker && ig_onnx_tensorrt_operator(maker->op_type)) value = ig_cast(b, value, declared);
    if (declared != value->type.dtype)
        IG_INVALID(op, "output '%s' is declared as %s, but the model computes %s", output->name,
                   ingot_dtype_name(declared), ingot_dtype_name(value->type.dtype));
    ig_add_output(b, output->name, value);
}

static void build_graph(importer *im)
{
    const ig_onnx_graph *graph = &im->model.graph;
    ig_builder *b = &im->b;
    ig_lowering op = {.b = b,
                      .scratch = &im->scratch,
                      .contents = &im->contents,
                      .files = &im->files,
                      .effort = &im->effort};
    ig_value **inputs = ig_onnx_alloc(&op, (size_t)graph->input_count, sizeof *inputs);
    ig_value **outputs = ig_onnx_alloc(&op, (size_t)graph->output_count, sizeof *outputs);
    if (!inputs || !outputs) return;
    for (int i = 0; i < im->model.metadata_count; i++)
        ig_add_metadata(b, im->model.metadata[i].key, im->model.metadata[i].value);
    for (int i = 0; i < graph->input_count && ig_builder_ok(b); i++)
        if (!ig_onnx_definition_of(graph, graph->inputs[i].name)->initializer)
            inputs[i] = add_input(im, &graph->inputs[i]);
    ig_onnx_lower_graph(&op, graph, inputs, graph->input_count, outputs);
    for (int i = 0; i < graph->output_count && ig_builder_ok(b); i++)
        add_output(&op, graph, &graph->outputs[i], outputs[i]);
}

static ingot_status check_model(importer *im, ingot_error *error)
{
    size_t count = ig_onnx_list_nodes(&im->model.graph, NULL);
    ig_onnx_node **nodes = IG_ARENA_NEW(&im->scratch, ig_onnx_node *, count);
    if (!nodes) return IG_NO_MEMORY(error);
    ig_onnx_list_nodes(&im->model.graph, nodes);
    im->effort.steps_left = FREE_STEPS + STEPS_PER_NODE * (int64_t)count;
    IG_TRY(ig_onnx_check_operators(nodes, count, &im->scratch, error));
    IG_TRY(ig_onnx_assign_opsets(nodes, count, im->model.opset, error));
    if (im->model.graph.output_count == 0)
        return IG_FAIL(error, INGOT_INVALID_FILE, "the model has no outputs");
    return INGOT_OK;
}

static ingot_status import_into(importer *im, ig_graph *graph, ingot_error *error)
{
    const ig_blob *file = im->files.model;
    IG_TRY(ig_onnx_read_model(file->data, file->size, &im->scratch, &im->model, error));
    IG_TRY(ig_onnx_inline_functions(&im->model, &im->scratch, error));
    IG_TRY(check_model(im, error));
    IG_TRY(ig_onnx_wire(&im->model.graph, &im->scratch, error));
    size_t most_symbols = (size_t)im->model.graph.input_count * INGOT_MAX_RANK;
    im->symbols = IG_ARENA_NEW(&im->scratch, ig_dim, most_symbols);
    if (!im->symbols || !ig_names_init(&im->symbol_names, &im->scratch, most_symbols) ||
        !ig_onnx_files_init(&im->files, &im->model, &im->scratch))
        return IG_NO_MEMORY(error);
    ig_builder_init(&im->b, graph);
    im->contents = (ig_contents){.b = &im->b, .arena = &im->scratch};
    build_graph(im);
    return ig_builder_status(&im->b, error);
}

ingot_status ig_import_onnx(ig_blob *file, const char *path, ig_graph **out, ingot_error *error)
{
    ig_graph *graph = ig_graph_create(NULL);
    if (!graph) return IG_NO_MEMORY(error);
    importer im = {.files = {.model = file, .path = path}};
    ingot_status status = import_into(&im, graph, error);
    ig_onnx_files_close(&im.files);
    ig_arena_free(&im.scratch);
    if (status == INGOT_OK)
        *out = graph;
    else
        ig_graph_release(graph);
    return status;
}
