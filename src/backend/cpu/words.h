/* Convolutions in INT8 and BF16 run as float ones do, on 32-bit words in place of floats. A word
 * holds neighbouring channels, or their weights. Levels are unsigned, and their weights signed. */
#ifndef IG_BACKEND_CPU_WORDS_H
#define IG_BACKEND_CPU_WORDS_H

#include "backend/cpu/kernel.h"
#include "backend/cpu/taps.h"

/* Copies x to words, where it does not lie as they do. */
typedef struct {
    ig_job job;
    ig_geometry from;
    char *words;
} ig_widening_job;

/* For any step. NULL unless it runs on words. */
const ig_word_isa *ig_words_for(const ig_isa *isa, const ig_step *step);
/* Of one group's channels. */
int64_t ig_group_words(const ig_word_isa *words, const ig_step *step);
/* Fills words with what stands for zero. */
void ig_pack_zero_words(const ig_word_isa *words, const ig_step *step, float *to, int64_t count);
/* One filter's column of a panel: where its sums start, then its words for each tap. */
void ig_pack_filter_words(const ig_word_isa *words, const ig_step *step, int64_t filter,
                          float *column, int64_t width);
/* 0 if x is read where it lies. */
size_t ig_widened_bytes(const ig_kernel *kernel, const int64_t *dim_values);
/* Gives x as a tensor of words, and makes `widening` run before the job if it has to. */
ig_tensor ig_bind_words(ig_job *job, ig_widening_job *widening, const ig_operands *operands);

#endif
