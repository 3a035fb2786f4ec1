#include "support.h"

const ig_isa *const *runnable_isas(void)
{
    static const char *const caps[] = {"baseline", "avx2", "avx512"};
    static const ig_isa *found[IG_COUNT(caps) + 1];
    size_t count = 0;
    for (size_t i = 0; i < IG_COUNT(caps); i++) {
        const ig_isa *isa = NULL;
        assert_int_equal(ig_choose_isa(caps[i], &isa, NULL), INGOT_OK);
        if (!count || isa != found[count - 1]) found[count++] = isa;
    }
    return found;
}
