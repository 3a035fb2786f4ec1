/* The flags of trtexec, from release 8 to 11, that Ingot has no use for. */
#ifndef CLI_TRTEXEC_FOREIGN_FLAGS_H
#define CLI_TRTEXEC_FOREIGN_FLAGS_H

#include "cli/console.h"

/* Logs a note for one that means nothing here. Fails for one that would change the results, and for
 * one that trtexec lacks too. `value` is "" if there is none. */
ingot_status trt_take_foreign_flag(const char *flag, const char *value, ingot_error *error);

#endif
