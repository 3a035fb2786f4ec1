/* The state of a scalar program while it is written out. */
#ifndef IG_BACKEND_CUDA_EMIT_WRITER_H
#define IG_BACKEND_CUDA_EMIT_WRITER_H

#include "backend/cuda/emit/program.h"

typedef struct {
    ig_emitter *e;
    ig_program program;
    const ig_point *point;
    bool *varies;    /* from lane to lane */
    bool *is_packed; /* it is also there as Lanes, named `vN` */
} ig_program_writer;

static inline void ig_emit_reg(const ig_program_writer *w, ig_reg reg)
{
    ig_code(w->e, w->varies[reg] ? "r%d[l]" : "r%d", reg);
}

#endif
