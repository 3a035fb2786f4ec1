/* Runs of instructions on 8-bit levels that have shorter forms. Each returns whether it applied. */
#ifndef IG_BACKEND_CUDA_EMIT_LEVELS_H
#define IG_BACKEND_CUDA_EMIT_LEVELS_H

#include "backend/cuda/emit/writer.h"

/* Where an instruction makes round(x) or round(x) + zero_point a byte, declares that as `vN`. */
bool ig_emit_lanes_quantized(const ig_program_writer *w, int at);
/* Where an instruction takes the larger of packed bytes, declares that as `vN`. */
bool ig_emit_lanes_larger(const ig_program_writer *w, int at);
/* Where an instruction makes floats of packed bytes, perhaps less a zero point, writes that. */
bool ig_emit_steps(const ig_program_writer *w, const ig_instr *instr);

#endif
