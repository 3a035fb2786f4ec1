"""Local functions, old opsets, sparse weights, and weights past 2 GB."""

import numpy as np
import onnx
import pytest
from onnx import AttributeProto, TensorProto, helper, numpy_helper

from control_models import ROWS, TRUTHS, body
from onnx_support import Model, assert_matches, reference

OPSETS = [helper.make_opsetid("", 18), helper.make_opsetid("local", 1)]


def function(name, inputs, outputs, nodes, **options):
    return helper.make_function("local", name, inputs, outputs, nodes, OPSETS, **options)


def call(name, inputs, outputs, **attributes):
    return helper.make_node(name, inputs, outputs, domain="local", **attributes)


def referring(node, name, reference):
    node.attribute.add(name=name, ref_attr_name=reference, type=AttributeProto.FLOAT)
    return node


def with_functions(m, *functions):
    model = m.proto()
    model.opset_import.append(OPSETS[1])
    model.functions.extend(functions)
    return model


def test_functions_with_attributes_and_branches(cpu):
    leak = referring(helper.make_node("LeakyRelu", ["x"], ["y"]), "alpha", "slope")
    default = [helper.make_attribute("slope", 0.5)]
    then = body(lambda g: g.op("Leak", "y", domain="local"))
    referring(then.node[0], "slope", "amount")
    choose = [
        call("Leak", ["x"], ["y"]),
        helper.make_node("If", ["c"], ["z"], then_branch=then, else_branch=body(lambda g: "x")),
    ]
    m = Model(18)
    x, c = m.input(ROWS), m.input([], np.bool_)
    y, _ = m.out("Choose", x, c, outputs=2, domain="local", amount=0.25)
    m.out("Choose", y, c, domain="local", amount=3.0)
    model = with_functions(
        m,
        function("Leak", ["x"], ["y"], [leak], attribute_protos=default),
        function("Choose", ["x", "c"], ["z", "y"], choose, attributes=["amount"]),
    )
    engine = cpu.build(model)
    value = np.array([[-8, 0, 8]], np.float32)
    for truth, lowest in zip(TRUTHS, ([-1, -4, -1.5], [-8, -4, -8]), strict=True):
        outputs = cpu.run(engine, [value, truth])
        assert [output.tolist() for output in outputs] == [[[low, 0, 8]] for low in lowest]


def test_function_that_calls_itself(refuses):
    m = Model(18)
    m.out("Again", m.input([2]), domain="local")
    again = function("Again", ["x"], ["y"], [call("Again", ["x"], ["y"])])
    refuses(with_functions(m, again), "'Again' calls itself")


def test_opset_1_where_it_means_the_same(cpu):
    m = Model(1)
    m.out("GlobalMaxPool", m.op("Conv", m.input([1, 2, 4, 4]), m.values(3, 2, 3, 3)))
    inputs = m.sample({})
    (got,) = cpu.run(m.proto(), inputs)
    m.opset = 7
    assert_matches(got, reference(m.proto(), inputs)[0], "the output")


@pytest.mark.parametrize("places", [[1, 5], [[0, 1], [1, 2]]])
def test_sparse_weights(cpu, places):
    m = Model()
    m.out("Identity", "weights")
    values = numpy_helper.from_array(np.array([7, 9], np.float32), "weights")
    indices = numpy_helper.from_array(np.array(places))
    m.graph.sparse_initializer.append(helper.make_sparse_tensor(values, indices, [2, 3]))
    assert cpu.run(m.proto(), [])[0].tolist() == [[0, 7, 0], [0, 0, 9]]


def add_external(m, name, shape, offset):
    tensor = m.graph.initializer.add(name=name, dims=shape, data_type=TensorProto.FLOAT)
    tensor.data_location = TensorProto.EXTERNAL
    tensor.external_data.add(key="location", value="weights.bin")
    tensor.external_data.add(key="offset", value=str(offset))
    return name


@pytest.mark.slow
def test_weights_past_2_gb(cpu, tmp_path):
    """One tensor is that large, and another lies beyond it."""
    count, width = 2**19 + 8, 1024
    m = Model()
    picked, contents, bias = np.array([0, 2**19, count - 1]), m.values(3, width), m.values(width)
    with (tmp_path / "weights.bin").open("wb") as file:
        for row, values in zip([*picked, count], [*contents, bias], strict=True):
            file.seek(row * width * 4)
            file.write(values.tobytes())
    found = m.op("Gather", add_external(m, "table", [count, width], 0), m.input(["N"], np.int64))
    m.out("Add", found, add_external(m, "bias", [width], count * width * 4))
    onnx.save(m.proto(), tmp_path / "model.onnx")
    engine = cpu.build(tmp_path / "model.onnx")
    try:
        (tmp_path / "weights.bin").unlink()
        assert_matches(cpu.run(engine, [picked])[0], contents + bias, "the rows")
    finally:
        engine.unlink()
