/* Building blocks of the lowerings that read a tensor at computed places. */
#ifndef IG_IMPORT_ONNX_FETCHING_H
#define IG_IMPORT_ONNX_FETCHING_H

#include "import/onnx/lowering.h"

/* ---- Checks, which fail the builder and return false ---- */

bool ig_onnx_check_indices(ig_lowering *op, const ig_value *indices);
/* Guards that x has an element to fetch if the result has any. */
bool ig_onnx_check_fetchable(ig_lowering *op, const ig_value *x, const ig_type *result);
/* Guards that x has exactly these sizes. */
bool ig_onnx_check_shape(ig_lowering *op, const ig_value *x, int rank, const ig_dim *dims,
                         const char *problem);
/* An axis of x over `parts`, guarding that nothing is left. */
ig_dim ig_onnx_share(ig_lowering *op, const ig_value *x, int axis, ig_dim parts,
                     const char *problem);

/* An attribute from 1, its default, to INT32_MAX. */
ig_dim ig_onnx_positive_attribute(ig_lowering *op, const char *name);
/* A list attribute of `count` entries from `least`, their default, to INT32_MAX. Returns whether
 * it is given. */
bool ig_onnx_list_attribute(ig_lowering *op, const char *name, int count, int64_t least,
                            int64_t *sizes);

/* Guards constant indices, which take turns among `count` axes of x from `first` on. */
void ig_onnx_guard_indices(ig_lowering *op, const ig_value *x, ig_value *indices, int first,
                           int count);

/* ---- Whole tensors ---- */

/* x at the point's own coordinates, but for `index` on one axis. */
ig_value *ig_onnx_fetch_on_axis(ig_expr *e, ig_value *x, int axis, ig_reg index,
                                const ig_type *type);
/* The slices of x along an axis at a list of indices, none negative. */
ig_value *ig_onnx_take(ig_builder *b, ig_value *x, int axis, ig_value *list);
ig_value *ig_onnx_flatten(ig_builder *b, ig_value *x);
/* The INT32 list of the row-major indices at which the bools are true. Unless they are constant, a
 * run waits for its length. */
ig_value *ig_onnx_true_indices(ig_lowering *op, ig_value *mask);

/* ---- Programs ---- */

/* Loads x with its axis i along axis `axes[i]` of the domain; -1 stays at that axis's start. */
ig_reg ig_onnx_load_along(ig_expr *e, ig_value *x, const int *axes, const ig_type *domain);
/* The same, from element `index` of x's axis `axis`, for which `axes` has -1. */
ig_reg ig_onnx_load_entry(ig_expr *e, ig_value *x, int axis, int index, const int *axes,
                          const ig_type *domain);
/* As INT64, counted from the end if it is negative. */
ig_reg ig_onnx_wrap_index(ig_expr *e, ig_reg index, ig_dim size);
/* Folds `term` over the last `count` axes of the domain, and stores it as the domain's dtype. */
ig_value *ig_onnx_fold_last(ig_expr *e, ig_reduce_kind kind, ig_reg term, const ig_type *domain,
                            int count);
ig_reg ig_onnx_or_zero(ig_expr *e, ig_reg condition, ig_reg x);
/* Whether low <= x <= high. */
ig_reg ig_onnx_within(ig_expr *e, ig_reg x, ig_reg low, ig_reg high);
/* Keys' cubic convolution kernel, at a distance of 0 to 1 and of 1 to 2. */
ig_reg ig_onnx_cubic_near(ig_expr *e, ig_reg distance, double a);
ig_reg ig_onnx_cubic_far(ig_expr *e, ig_reg distance, double a);

#endif
