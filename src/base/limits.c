#include "base/limits.h"

#include <stdatomic.h>
#include <string.h>

static struct {
    const char *name, *subject, *unit;
    atomic_size_t value;
} limits[] = {
    [INGOT_LIMIT_FILE_BYTES] = {"file-bytes", "the file has", "bytes", (size_t)32 << 30},
    [INGOT_LIMIT_NODES] = {"nodes", "the graph has at least", "nodes", 4 << 20},
    [INGOT_LIMIT_CONSTANT_BYTES] = {"constant-bytes", "a computed constant would take", "bytes",
                                    (size_t)2 << 30},
    [INGOT_LIMIT_FOLDING_STEPS] = {"folding-steps", "computing a constant would take", "steps",
                                   1 << 30},
};

static bool is_limit(ingot_limit limit)
{
    return (size_t)limit < IG_COUNT(limits);
}

ingot_status ingot_limit_from_name(const char *name, ingot_limit *out, ingot_error *error)
{
    if (!name || !out) return IG_FAIL(error, INGOT_INVALID_ARGUMENT, "name or out is NULL");
    for (size_t i = 0; i < IG_COUNT(limits); i++) {
        *out = (ingot_limit)i;
        if (strcmp(name, limits[i].name) == 0) return INGOT_OK;
    }
    ig_error_set(error, INGOT_INVALID_ARGUMENT, "there is no limit '%s'; there are", name);
    for (size_t i = 0; i < IG_COUNT(limits); i++)
        ig_error_append(error, "%s %s", i ? "," : "", limits[i].name);
    return INGOT_INVALID_ARGUMENT;
}

ingot_status ingot_limit_set(ingot_limit limit, size_t value, ingot_error *error)
{
    if (!is_limit(limit))
        return IG_FAIL(error, INGOT_INVALID_ARGUMENT, "there is no limit %d", (int)limit);
    limits[limit].value = value;
    return INGOT_OK;
}

size_t ingot_limit_get(ingot_limit limit)
{
    return is_limit(limit) ? limits[limit].value : 0;
}

ingot_status ig_check_limit(ingot_limit limit, double amount, ingot_error *error)
{
    if (ig_within_limit(limit, amount)) return INGOT_OK;
    return IG_FAIL(error, INGOT_UNSUPPORTED,
                   "%s %.0f %s, over the limit of %zu; `--limit %s=N` or ingot_limit_set raises it",
                   limits[limit].subject, amount, limits[limit].unit, ingot_limit_get(limit),
                   limits[limit].name);
}
