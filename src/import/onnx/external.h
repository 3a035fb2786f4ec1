/* The files that hold a model's tensors: its own, and those of external data beside it. */
#ifndef IG_IMPORT_ONNX_EXTERNAL_H
#define IG_IMPORT_ONNX_EXTERNAL_H

#include "base/blob.h"
#include "import/onnx/names.h"
#include "import/onnx/schema.h"

typedef struct {
    ig_blob *model;
    const char *path; /* the model's; NULL if it came from memory */
    ig_names locations;
    ig_blob **mapped; /* for each location */
    bool failed;      /* a tensor could not be read */
} ig_onnx_files;

/* Makes room for a file for each of the model's tensors. False when memory runs out. */
bool ig_onnx_files_init(ig_onnx_files *files, const ig_onnx_model *model, ig_arena *arena);
void ig_onnx_files_close(ig_onnx_files *files);
/* Finds the `size` bytes of an external tensor. `owner` is lent until the files are closed. */
ingot_status ig_onnx_find_external(ig_onnx_files *files, const ig_onnx_tensor *tensor, size_t size,
                                   ig_blob **owner, const uint8_t **data, ingot_error *error);

#endif
