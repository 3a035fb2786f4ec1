/* yolo-tensorrt's .cfg: YOLOv5's model YAML as sections, each with `from`, `number` and `args`. */
#include "import/darknet/config.h"
#include "import/weights/yolov5.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_ARGS = 12, MAX_NUMBER = 1 << 16, NONE = -MAX_NUMBER };

typedef struct {
    ig_assembler *a;
    const ig_cfg_section *section;
    int args[MAX_ARGS], count; /* True is 1, False 0, and the other words NONE */
} reader;

static void refuse(reader *r, const char *key, const char *problem)
{
    const ig_cfg_entry *entry = ig_cfg_find(r->section, key);
    ig_builder_fail(&r->a->b, INGOT_INVALID_FILE, "line %zu of '%s': '%s' of [%s] %s",
                    entry ? entry->line : r->section->line, r->a->config_path, key,
                    r->section->name, problem);
}

/* False for a word that a model YAML does not use. */
static bool read_word(const char *text, size_t length, long *number)
{
    static const char *const WORDS[] = {"False", "True", "None", "nearest", "nc", "anchors"};
    size_t quotes = length > 2 && strchr("'\"", text[0]) && text[length - 1] == text[0];
    for (int i = 0; i < (int)IG_COUNT(WORDS); i++) {
        if (strlen(WORDS[i]) != length - 2 * quotes ||
            strncmp(text + quotes, WORDS[i], length - 2 * quotes) != 0)
            continue;
        *number = i < 2 ? i : NONE;
        return true;
    }
    return false;
}

/* Python's literals with commas between; the brackets of a list among them are passed over. */
static void read_list(reader *r, const char *key)
{
    const ig_cfg_entry *entry = ig_cfg_find(r->section, key);
    r->count = 0;
    if (!entry) refuse(r, key, "is missing");
    for (const char *at = entry ? entry->value : ""; *(at += strspn(at, ",[]()"));) {
        char *end;
        size_t length = strcspn(at, ",[]()");
        long number = strtol(at, &end, 10);
        bool is_number = end == at + length && number < MAX_NUMBER && number > NONE;
        if (r->count == MAX_ARGS || !(is_number || read_word(at, length, &number))) {
            refuse(r, key, "is not a short list of whole numbers, True, False and None");
            return;
        }
        r->args[r->count++] = (int)number;
        at += length;
    }
}

static int argument(const reader *r, int index, int otherwise)
{
    return index < r->count && r->args[index] != NONE ? r->args[index] : otherwise;
}

static void read_sources(reader *r, ig_yolo_module *m, int index)
{
    read_list(r, "from");
    bool many = m->kind == IG_YOLO_CONCAT || m->kind == IG_YOLO_DETECT;
    if (r->count < 1 || r->count > (many ? IG_YOLO_MAX_LIST : 1))
        refuse(r, "from", "lists too few or too many modules");
    for (int i = 0; i < r->count && ig_builder_ok(&r->a->b); i++) {
        int from = r->args[i] < 0 ? index + r->args[i] : r->args[i];
        if (from < -1 || from >= index) refuse(r, "from", "names no earlier module");
        m->from[m->from_count++] = from;
    }
}

/* False for arguments that ask for more than Ingot builds, such as groups. The first argument of a
 * module with weights is its width, which they show. */
static bool read_arguments(reader *r, ig_yolo_module *m)
{
    read_list(r, "args");
    if (r->count == 0) return false;
    switch (m->kind) {
    case IG_YOLO_FOCUS:
    case IG_YOLO_CONV:
        m->taps = argument(r, 1, 1);
        m->stride = argument(r, 2, 1);
        m->padding = argument(r, 3, m->taps / 2);
        return r->count <= 4 && m->taps > 0 && m->stride > 0 && m->padding >= 0;
    case IG_YOLO_C3:
    case IG_YOLO_CSP: m->adds_input = argument(r, 1, 1); return r->count <= 2;
    case IG_YOLO_SPPF: m->taps = argument(r, 1, 5); return r->count <= 2 && m->taps % 2 == 1;
    case IG_YOLO_SPP:
        m->pool_count = r->count > 1 ? r->count - 1 : 3;
        for (int i = 0; i < m->pool_count; i++) {
            if (i == IG_YOLO_MAX_LIST || argument(r, i + 1, 1) % 2 != 1) return false;
            m->pools[i] = argument(r, i + 1, 5 + 4 * i);
        }
        return true;
    case IG_YOLO_UPSAMPLE:
        return argument(r, 1, 0) == 2 && strstr(ig_cfg_find(r->section, "args")->value, "nearest");
    case IG_YOLO_CONCAT: return argument(r, 0, 1) == 1;
    default: return true;
    }
}

static void read_module(reader *r, ig_yolo_layout *layout, bool is_last)
{
    int kind = 0;
    while (kind < IG_YOLO_KIND_COUNT && strcmp(ig_yolo_kind_names[kind], r->section->name) != 0)
        kind++;
    const char *problem = kind == IG_YOLO_KIND_COUNT ? "is not a module that Ingot knows"
                          : layout->count == IG_YOLO_MAX_MODULES ? "is one module too many"
                          : is_last == (kind == IG_YOLO_DETECT)  ? NULL
                          : is_last ? "is the last module, which must be [Detect]"
                                    : "must be the last module";
    if (problem) {
        ig_builder_fail(&r->a->b, INGOT_UNSUPPORTED, "line %zu of '%s': [%s] %s", r->section->line,
                        r->a->config_path, r->section->name, problem);
        return;
    }
    ig_yolo_module *m = &layout->modules[layout->count];
    m->kind = (ig_yolo_kind)kind;
    read_sources(r, m, layout->count++);
    if (!read_arguments(r, m)) refuse(r, "args", "is not supported");
}

static int read_size(reader *r, const char *key)
{
    if (!ig_cfg_find(r->section, key)) return 0;
    read_list(r, key);
    if (r->count != 1 || r->args[0] < 1) refuse(r, key, "is not a size");
    return r->args[0];
}

void ig_yolo_layout_from_config(ig_assembler *a, ig_yolo_layout *layout)
{
    const ig_cfg *cfg = &a->config;
    reader r = {.a = a, .section = cfg->sections};
    const ig_cfg_entry *activation = ig_cfg_find(r.section, "activation");
    layout->activation = activation ? activation->value : NULL;
    layout->width = read_size(&r, "width");
    layout->height = read_size(&r, "height");
    for (size_t i = 1; i < cfg->section_count && ig_builder_ok(&a->b); i++) {
        r.section = &cfg->sections[i];
        read_module(&r, layout, i + 1 == cfg->section_count);
    }
}
