/* The layouts of Ultralytics' releases from v2.0 on, with three heads or with four (P6). */
#include "import/weights/yolov5.h"

static ig_yolo_module *add(ig_yolo_layout *layout, ig_yolo_module module)
{
    module.from[0] = layout->count - 1;
    module.from_count = module.kind == IG_YOLO_CONCAT ? 2 : 1;
    layout->modules[layout->count] = module;
    return &layout->modules[layout->count++];
}

static void add_conv(ig_yolo_layout *layout, int taps, int stride)
{
    add(layout,
        (ig_yolo_module){IG_YOLO_CONV, .taps = taps, .stride = stride, .padding = (taps - 1) / 2});
}

/* Releases before v6.0 start with Focus, and pool before their last block instead of after it. */
static void add_backbone(ig_yolo_layout *layout, int levels, bool focus, ig_yolo_kind block)
{
    if (focus)
        add(layout, (ig_yolo_module){IG_YOLO_FOCUS, .taps = 3, .stride = 1, .padding = 1});
    else
        add_conv(layout, 6, 2);
    for (int stage = 0; stage <= levels; stage++) {
        bool pools_first = focus && stage == levels;
        add_conv(layout, 3, 2);
        if (pools_first) add(layout, (ig_yolo_module){IG_YOLO_SPPF, .taps = levels == 3 ? 5 : 3});
        add(layout, (ig_yolo_module){block, .adds_input = !pools_first});
    }
    if (!focus) add(layout, (ig_yolo_module){IG_YOLO_SPPF, .taps = 5});
}

void ig_yolo_layout_from_keys(ig_assembler *a, ig_yolo_layout *layout)
{
    bool p6 = ig_has_key(a, "model.33.m.0", "weight") || ig_has_key(a, "model.33.m.0", "bias");
    int levels = p6 ? 4 : 3, sides[4];
    bool focus =
        ig_has_key(a, "model.0.conv.conv", "weight") || ig_has_key(a, "model.0.conv.bn", "weight");
    ig_yolo_kind block = ig_has_key(a, "model.2.cv4.conv", "weight") ? IG_YOLO_CSP : IG_YOLO_C3;
    add_backbone(layout, levels, focus, block);
    for (int level = levels - 2; level >= 0; level--) {
        sides[level] = layout->count;
        add_conv(layout, 1, 1);
        add(layout, (ig_yolo_module){.kind = IG_YOLO_UPSAMPLE});
        add(layout, (ig_yolo_module){.kind = IG_YOLO_CONCAT})->from[1] = 4 + 2 * level;
        add(layout, (ig_yolo_module){.kind = block});
    }
    ig_yolo_module detect = {IG_YOLO_DETECT, .from = {layout->count - 1}, .from_count = levels};
    for (int level = 1; level < levels; level++) {
        add_conv(layout, 3, 2);
        add(layout, (ig_yolo_module){.kind = IG_YOLO_CONCAT})->from[1] = sides[level - 1];
        detect.from[level] = layout->count;
        add(layout, (ig_yolo_module){.kind = block});
    }
    layout->modules[layout->count++] = detect;
}
