#include "import/sniff.h"

#include "import/darknet/darknet.h"
#include "import/protobuf.h"
#include "import/tensorflow/tensorflow.h"
#include "import/weights/table.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

enum { TEXT_SAMPLE = 1024 };

typedef struct {
    const uint8_t *data;
    size_t size;
} content;

typedef struct {
    const char *what, *advice;
} verdict;

static const char EXPORT[] = "load it in PyTorch and export it with torch.onnx.export";
static const char CONVERT[] = "convert it to ONNX with tf2onnx";
static const char UNPACK[] = "unpack it and pass the .onnx file inside";
static const char MODEL_FIRST[] = "pass an ONNX model in its place";

static const verdict PYTORCH = {"a PyTorch checkpoint", EXPORT};
static const verdict PICKLE = {"a Python pickle, such as a PyTorch checkpoint", EXPORT};
static const verdict ZIP = {"a ZIP archive", UNPACK};
static const verdict COMPRESSED = {"a compressed file or an archive", UNPACK};
static const verdict GZIP = {"a gzip file", "unpack it with gunzip first"};
static const verdict TENSORRT = {"a TensorRT plan",
                                 "only TensorRT can read it, so pass the ONNX model that it was "
                                 "built from"};
static const verdict ENGINE = {"an Ingot engine",
                               "load it as an engine, or pass the model that it was built from"};
static const verdict LFS = {"a Git LFS pointer", "fetch the real file with 'git lfs pull'"};
static const verdict WEB_PAGE = {"a web page",
                                 "download the file itself, by its 'raw' or 'download' link"};
static const verdict TFLITE = {"a TensorFlow Lite model", CONVERT};
static const verdict KERAS = {"a Keras model or another HDF5 file", CONVERT};
static const verdict KERAS_ARCHIVE = {"a Keras model", CONVERT};
static const verdict META_GRAPH = {"the graph of a TensorFlow checkpoint, without its weights",
                                   "pass the frozen graph, such as frozen_inference_graph.pb"};
static const verdict SAVED_MODEL = {"a TensorFlow SavedModel",
                                    "freeze it, or convert it to ONNX with tf2onnx"};
static const verdict ORT = {"a model in ONNX Runtime's own format",
                            "pass the .onnx file that it was converted from"};
static const verdict GGUF = {"a GGUF model", "export the original model to ONNX"};
static const verdict PICTURE = {"a picture", MODEL_FIRST};
static const verdict ARRAY = {"a NumPy array", MODEL_FIRST};
static const verdict TENSOR = {"an ONNX tensor", MODEL_FIRST};
static const verdict TEXT = {"a text file", "pass the binary .onnx file"};
static const verdict UNKNOWN = {"in a format that Ingot does not know",
                                "check that the file is whole, or export the model to ONNX"};

#define MAGIC(offset, bytes, found)                                                                \
    {                                                                                              \
        offset, sizeof(bytes) - 1, bytes, &(found)                                                 \
    }

static const struct {
    size_t offset, size;
    const char *bytes;
    const verdict *found;
} SIGNATURES[] = {
    MAGIC(0, "INGOTENG", ENGINE),
    MAGIC(0, "version https://git-lfs", LFS),
    MAGIC(0, "\x80\x02\x8a\x0a\x6c\xfc\x9c\x46", PYTORCH),
    MAGIC(0, "\x80\x02", PICKLE),
    MAGIC(0, "\x80\x03", PICKLE),
    MAGIC(0, "\x80\x04", PICKLE),
    MAGIC(0, "\x80\x05", PICKLE),
    MAGIC(0, "\x1f\x8b", GZIP),
    MAGIC(0, "BZh", COMPRESSED),
    MAGIC(0, "\3757zXZ", COMPRESSED),
    MAGIC(0, "7z\xbc\xaf", COMPRESSED),
    MAGIC(0, "\x28\xb5\x2f\xfd", COMPRESSED),
    MAGIC(0, "Rar!", COMPRESSED),
    MAGIC(257, "ustar", COMPRESSED),
    MAGIC(4, "TFL3", TFLITE),
    MAGIC(4, "ORTM", ORT),
    MAGIC(0, "\x89HDF", KERAS),
    MAGIC(0, "GGUF", GGUF),
    MAGIC(0, "\x89PNG", PICTURE),
    MAGIC(0, "\xff\xd8\xff", PICTURE),
    MAGIC(0, "GIF8", PICTURE),
    MAGIC(8, "WEBP", PICTURE),
    MAGIC(0, "II*\0", PICTURE),
    MAGIC(0, "\x93NUMPY", ARRAY),
};

static bool has_at(content file, size_t offset, const char *bytes, size_t size)
{
    return offset <= file.size && size <= file.size - offset &&
           memcmp(file.data + offset, bytes, size) == 0;
}

static bool mentions(content file, const char *text)
{
    size_t size = file.size < TEXT_SAMPLE ? file.size : TEXT_SAMPLE;
    return memmem(file.data, size, text, strlen(text)) != NULL;
}

/* Ultralytics puts a length and that much JSON in front of the plan. */
static bool is_tensorrt_plan(content file)
{
    size_t start = 0;
    if (has_at(file, 4, "{", 1)) {
        uint32_t length;
        memcpy(&length, file.data, sizeof length);
        start = sizeof length + length;
    }
    return has_at(file, start, "ptrt", 4) || has_at(file, start, "ftrt", 4);
}

static const verdict *identify_archive(content file)
{
    if (mentions(file, "data.pkl") || mentions(file, "/data/") ||
        mentions(file, "/.format_version"))
        return &PYTORCH;
    return mentions(file, "keras_version") ? &KERAS_ARCHIVE : &ZIP;
}

static bool is_text(content file)
{
    for (size_t i = 0; i < file.size && i < TEXT_SAMPLE; i++)
        if (file.data[i] < ' ' && !isspace(file.data[i])) return false;
    return true;
}

static bool is_web_page(content file)
{
    static const char *const TAGS[] = {"<!doctype html", "<html", "<head", "<body"};
    for (size_t at = 0; at < file.size && at < TEXT_SAMPLE; at++)
        for (size_t i = 0; i < IG_COUNT(TAGS); i++) {
            size_t length = strlen(TAGS[i]);
            if (length <= file.size - at &&
                strncasecmp((const char *)file.data + at, TAGS[i], length) == 0)
                return true;
        }
    return false;
}

static bool next_is(ig_wire *message, uint32_t number, ig_wire_type type, ig_field *field)
{
    return ig_wire_next(message, field) && field->number == number && field->type == type;
}

/* Facts about the graph, and then the graph. */
static bool is_meta_graph(content file)
{
    ig_wire_fault fault = {0};
    ig_wire meta = ig_wire_over(file.data, file.size, &fault);
    ig_field field;
    return next_is(&meta, 1, IG_WIRE_BYTES, &field) && next_is(&meta, 2, IG_WIRE_BYTES, &field) &&
           ig_is_graph_def(field.payload.at, ig_wire_size(field.payload));
}

/* Dimensions and then a type, where a model has its version and then a string. */
static bool is_tensor(content file)
{
    ig_wire_fault fault = {0};
    ig_wire tensor = ig_wire_over(file.data, file.size, &fault);
    for (ig_field field; ig_wire_next(&tensor, &field) && field.type == IG_WIRE_VARINT;)
        if (field.number != 1) return field.number == 2;
    return false;
}

/* With the tag of ir_version, as nearly all do, or of producer_name, graph or opset_import. */
static bool starts_as_model(content file)
{
    if (file.data[0] == 0x08) return true;
    ig_wire_fault fault = {0};
    ig_wire model = ig_wire_over(file.data, file.size, &fault);
    bool known_tag = file.data[0] == 0x12 || file.data[0] == 0x3A || file.data[0] == 0x42;
    return known_tag && ig_wire_count(model, 7) > 0;
}

/* NULL for an ONNX model. */
static const verdict *identify(content file)
{
    if (is_tensor(file)) return &TENSOR;
    if (has_at(file, 0, "\x08\x01\x12", 3)) return &SAVED_MODEL;
    if (is_tensorrt_plan(file)) return &TENSORRT;
    bool model = starts_as_model(file);
    for (size_t i = 0; i < IG_COUNT(SIGNATURES); i++) {
        /* Past its first few bytes, a model's own strings could spell anything. */
        if (model && SIGNATURES[i].offset > 4) continue;
        if (has_at(file, SIGNATURES[i].offset, SIGNATURES[i].bytes, SIGNATURES[i].size))
            return SIGNATURES[i].found;
    }
    if (model) return NULL;
    if (has_at(file, 0, "PK\3\4", 4)) return identify_archive(file);
    if (is_meta_graph(file)) return &META_GRAPH;
    if (is_text(file)) return is_web_page(file) ? &WEB_PAGE : &TEXT;
    return &UNKNOWN;
}

ingot_status ig_sniff(const uint8_t *bytes, size_t size, ingot_error *error)
{
    if (size == 0)
        return IG_FAIL(error, INGOT_INVALID_FILE,
                       "the file is empty; download or export the model again");
    const verdict *found = identify((content){bytes, size});
    if (!found) return INGOT_OK;
    return IG_FAIL(error, INGOT_INVALID_FILE, "not an ONNX model: it is %s; %s", found->what,
                   found->advice);
}

const char *ig_sniff_format(const uint8_t *bytes, size_t size)
{
    if (ig_starts_as_weights((ig_bytes){bytes, size})) return "a file of weights";
    if (ig_is_darknet(bytes, size)) return "a Darknet model";
    if (ig_is_graph_def(bytes, size)) return "a TensorFlow graph";
    const verdict *found = size ? identify((content){bytes, size}) : &UNKNOWN;
    if (found == &UNKNOWN) return NULL;
    return found ? found->what : "an ONNX model";
}
