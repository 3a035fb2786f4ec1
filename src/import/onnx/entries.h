/* Operands such as a shape, of which some entries may be known and others come during a run. */
#ifndef IG_IMPORT_ONNX_ENTRIES_H
#define IG_IMPORT_ONNX_ENTRIES_H

#include "import/onnx/lowering.h"

/* As ig_contents_at, but it also sees the known parts of a list that was joined with data. */
ig_number ig_onnx_entry_at(ig_lowering *op, const ig_value *x, int64_t index);
/* As ig_onnx_required_integers, with a symbol only for each entry that needs one. */
ig_onnx_list ig_onnx_entries(ig_lowering *op, const char *name, ig_value *x);
/* Guards that an entry is not negative, and gives it in a form that shows as much. */
ig_dim ig_onnx_as_size(ig_lowering *op, ig_dim entry, const char *problem, const ig_value *x);

#endif
