/* What libFuzzer calls. $INGOT_FUZZ_TARGET names the target. */
#include "fuzz/targets.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static fuzz_target target;
    if (!target) target = fuzz_begin(getenv("INGOT_FUZZ_TARGET"));
    target((ig_bytes){data, size});
    return 0;
}
