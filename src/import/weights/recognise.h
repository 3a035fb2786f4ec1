/* A file of weights as a model, where its keys are those of a network that Ingot knows. */
#ifndef IG_IMPORT_WEIGHTS_RECOGNISE_H
#define IG_IMPORT_WEIGHTS_RECOGNISE_H

#include "import/weights/table.h"

/* Whether the file is one of weights, or a .cfg of yolo-tensorrt's. */
bool ig_is_weights_model(const ig_blob *file);
/* As ig_import. The other of those two is sought beside `path`. */
ingot_status ig_import_weights(ig_blob *file, const char *path, ig_graph **out, ingot_error *error);

#endif
