"""Small ONNX models, and what ONNX Runtime makes of them."""

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

IR_VERSION = 10


class Model:
    """A graph under construction. Tensors are names; any other operand becomes an initializer."""

    prefix = ""  # of the names that it makes

    def __init__(self, opset=17):
        self.opset = opset
        self.random = np.random.default_rng(opset)
        self.graph = helper.make_graph([], "test", [], [])
        self.descriptions = {}

    def input(self, shape, dtype=np.float32):
        name = f"{self.prefix}x{len(self.graph.input)}"
        element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        self.graph.input.append(helper.make_tensor_value_info(name, element, shape))
        return name

    def values(self, *shape, dtype=np.float32):
        if np.issubdtype(dtype, np.floating):
            return self.random.standard_normal(shape).astype(dtype)
        low = -9 if np.issubdtype(dtype, np.signedinteger) else 0
        return self.random.integers(low, 2 if dtype == np.bool_ else 10, shape).astype(dtype)

    def operand(self, value):
        """Python floats become float32, and None is an input that is left out."""
        if value is None or isinstance(value, str):
            return value or ""
        array = np.asarray(value)
        if array.dtype == np.float64 and not isinstance(value, np.ndarray | np.generic):
            array = array.astype(np.float32)
        name = f"{self.prefix}c{len(self.graph.initializer)}"
        self.graph.initializer.append(numpy_helper.from_array(array, name))
        return name

    def op(self, op_type, *operands, outputs=1, **attributes):
        names = [f"{self.prefix}{op_type}_{len(self.graph.node)}_{i}" for i in range(outputs)]
        inputs = [self.operand(operand) for operand in operands]
        self.graph.node.append(helper.make_node(op_type, inputs, names, **attributes))
        self.descriptions.update({name: f"{name} {operands} {attributes}" for name in names})
        return names[0] if outputs == 1 else names

    def out(self, op_type, *operands, **attributes):
        """As `op`, and the results are outputs of the graph."""
        results = self.op(op_type, *operands, **attributes)
        for name in [results] if isinstance(results, str) else results:
            self.graph.output.add().name = name
        return results

    def proto(self):
        opsets = [helper.make_opsetid("", self.opset)]
        return helper.make_model(self.graph, opset_imports=opsets, ir_version=IR_VERSION)

    def sample(self, sizes):
        """Random inputs, with these sizes for the named dimensions."""
        types = [port.type.tensor_type for port in self.graph.input]
        return [
            self.values(
                *(sizes[dim.dim_param] if dim.dim_param else dim.dim_value for dim in t.shape.dim),
                dtype=helper.tensor_dtype_to_np_dtype(t.elem_type),
            )
            for t in types
        ]


def reference(model, inputs):
    """ONNX Runtime's outputs for a ModelProto or a model file."""
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else str(model)
    session = onnxruntime.InferenceSession(source, options, providers=["CPUExecutionProvider"])
    names = [port.name for port in session.get_inputs()]
    return session.run(None, dict(zip(names, inputs, strict=True)))


def assert_matches(got, want, what, rtol=1e-4, atol=1e-5):
    """Types, shapes and integers exactly, and floats within the tolerances."""
    assert (got.dtype, got.shape) == (want.dtype, want.shape), what
    if np.issubdtype(want.dtype, np.floating):
        np.testing.assert_allclose(got, want, rtol=rtol, atol=atol, err_msg=what)
    else:
        np.testing.assert_array_equal(got, want, err_msg=what)


def read_tensors(folder, prefix):
    """The arrays of a data set in the layout of ONNX's backend tests."""
    count = len(list(folder.glob(f"{prefix}_*.pb")))
    paths = [folder / f"{prefix}_{i}.pb" for i in range(count)]
    return [numpy_helper.to_array(onnx.load_tensor(path)) for path in paths]
