#include "import/import.h"

#include "import/onnx/onnx.h"
#include "import/sniff.h"

ingot_status ig_import(ig_blob *file, const char *path, ig_graph **out, ingot_error *error)
{
    IG_TRY(ig_sniff(file->data, file->size, error));
    return ig_import_onnx(file, path, out, error);
}
