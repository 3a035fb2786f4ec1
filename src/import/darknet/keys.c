/* The values of a section's keys. */
#include "import/darknet/network.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

ig_value *ig_darknet_fail(ig_darknet *net, ingot_status status, const char *key, const char *format,
                          ...)
{
    if (!ig_builder_ok(&net->b)) return &net->b.placeholder;
    char problem[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(problem, sizeof problem, format, arguments);
    va_end(arguments);
    const ig_cfg_entry *entry = key ? ig_cfg_find(net->section, key) : NULL;
    net->b.origin = (ig_origin){0};
    if (!entry) return ig_builder_fail(&net->b, status, "[%.60s] %s", net->section->name, problem);
    net->blamed_line = entry->line;
    return ig_builder_fail(&net->b, status, "'%s=%.60s' in [%s] %s", key, entry->value,
                           net->section->name, problem);
}

double ig_darknet_real(ig_darknet *net, const char *key, double otherwise)
{
    const ig_cfg_entry *entry = ig_cfg_find(net->section, key);
    if (!entry) return otherwise;
    double number;
    if (ig_cfg_numbers(entry->value, &number, 1) == 1) return number;
    ig_darknet_fail(net, INGOT_INVALID_FILE, key, "must be one number");
    return otherwise;
}

int64_t ig_darknet_whole(ig_darknet *net, const char *key, int64_t otherwise, int64_t least)
{
    if (!ig_cfg_find(net->section, key) && otherwise < least)
        ig_darknet_fail(net, INGOT_INVALID_FILE, key, "needs '%s'", key);
    double number = ig_darknet_real(net, key, (double)otherwise);
    if (number == floor(number) && number >= (double)least && number <= IG_DARKNET_MOST)
        return (int64_t)number;
    ig_darknet_fail(net, INGOT_INVALID_FILE, key, "must be a whole number from %" PRId64 " to %d",
                    least, IG_DARKNET_MOST);
    return least;
}

const char *ig_darknet_word(const ig_darknet *net, const char *key, const char *otherwise)
{
    const ig_cfg_entry *entry = ig_cfg_find(net->section, key);
    return entry ? entry->value : otherwise;
}

size_t ig_darknet_list(ig_darknet *net, const char *key, bool whole, double **numbers)
{
    const ig_cfg_entry *entry = ig_cfg_find(net->section, key);
    if (!entry) return 0;
    size_t count = ig_cfg_numbers(entry->value, NULL, 0);
    if (!(*numbers = IG_ARENA_NEW(&net->scratch, double, count))) {
        ig_builder_fail(&net->b, INGOT_OUT_OF_MEMORY, "out of memory");
        return 0;
    }
    bool valid = count && count <= IG_DARKNET_MOST && ig_cfg_numbers(entry->value, *numbers, count);
    for (size_t i = 0; valid && whole && i < count; i++)
        valid = (*numbers)[i] == floor((*numbers)[i]);
    if (valid) return count;
    ig_darknet_fail(net, INGOT_INVALID_FILE, key, "must be %snumbers with commas between",
                    whole ? "whole " : "");
    return 0;
}

void ig_darknet_check_keys(ig_darknet *net, const char *section_kind)
{
    /* With the value that changes nothing, if there is one. All other keys are read, or are for
     * training, or mean nothing to Darknet either. */
    static const struct {
        const char *section, *key, *harmless;
    } KEYS[] = {
        {"convolutional", "antialiasing", "0"},
        {"convolutional", "share_index", NULL},
        {"convolutional", "binary", "0"},
        {"convolutional", "xnor", "0"},
        {"convolutional", "bin_output", "0"},
        {"convolutional", "flipped", "0"},
        {"convolutional", "coordconv", "0"},
        {"convolutional", "dontload", "0"},
        {"convolutional", "dontloadscales", "0"},
        {"convolutional", "numload", "0"},
        {"maxpool", "antialiasing", "0"},
        {"maxpool", "maxpool_depth", "0"},
        {"shortcut", "weights_type", "none"},
        {"shortcut", "alpha", "1"},
        {"shortcut", "beta", "1"},
        {"scale_channels", "scale_wh", "0"},
    };
    for (size_t i = 0; i < IG_COUNT(KEYS); i++) {
        const char *value = ig_darknet_word(net, KEYS[i].key, NULL);
        if (value && strcmp(KEYS[i].section, section_kind) == 0 &&
            !(KEYS[i].harmless && strcmp(value, KEYS[i].harmless) == 0))
            ig_darknet_fail(net, INGOT_UNSUPPORTED, KEYS[i].key,
                            "would change the results, and is not supported");
    }
}
