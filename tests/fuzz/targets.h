/* One target for each parser. Each aborts unless its input gives a result or a clear error. */
#ifndef FUZZ_TARGETS_H
#define FUZZ_TARGETS_H

#include "base/file.h"

typedef void (*fuzz_target)(ig_bytes input);

/* Once in a process. It exits for an unknown name, and lists those that there are. */
fuzz_target fuzz_begin(const char *name);

#endif
