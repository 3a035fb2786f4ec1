#include "import/onnx/onnx.h"

#include "import/onnx/functions.h"
#include "import/onnx/operators.h"
#include "import/onnx/tensors.h"
#include "import/onnx/wiring.h"

#include <inttypes.h>
#include <string.h>
#include <strings.h>

enum { FIRST_OPSET = 7 };

typedef struct {
    ig_arena scratch;
    ig_onnx_model model;
    ig_onnx_wiring wiring;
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

static void bind(importer *im, const char *name, ig_value *value)
{
    ig_onnx_definition *definition = ig_onnx_definition_of(&im->wiring, name);
    if (!definition || !value) return;
    definition->value = value;
    ig_add_name(&im->b, name, value);
}

/* NULL for an input that is left out. Initializers are read when first used. */
static ig_value *value_of(importer *im, const char *name)
{
    const ig_onnx_definition *definition = ig_onnx_definition_of(&im->wiring, name);
    if (!definition) return NULL;
    if (!definition->value && definition->initializer)
        bind(im, name, ig_onnx_tensor_value(&im->b, &im->files, definition->initializer));
    return definition->value;
}

static void add_node(importer *im, const ig_onnx_node *node)
{
    ig_begin_source(&im->b, node->name, node->op_type);
    ig_lowering op = {.b = &im->b,
                      .scratch = &im->scratch,
                      .contents = &im->contents,
                      .files = &im->files,
                      .opset = node->opset ? node->opset : im->model.opset,
                      .node = node};
    if (op.opset < FIRST_OPSET)
        IG_REFUSE(&op, "its function uses opset %" PRId64 ", and Ingot reads opset %d and later",
                  op.opset, FIRST_OPSET);
    size_t output_count = (size_t)node->output_count;
    op.inputs =
        ig_onnx_alloc(&op, (size_t)node->input_count + IG_ONNX_MAX_INPUTS, sizeof *op.inputs);
    op.outputs = ig_onnx_alloc(&op, output_count, sizeof *op.outputs);
    bool *wanted = ig_onnx_alloc(&op, output_count, sizeof *wanted);
    if (!op.inputs || !op.outputs || !wanted) return;
    for (int i = 0; i < node->input_count; i++) op.inputs[i] = value_of(im, node->inputs[i]);
    for (int i = 0; i < node->output_count; i++) {
        const ig_onnx_definition *output = ig_onnx_definition_of(&im->wiring, node->outputs[i]);
        wanted[i] = output && output->wanted;
    }
    op.wanted = wanted;
    ig_onnx_lower(&op);
    for (int i = 0; i < node->output_count; i++) bind(im, node->outputs[i], op.outputs[i]);
}

/* Its declared shape is only a hint, which exporters often get wrong. */
static void add_output(importer *im, const ig_onnx_port *output)
{
    ig_builder *b = &im->b;
    ig_value *value = value_of(im, output->name);
    if (!output->is_tensor)
        ig_builder_fail(b, INGOT_UNSUPPORTED, "output '%s' is not a tensor", output->name);
    ingot_dtype declared =
        output->data_type ? ig_onnx_dtype(b, output->data_type, output->name) : value->type.dtype;
    if (declared != value->type.dtype)
        ig_builder_fail(b, INGOT_INVALID_FILE,
                        "output '%s' is declared as %s, but the model computes %s", output->name,
                        ingot_dtype_name(declared), ingot_dtype_name(value->type.dtype));
    ig_add_output(b, output->name, value);
}

static void build_graph(importer *im)
{
    const ig_onnx_model *model = &im->model;
    ig_builder *b = &im->b;
    for (int i = 0; i < model->metadata_count; i++)
        ig_add_metadata(b, model->metadata[i].key, model->metadata[i].value);
    for (int i = 0; i < model->input_count && ig_builder_ok(b); i++) {
        const ig_onnx_port *input = &model->inputs[i];
        if (!ig_onnx_definition_of(&im->wiring, input->name)->initializer)
            bind(im, input->name, add_input(im, input));
    }
    for (int i = 0; i < model->node_count && ig_builder_ok(b); i++)
        add_node(im, im->wiring.order[i]);
    b->origin = (ig_origin){0};
    for (int i = 0; i < model->output_count && ig_builder_ok(b); i++)
        add_output(im, &model->outputs[i]);
}

static ingot_status check_model(importer *im, ingot_error *error)
{
    const ig_onnx_model *model = &im->model;
    IG_TRY(ig_onnx_check_operators(model, &im->scratch, error));
    if (model->opset <= 0)
        return IG_FAIL(error, INGOT_INVALID_FILE,
                       "the ONNX model is truncated or damaged: its opset_import lacks the default "
                       "domain; download or export it again");
    if (model->opset < FIRST_OPSET)
        return IG_FAIL(error, INGOT_UNSUPPORTED,
                       "the model uses opset %" PRId64 ", and Ingot reads opset %d and later; "
                       "export it again, or upgrade it with onnx.version_converter",
                       model->opset, FIRST_OPSET);
    if (model->has_sparse_initializers)
        return IG_FAIL(error, INGOT_UNSUPPORTED,
                       "sparse initializers are not supported; save the weights dense");
    if (model->output_count == 0)
        return IG_FAIL(error, INGOT_INVALID_FILE, "the model has no outputs");
    return INGOT_OK;
}

static ingot_status import_into(importer *im, ig_graph *graph, ingot_error *error)
{
    const ig_blob *file = im->files.model;
    IG_TRY(ig_onnx_read_model(file->data, file->size, &im->scratch, &im->model, error));
    IG_TRY(ig_onnx_inline_functions(&im->model, &im->scratch, error));
    IG_TRY(check_model(im, error));
    IG_TRY(ig_onnx_wire(&im->model, &im->scratch, &im->wiring, error));
    size_t most_symbols = (size_t)im->model.input_count * INGOT_MAX_RANK;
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
