"""Writes model.onnx, which stands for a user's text encoder."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

axes = ["batch_size", "sequence_length"]
weights = {"embeddings": (1000, 384), "projection": (384, 384)}
graph = helper.make_graph(
    [
        helper.make_node("Gather", ["embeddings", "input_ids"], ["tokens"]),
        helper.make_node("MatMul", ["tokens", "projection"], ["hidden"]),
    ],
    "encoder",
    [helper.make_tensor_value_info("input_ids", TensorProto.INT64, axes)],
    [helper.make_tensor_value_info("hidden", TensorProto.FLOAT, [*axes, 384])],
    [numpy_helper.from_array(np.ones(shape, np.float32), name) for name, shape in weights.items()],
)
onnx.save(helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 17)]), "model.onnx")
