/* Ingot's C API.
 *
 *   model file -> ingot_network -> ingot_engine <-> engine file
 *                                       |
 *                                 ingot_context      one for each worker
 *
 * Errors. A call that can fail returns an ingot_status and, where `error` is not NULL, writes a
 * message there. The library never prints, exits or aborts.
 * Threads. An engine is immutable and may be shared. Any other object belongs to one thread at a
 * time.
 * Ownership. Each `_free` accepts NULL, and objects may be freed in any order. Strings and info
 * structs belong to the object that gave them. Info structs only ever grow at their end. */
#ifndef INGOT_INGOT_H
#define INGOT_INGOT_H

#include "ingot/calibration.h"
#include "ingot/context.h"
#include "ingot/device.h"
#include "ingot/edit.h"
#include "ingot/engine.h"
#include "ingot/layers.h"
#include "ingot/limits.h"
#include "ingot/network.h"
#include "ingot/options.h"
#include "ingot/plugin.h"
#include "ingot/samples.h"
#include "ingot/system.h"
#include "ingot/types.h"
#include "ingot/verify.h"
#include "ingot/weights.h"

#endif
