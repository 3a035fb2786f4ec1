/* SplitToSequence, and the parts of kind IG_PART_CUT that it makes. */
#ifndef IG_IMPORT_ONNX_CUTS_H
#define IG_IMPORT_ONNX_CUTS_H

#include "import/onnx/bundles.h"

ig_value *ig_onnx_split_to_sequence(ig_lowering *op);
ig_dim ig_onnx_piece_count(ig_lowering *op, const ig_onnx_part *cut);
/* `index` is guarded to be below the count. */
ig_value *ig_onnx_piece_at(ig_lowering *op, const ig_onnx_part *cut, ig_dim index);
/* The pieces along a new first axis. They must be of one size. */
ig_value *ig_onnx_stack_pieces(ig_lowering *op, const ig_onnx_part *cut);

#endif
