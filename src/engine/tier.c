/* The option that holds a GPU to the kernels of an older one. */
#include "engine/arguments.h"
#include "engine/options.h"

#include <stdlib.h>
#include <string.h>

ingot_status ingot_cuda_tier_from_name(const char *name, ingot_cuda_tier *out, ingot_error *error)
{
    IG_REQUIRE(error, name);
    IG_REQUIRE(error, out);
    for (ingot_cuda_tier tier = INGOT_TIER_BEST; tier <= INGOT_TIER_PLAIN; tier++) {
        if (strcmp(name, ig_tier_name(tier)) != 0) continue;
        *out = tier;
        return INGOT_OK;
    }
    return IG_FAIL(error, INGOT_INVALID_ARGUMENT,
                   "'%s' is not a CUDA tier: use best, mma, turing or plain", name);
}

ingot_status ingot_options_set_cuda_tier(ingot_options *options, ingot_cuda_tier tier,
                                         ingot_error *error)
{
    IG_REQUIRE(error, options);
    if ((unsigned)tier > INGOT_TIER_PLAIN)
        return IG_FAIL(error, INGOT_INVALID_ARGUMENT, "%d is not a CUDA tier", (int)tier);
    options->tier = tier;
    options->has_tier = true;
    return INGOT_OK;
}

ingot_status ig_chosen_tier(const ingot_options *options, ingot_cuda_tier *out, ingot_error *error)
{
    const char *name = options->has_tier ? NULL : getenv("INGOT_CUDA_TIER");
    *out = options->tier;
    ingot_status status = name && *name ? ingot_cuda_tier_from_name(name, out, error) : INGOT_OK;
    if (status != INGOT_OK) ig_error_prefix(error, "INGOT_CUDA_TIER");
    return status;
}
