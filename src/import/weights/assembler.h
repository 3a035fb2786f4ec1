/* Rebuilding a PyTorch network from its state dict. Keys are given without the prefix that a
 * wrapper such as DataParallel adds. Errors go to the builder. */
#ifndef IG_IMPORT_WEIGHTS_ASSEMBLER_H
#define IG_IMPORT_WEIGHTS_ASSEMBLER_H

#include "import/darknet/config.h"
#include "import/weights/table.h"

typedef struct {
    ig_builder b;
    const ingot_weights *weights;
    ig_cfg config; /* yolo-tensorrt's, if there is one beside the weights */
    const char *config_path;
    const char *prefix;
    ig_arena scratch;
    bool *used; /* for each entry */
} ig_assembler;

/* Lives as long as the assembler. */
IG_PRINTF(2) const char *ig_key(ig_assembler *a, const char *format, ...);
bool ig_has_key(ig_assembler *a, const char *module, const char *field);
/* The number of values under a key that must be there, and not empty; else 1. */
int64_t ig_key_count(ig_assembler *a, const char *module, const char *field);
ig_value *ig_key_value(ig_assembler *a, const char *module, const char *field, ingot_shape shape);
/* For a key that cannot change the results, and need not be there. */
void ig_ignore_key(ig_assembler *a, const char *module, const char *field);
/* From a safetensors header; NULL if it is not there. */
const char *ig_stated(const ig_assembler *a, const char *key);

/* FP32 [batch, channels, height, width]. */
ig_value *ig_picture_input(ig_assembler *a, int64_t channels);
int64_t ig_channels_of(const ig_assembler *a, const ig_value *x);
ig_window ig_module_window(ig_assembler *a, int taps, int stride, int padding);
/* These two are torch.nn's Conv2d, with a bias if the file has one, and BatchNorm2d. */
ig_value *ig_conv_module(ig_assembler *a, const char *module, ig_value *x, int64_t filters,
                         ig_window window);
ig_value *ig_norm_module(ig_assembler *a, const char *module, ig_value *x, double epsilon);
/* By the name of ONNX's operator; `factor` is the one that it may take. */
ig_value *ig_activate(ig_builder *b, ig_value *x, const char *name, float factor);
ig_value *ig_doubled(ig_assembler *a, ig_value *x, ig_resize_mode mode, ig_resize_mapping mapping);

void ig_assemble_unet(ig_assembler *a);
void ig_assemble_yolov5(ig_assembler *a);

#endif
