#include "support.h"

const ig_isa *const *runnable_isas(void)
{
    static const char *const caps[] = {"baseline", "avx2", "avx512"};
    static const ig_isa *found[IG_COUNT(caps) + 1];
    static ig_isa chosen[IG_COUNT(caps)];
    size_t count = 0;
    for (size_t i = 0; i < IG_COUNT(caps); i++) {
        assert_int_equal(ig_choose_isa(caps[i], &chosen[i], NULL), INGOT_OK);
        if (!count || chosen[i].name != found[count - 1]->name) found[count++] = &chosen[i];
    }
    return found;
}
