#include "engine/network.h"

#include "base/limits.h"
#include "engine/arguments.h"
#include "graph/edit.h"
#include "import/import.h"

#include <stdlib.h>

ingot_status ig_network_of(ig_graph *graph, ingot_network **out, ingot_error *error)
{
    ingot_network *network = calloc(1, sizeof *network);
    if (!network) {
        ig_graph_release(graph);
        return IG_NO_MEMORY(error);
    }
    network->graph = graph;
    ig_builder_init(&network->builder, graph);
    ingot_status status = ig_interface_of(graph, &network->interface, error);
    if (status == INGOT_OK)
        *out = network;
    else
        ingot_network_free(network);
    return status;
}

ingot_status ig_network_graph(const ingot_network *network, ig_graph **out, ingot_error *error)
{
    IG_TRY(ingot_network_status(network, error));
    if (network->graph->output_count == 0)
        return IG_FAIL(error, INGOT_INVALID_ARGUMENT, "the network has no outputs");
    if (network->edited) return ig_prune(network->graph, out, error);
    *out = ig_graph_retain(network->graph);
    return INGOT_OK;
}

void ig_evict_constants(const ig_graph *graph)
{
    for (int i = 0; i < graph->blob_count; i++)
        ig_blob_evict(graph->blobs[i], 0, graph->blobs[i]->size);
}

/* Releases the file. */
static ingot_status import(ig_blob *file, const char *path, ingot_network **out, ingot_error *error)
{
    ig_graph *graph = NULL;
    ingot_status status = ig_import(file, path, &graph, error);
    ig_blob_release(file);
    return status == INGOT_OK ? ig_network_of(graph, out, error) : status;
}

ingot_status ingot_network_load(const char *path, ingot_network **out, ingot_error *error)
{
    IG_REQUIRE(error, out);
    *out = NULL;
    IG_REQUIRE(error, path);
    ig_blob *file;
    IG_TRY(ig_blob_map(path, &file, error));
    ingot_status status = import(file, path, out, error);
    if (status != INGOT_OK) ig_error_prefix(error, "cannot load '%s'", path);
    return status;
}

ingot_status ingot_network_load_memory(const void *bytes, size_t size, ingot_network **out,
                                       ingot_error *error)
{
    IG_REQUIRE(error, out);
    *out = NULL;
    if (size) IG_REQUIRE(error, bytes);
    IG_TRY(ig_check_limit(INGOT_LIMIT_FILE_BYTES, (double)size, error));
    ig_blob *file = ig_blob_copy(bytes, size);
    return file ? import(file, NULL, out, error) : IG_NO_MEMORY(error);
}

void ingot_network_free(ingot_network *network)
{
    if (!network) return;
    ig_interface_free(&network->interface);
    ig_graph_release(network->graph);
    free(network);
}

size_t ingot_network_input_count(const ingot_network *network)
{
    return network ? network->interface.input_count : 0;
}

size_t ingot_network_output_count(const ingot_network *network)
{
    return network ? network->interface.output_count : 0;
}

const ingot_tensor_info *ingot_network_input(const ingot_network *network, size_t index)
{
    return index < ingot_network_input_count(network) ? &network->interface.inputs[index] : NULL;
}

const ingot_tensor_info *ingot_network_output(const ingot_network *network, size_t index)
{
    return index < ingot_network_output_count(network) ? &network->interface.outputs[index] : NULL;
}
