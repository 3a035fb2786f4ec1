/* One step in time of a recurrent layer, in one direction. */
#ifndef IG_IMPORT_ONNX_CELLS_H
#define IG_IMPORT_ONNX_CELLS_H

#include "import/onnx/operators/activations.h"
#include "import/onnx/scalars.h"

typedef enum { IG_CELL_RNN, IG_CELL_GRU, IG_CELL_LSTM } ig_cell_kind;

/* The loop's states, each [batch, hidden]. Only an LSTM has the second. */
enum { IG_HIDDEN_STATE, IG_CELL_STATE };

typedef struct {
    ig_builder *b;
    ig_cell_kind kind;
    ig_type state;
    bool backwards, couples_gates, resets_late;
    float clip; /* of the gates' inputs; may be infinite */
    ig_onnx_activation activations[3];
    ig_value *inputs;     /* [time, batch, gates * hidden]: their products, and the biases */
    ig_value *recurrence; /* [hidden, gates * hidden] */
    /* These may be NULL. The first is the bias that a late reset applies to. */
    ig_value *late_bias, *peepholes, *lengths;
    ig_counted_loop loop;
} ig_cell;

/* Within the loop's body: replaces its states by the next. A sequence that has ended, or going
 * backwards has not begun, keeps its states. */
void ig_step_cell(ig_cell *cell);

#endif
