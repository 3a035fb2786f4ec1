/* The loops of tf.map_fn over a batch. Those that resize each picture, or that run the Object
 * Detection API's NMS on it, become work on the whole batch. Any other loop is refused. */
#ifndef IG_IMPORT_TENSORFLOW_LOOPS_H
#define IG_IMPORT_TENSORFLOW_LOOPS_H

#include "import/multiclass_nms.h"
#include "import/tensorflow/pattern.h"

typedef struct {
    ig_tf_node *condition; /* its LoopCond */
    ig_dim trips;
} ig_tf_loop;

typedef struct {
    const ig_tf_edge *of_class;
    int count;
} ig_tf_lists;

typedef enum { IG_TF_BOXES, IG_TF_SCORES, IG_TF_CLASSES, IG_TF_COUNTS, IG_TF_FIELDS } ig_tf_field;

/* The latest NMS, which each of its loop's results needs. */
struct ig_tf_detector {
    ig_tf_edge ranking, cut; /* the indices that sort and cut its lists; NULL nodes before any */
    ig_multiclass_nms nms;
    ig_detections found;
    int64_t height, width; /* that a loop resizes the pictures to; else 0 */
};

/* For a TensorArraySize or a TensorArrayGather. */
ig_value *ig_tf_lower_array(ig_tf_lowering *op);
/* Fails, naming the loop that this node is in or comes out of, and what is not understood. */
ig_value *ig_tf_refuse_loop(ig_tf_lowering *op, const ig_tf_node *within, const char *why);
/* If each trip reads its own row of a tensor here, that tensor; else NULL. */
ig_value *ig_tf_whole_batch(ig_tf_lowering *op, const ig_tf_loop *loop, ig_tf_edge edge);

/* If this is a result of the Object Detection API's NMS, that of the whole batch. Else NULL, or a
 * failure if it starts as one does. */
ig_value *ig_tf_lower_detections(ig_tf_lowering *op, const ig_tf_loop *loop, ig_tf_edge edge);
/* Reads the NMS of each class from the scores that it keeps. Sets all but the total limit, or
 * fails. */
bool ig_tf_read_classes(ig_tf_lowering *op, const ig_tf_loop *loop, ig_tf_lists scores,
                        ig_multiclass_nms *nms);
/* The tensor whose first size this is, if it is one; else a NULL node. */
ig_tf_edge ig_tf_counted(ig_tf_lowering *op, ig_tf_edge edge);
/* Records what the detector does, and which output has its scores. */
void ig_tf_describe_detector(ig_tf_lowering *op);

#endif
