#ifndef IG_TESTS_UNIT_CPU_SUPPORT_H
#define IG_TESTS_UNIT_CPU_SUPPORT_H

#include "backend/cpu/isa.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

/* Each instruction set that this processor runs, then NULL. */
const ig_isa *const *runnable_isas(void);

#endif
