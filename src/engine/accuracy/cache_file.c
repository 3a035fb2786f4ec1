/* TensorRT's calibration caches: a first line such as TRT-8601-EntropyCalibration2, then a line
 * "NAME: 3c010a14" for each tensor, with the bits of the FP32 scale of its signed levels. */
#include "base/file.h"
#include "engine/accuracy/calibration.h"
#include "engine/arguments.h"
#include "engine/network.h"
#include "import/plain_text.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { SCALE_DIGITS = 8, HEAD_BYTES = 256 };
static const char magic[] = "TRT-", first_line[] = "TRT-8601-EntropyCalibration2\n";

typedef struct {
    const char *start, *end;
} span;

typedef struct {
    const ig_graph *graph;
    ingot_calibration *calibration;
    size_t names, strangers; /* of those, the ones that the model lacks */
    span first_stranger;
} reader;

static span trimmed(span s)
{
    while (s.start < s.end && isspace((unsigned char)*s.start)) s.start++;
    while (s.start < s.end && isspace((unsigned char)s.end[-1])) s.end--;
    return s;
}

static bool is_named(span s, const char *name)
{
    return strlen(name) == (size_t)(s.end - s.start) && memcmp(s.start, name, strlen(name)) == 0;
}

static bool starts_as_cache(const ig_plain_text *text)
{
    span all = trimmed((span){text->data, text->data + text->size});
    return (size_t)(all.end - all.start) > strlen(magic) &&
           memcmp(all.start, magic, strlen(magic)) == 0;
}

bool ingot_is_calibration_cache(const char *path)
{
    ig_blob *file;
    if (!path || ig_blob_map(path, &file, NULL) != INGOT_OK) return false;
    ig_plain_text text;
    ig_bytes head = {file->data, file->size < HEAD_BYTES ? file->size : HEAD_BYTES};
    bool is_cache = file->size && ig_plain_text_open(head, &text, NULL) == INGOT_OK;
    if (is_cache) {
        is_cache = starts_as_cache(&text);
        ig_plain_text_close(&text);
    }
    ig_blob_release(file);
    return is_cache;
}

static bool read_scale(span digits, float *scale)
{
    char text[SCALE_DIGITS + 1] = {0};
    size_t length = (size_t)(digits.end - digits.start);
    if (length != SCALE_DIGITS && !is_named(digits, "0")) return false;
    memcpy(text, digits.start, length);
    uint32_t bits = (uint32_t)strtoul(text, NULL, 16);
    memcpy(scale, &bits, sizeof bits);
    return strspn(text, "0123456789abcdefABCDEF") == length;
}

static bool is_among(const ig_named *list, int count, span name)
{
    for (int i = 0; i < count; i++)
        if (is_named(name, list[i].name)) return true;
    return false;
}

static ingot_status read_entry(reader *r, span line, ingot_error *error)
{
    const char *colon = memrchr(line.start, ':', (size_t)(line.end - line.start));
    float scale;
    if (!colon || !read_scale(trimmed((span){colon + 1, line.end}), &scale))
        return IG_FAIL(error, INGOT_INVALID_FILE, "it is not a name, a colon and 8 hex digits");
    span name = trimmed((span){line.start, colon});
    bool used = false, is_sound = scale >= 0 && isfinite(scale * INT8_MIN);
    for (size_t i = 0; is_sound && i < r->calibration->input_count; i++) {
        ig_calibrated_input *input = &r->calibration->inputs[i];
        if (input->name && is_named(name, input->name)) input->scale = scale;
    }
    for (size_t i = 0; i < r->calibration->info.layer_count; i++) {
        ingot_calibrated_layer *layer = &r->calibration->layers[i].info;
        if (!is_named(name, layer->tensor)) continue;
        if (!is_sound)
            return IG_FAIL(error, INGOT_INVALID_FILE, "the scale of '%s' is %g", layer->tensor,
                           scale);
        layer->low = scale * INT8_MIN;
        layer->high = scale * INT8_MAX;
        used = true;
    }
    /* TensorRT names tensors of its own making, such as "(Unnamed Layer* 3) [Shuffle]_output". */
    if (!used && *name.start == '(') return INGOT_OK;
    const ig_graph *graph = r->graph;
    r->names++;
    if (!used && !is_among(graph->names, graph->name_count, name) &&
        !is_among(graph->outputs, graph->output_count, name) &&
        !is_among(graph->inputs, graph->input_count, name) && r->strangers++ == 0)
        r->first_stranger = name;
    return INGOT_OK;
}

static ingot_status settle_layers(const reader *r, ingot_error *error)
{
    if (2 * r->strangers > r->names)
        return IG_FAIL(error, INGOT_INVALID_FILE,
                       "it is the cache of another model: this one lacks %zu of its %zu tensors, "
                       "such as '%.*s'",
                       r->strangers, r->names,
                       (int)(r->first_stranger.end - r->first_stranger.start),
                       r->first_stranger.start);
    size_t scaled = 0;
    for (size_t i = 0; i < r->calibration->info.layer_count; i++) {
        ingot_calibrated_layer *layer = &r->calibration->layers[i].info;
        scaled += layer->high > 0;
        if (layer->high == 0 && layer->choice == INGOT_LAYER_INT8)
            layer->choice = INGOT_LAYER_NO_SCALE;
    }
    if (scaled) return INGOT_OK;
    return IG_FAIL(error, INGOT_INVALID_FILE,
                   "it has no scale for the input of any layer, such as '%s'",
                   r->calibration->layers[0].info.tensor);
}

static ingot_status read_lines(reader *r, const ig_plain_text *text, ingot_error *error)
{
    if (!starts_as_cache(text))
        return IG_FAIL(error, INGOT_INVALID_FILE,
                       "it is not a calibration cache, which starts with '%s'", magic);
    const char *end = text->data + text->size;
    size_t number = 0, filled = 0;
    for (const char *at = text->data; at < end;) {
        span line = {at, at};
        while (line.end < end && *line.end != '\n' && *line.end != '\r') line.end++;
        at = line.end + (line.end < end);
        if (at < end && at[-1] == '\r' && *at == '\n') at++;
        number++;
        line = trimmed(line);
        if (line.start == line.end || filled++ == 0 || read_entry(r, line, error) == INGOT_OK)
            continue;
        ig_error_prefix(error, "line %zu", number);
        return INGOT_INVALID_FILE;
    }
    return settle_layers(r, error);
}

static ingot_status read_file(reader *r, const char *path, ingot_error *error)
{
    ig_blob *file;
    IG_TRY(ig_blob_map(path, &file, error));
    ig_plain_text text = {0};
    ingot_status status = ig_plain_text_open(
        (ig_bytes){file->size ? (void *)file->data : "", file->size}, &text, error);
    if (status == INGOT_OK) status = read_lines(r, &text, error);
    if (status != INGOT_OK) ig_error_prefix(error, "'%s'", path);
    ig_plain_text_close(&text);
    ig_blob_release(file);
    return status;
}

ingot_status ingot_calibration_load(const ingot_network *network, const char *path,
                                    const ingot_options *options, ingot_calibration **out,
                                    ingot_error *error)
{
    IG_REQUIRE(error, out);
    *out = NULL;
    IG_REQUIRE(error, path);
    ig_graph *graph;
    IG_TRY(ig_network_graph(network, &graph, error));
    reader r = {.graph = graph};
    ingot_status status =
        ig_calibration_begin(graph, ig_options_or_defaults(options), &r.calibration, error);
    if (status == INGOT_OK) status = read_file(&r, path, error);
    ig_graph_release(graph);
    if (status == INGOT_OK)
        *out = r.calibration;
    else
        ingot_calibration_free(r.calibration);
    return status;
}

/* The layer count if there is none. */
static size_t first_reader(const ingot_calibration *c, const char *tensor, bool only_int8)
{
    size_t i = 0;
    while (i < c->info.layer_count && (strcmp(c->layers[i].info.tensor, tensor) != 0 ||
                                       (only_int8 && c->layers[i].info.choice != INGOT_LAYER_INT8)))
        i++;
    return i;
}

static void put_scale(ig_text *text, const char *tensor, float scale)
{
    uint32_t bits;
    memcpy(&bits, &scale, sizeof bits);
    /* No line can hold such a name, so its layer will stay float. */
    if (!strpbrk(tensor, "\r\n")) ig_text_printf(text, "%s: %08" PRIx32 "\n", tensor, bits);
}

ingot_status ingot_calibration_save(const ingot_calibration *calibration, const char *path,
                                    ingot_error *error)
{
    IG_REQUIRE(error, calibration);
    IG_REQUIRE(error, path);
    if (calibration->info.precision != INGOT_PRECISION_INT8)
        return IG_FAIL(error, INGOT_INVALID_ARGUMENT, "a cache holds only a calibration for INT8");
    if (calibration->is_invented)
        return IG_FAIL(error, INGOT_INVALID_ARGUMENT,
                       "made-up ranges cannot be saved as a calibration");
    ig_text text = {0};
    ig_text_printf(&text, "%s", first_line);
    for (size_t i = 0; i < calibration->info.layer_count; i++) {
        const ingot_calibrated_layer *layer = &calibration->layers[i].info;
        if (first_reader(calibration, layer->tensor, true) == i)
            put_scale(&text, layer->tensor, ig_symmetric_scale(layer->low, layer->high));
    }
    /* A scale for the input of a layer that was kept float would make that layer INT8. */
    for (size_t i = 0; i < calibration->input_count; i++) {
        const ig_calibrated_input *input = &calibration->inputs[i];
        if (input->scale > 0 &&
            first_reader(calibration, input->name, false) == calibration->info.layer_count)
            put_scale(&text, input->name, input->scale);
    }
    ingot_status status =
        text.failed ? IG_NO_MEMORY(error)
                    : ig_file_write(path, &(ig_bytes){text.data, text.size}, 1, true, error);
    ig_text_free(&text);
    return status;
}
