#include "import/import.h"

#include "import/darknet/darknet.h"
#include "import/onnx/onnx.h"
#include "import/sniff.h"
#include "import/tensorflow/tensorflow.h"
#include "import/weights/recognise.h"

ingot_status ig_import(ig_blob *file, const char *path, ig_graph **out, ingot_error *error)
{
    if (ig_is_weights_model(file)) return ig_import_weights(file, path, out, error);
    if (ig_is_darknet(file->data, file->size)) return ig_import_darknet(file, path, out, error);
    if (ig_is_graph_def(file->data, file->size)) return ig_import_tensorflow(file, out, error);
    IG_TRY(ig_sniff(file->data, file->size, error));
    return ig_import_onnx(file, path, out, error);
}
