/* NVTX has no library. A tool names its own in the environment, and that fills in the slots of a
 * table which the program shows it. */
#include "engine/nvtx.h"

#include "graph/dump.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>

enum { CALLBACKS_TABLE = 1, VERSION_TABLE = 3, NVTX_VERSION = 3 };
enum { CORE_MODULE = 1, MODULE_COUNT = 7, PUSH_SLOT = 9, POP_SLOT = 11, MAX_SLOTS = 16 };

typedef void (*slot)(void);

static const unsigned slot_counts[MODULE_COUNT] = {0, 16, 9, 15, 7, 16, 7};
static slot slots[MODULE_COUNT][MAX_SLOTS], *tables[MODULE_COUNT][MAX_SLOTS + 1];
static bool listening;

static int get_module_table(int module, slot ***table, unsigned *size)
{
    if (module < CORE_MODULE || module >= MODULE_COUNT) return 0;
    for (unsigned i = 1; i < slot_counts[module]; i++) tables[module][i] = &slots[module][i];
    if (table) *table = tables[module];
    if (size) *size = slot_counts[module];
    return 1;
}

static void hear_version(uint32_t version)
{
    (void)version;
}

static const void *get_export_table(uint32_t id)
{
    static const struct {
        size_t size;
        int (*get_module_table)(int, slot ***, unsigned *);
    } callbacks = {sizeof callbacks, get_module_table};
    static const struct {
        size_t size;
        uint32_t version, reserved;
        void (*hear_version)(uint32_t);
    } version = {sizeof version, NVTX_VERSION, 0, hear_version};
    return id == CALLBACKS_TABLE ? (const void *)&callbacks : id == VERSION_TABLE ? &version : NULL;
}

static void find_tool(void)
{
    const char *path = secure_getenv("NVTX_INJECTION64_PATH");
    void *tool = path && *path ? dlopen(path, RTLD_LAZY) : NULL;
    int (*initialize)(const void *(*)(uint32_t)) = NULL;
    if (tool) *(void **)&initialize = dlsym(tool, "InitializeInjectionNvtx2");
    listening = initialize && initialize(get_export_table) && slots[CORE_MODULE][PUSH_SLOT] &&
                slots[CORE_MODULE][POP_SLOT];
}

bool ig_nvtx_push(const ig_step *step)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_tool);
    if (!listening) return false;
    ig_text name = {0};
    ig_dump_origin(step->graph, step->node->origin, &name);
    ((int (*)(const char *))slots[CORE_MODULE][PUSH_SLOT])(name.size ? name.data
                                                                     : ig_op_name(step->node->op));
    ig_text_free(&name);
    return true;
}

void ig_nvtx_pop(void)
{
    ((int (*)(void))slots[CORE_MODULE][POP_SLOT])();
}
