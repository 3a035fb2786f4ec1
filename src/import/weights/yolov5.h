/* A YOLOv5 detector as its model YAML lists it. Widths and depths are read off the weights. */
#ifndef IG_IMPORT_WEIGHTS_YOLOV5_H
#define IG_IMPORT_WEIGHTS_YOLOV5_H

#include "import/weights/assembler.h"

enum { IG_YOLO_MAX_MODULES = 128, IG_YOLO_MAX_LIST = 8 };

typedef enum {
    IG_YOLO_FOCUS,
    IG_YOLO_CONV,
    IG_YOLO_C3,
    IG_YOLO_CSP,
    IG_YOLO_SPP,
    IG_YOLO_SPPF,
    IG_YOLO_UPSAMPLE,
    IG_YOLO_CONCAT,
    IG_YOLO_DETECT,
    IG_YOLO_KIND_COUNT
} ig_yolo_kind;

/* As the YAML spells them. */
extern const char *const ig_yolo_kind_names[IG_YOLO_KIND_COUNT];

typedef struct {
    ig_yolo_kind kind;
    int from[IG_YOLO_MAX_LIST], from_count;  /* earlier modules; -1 is the picture */
    int taps, stride, padding;               /* Focus and Conv; SPPF has taps */
    bool adds_input;                         /* in the bottlenecks of C3 and CSP */
    int pools[IG_YOLO_MAX_LIST], pool_count; /* SPP */
} ig_yolo_module;

typedef struct {
    ig_yolo_module modules[IG_YOLO_MAX_MODULES]; /* Detect is the last, and only there */
    int count;
    int height, width;      /* 0 if not stated */
    const char *activation; /* NULL if not stated */
} ig_yolo_layout;

/* One of Ultralytics' own layouts. */
void ig_yolo_layout_from_keys(ig_assembler *a, ig_yolo_layout *layout);
/* From the assembler's .cfg, which may list no modules. */
void ig_yolo_layout_from_config(ig_assembler *a, ig_yolo_layout *layout);

/* [batch, boxes, 5 + classes] from the feature maps, which have these strides. */
ig_value *ig_yolo_detect(ig_assembler *a, const char *module, ig_value *const *maps,
                         const int64_t *strides, int levels);

#endif
