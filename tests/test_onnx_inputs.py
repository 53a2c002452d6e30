"""The inputs that are made up for an ONNX model, and the nodes that its profile shows on the CPU."""

import json
import zlib
from types import SimpleNamespace

import numpy as np
import pytest

from vramark._harness.onnx_inputs import candidates
from vramark._harness.onnx_placement import cpu_nodes
from vramark._harness.problem import Problem


def made_up(model, batch=None, shapes=(), inputs=None, **dims):
    """`model` gives each input's type and axes."""
    nodes = [SimpleNamespace(name=name, type=f"tensor({kind})", shape=shape) for name, (kind, *shape) in model.items()]
    first = next(candidates(nodes, {"inputs": inputs, "shapes": shapes, "values": dims, "batch": batch}))
    return first.shapes, first


def decoder(mask="total_sequence_length", past="past_sequence_length", tokens="sequence_length"):
    return {
        "input_ids": ("int64", "batch_size", tokens),
        "attention_mask": ("int64", "batch_size", mask),
        "position_ids": ("int64", "batch_size", tokens),
        "past_key_values.0.key": ("float", "batch_size", 3, past, 64),
        "use_cache_branch": ("bool", 1),
    }


@pytest.mark.parametrize(
    "mask", ["total_sequence_length", "past_sequence_length + 1", "past_sequence_length + sequence_length", "L", None]
)
def test_a_decoders_mask_covers_its_cache(mask):
    _, candidate = made_up(decoder(mask), past_sequence_length=50, sequence_length=4)
    feeds = candidate.feeds
    assert feeds["attention_mask"].shape == (1, 54) and feeds["position_ids"].tolist() == [[50, 51, 52, 53]]
    assert feeds["use_cache_branch"].all() and not candidate.decisive_guesses


@pytest.mark.parametrize(
    ("model", "given", "sizes"),
    [
        (decoder(), {}, (128, 0, 128)),
        (decoder(), {"total_sequence_length": 40}, (40, 0, 40)),
        (decoder(), {"total_sequence_length": 40, "sequence_length": 1}, (1, 39, 40)),
        (decoder(), {"total_sequence_length": 40, "past_sequence_length": 30}, (10, 30, 40)),
        (decoder(tokens=1), {"past_sequence_length": 30}, (1, 30, 31)),
        (decoder(None, None, None), {"shapes": [("past_key_values.0.key", [1, 3, 9, 64])]}, (128, 9, 137)),
    ],
)
def test_any_two_of_the_tokens_the_past_and_the_total_give_the_third(model, given, sizes):
    shapes = made_up(model, **given)[0].of
    assert (shapes["position_ids"][1], shapes["past_key_values.0.key"][2], shapes["attention_mask"][1]) == sizes


@pytest.mark.parametrize(
    ("name", "axes", "shape"),
    [
        ("state", [2, None, 64], [2, 4, 64]),
        ("state", [2, "unk__7", 64], [2, 4, 64]),
        ("h0", [1, None, 64], [1, 4, 64]),
        ("memory", ["time", None, 64], [128, 4, 64]),
        ("memory", [2, None, 64], [2, 4, 64]),
        ("memory", [2, "B", 64], [2, 4, 64]),
        ("encoder_hidden_states", [1, None, 64], [1, 128, 64]),
        ("past_values", [None, None, 7], [4, 128, 7]),
        ("length", ["length_dynamic_axes_1"], [4]),
        ("mel", [1, None, 80], [1, 128, 80]),
        ("mel", [None, None, 80], [4, 128, 80]),
        ("mel", [80, None], [80, 128]),
        ("image", [3, None, None], [3, 224, 224]),
        ("image", [None, None, None, 3], [4, 224, 224, 3]),
    ],
)
def test_an_axis_without_a_name_is_the_batch_where_one_belongs(name, axes, shape):
    shapes, _ = made_up({"x": ("float", None, 16), name: ("float", *axes)}, batch=4)
    assert (shapes.of[name], shapes.batch) == (shape, 4)


@pytest.mark.parametrize(
    ("name", "axes", "shape", "guessed"),
    [
        ("hidden_states", [1, "T", 768], [1, 128, 768], 1),
        ("x", [4, None, 768], [4, 128, 768], 1),
        ("points", [8, "N", 3], [8, 128, 3], 1),
        ("x", ["num_samples"], [16_000], 1),
        ("waveform", ["unk__4"], [16_000], 1),
        ("x", ["h", "w", 3], [224, 224, 3], 2),
        ("x", [3, "H", "W"], [3, 224, 224], 2),
        ("x", ["num_nodes", 16], [1, 16], 1),
        ("x", ["batch", 16], [1, 16], 0),
    ],
)
def test_no_other_axis_becomes_the_batch_in_silence(name, axes, shape, guessed):
    shapes, _ = made_up({name: ("float", *axes)})
    assert (shapes.of[name], shapes.batch, len(shapes.guesses())) == (shape, 1, guessed)


@pytest.mark.parametrize("name", ["input_lengths", "input_lens", "length", "seq_len"])
def test_a_length_is_that_of_its_sequence(name):
    model = {"input": ("int64", "batch", "phonemes"), name: ("int64", "batch")}
    _, candidate = made_up(model, batch=2, phonemes=77)
    assert candidate.feeds[name].tolist() == [77, 77] and len(np.unique(candidate.feeds["input"])) > 20
    assert not candidate.decisive_guesses


def test_each_length_goes_with_its_namesake():
    sequences = {"text": ("int64", "B", "T"), "speech": ("float", "B", 80, "frames")}
    lengths = {"speech_lengths": ("int32", "B"), "text_lengths": ("int32", "B")}
    feeds = made_up(sequences | lengths, T=5, frames=900)[1].feeds
    assert (feeds["text_lengths"].tolist(), feeds["speech_lengths"].tolist()) == ([5], [900])


def test_only_what_nobody_gave_is_a_guess(tmp_path):
    model = {"image": ("float", "N", 3, "height", "width"), "scales": ("float", 3), "max_length": ("int32",)}
    shapes, candidate = made_up(model, batch=8, height=64)
    assert [axis.name for axis in shapes.guesses()] == ["width"]
    assert candidate.decisive_guesses == [
        {"what": "width = 224", "flag": "--dim width=224"},
        {"what": "scales = [1.0, 1.0, 1.0]", "flag": "--inputs FILE.npz"},
        {"what": "max_length = [1]", "flag": "--inputs FILE.npz"},
    ]
    np.savez(tmp_path / "given.npz", scales=[0.6, 1, 0.8], max_length=20)
    shapes, candidate = made_up(model, shapes=[("image", [2, 3, 8, 8])], inputs=tmp_path / "given.npz")
    assert (shapes.guesses(), candidate.decisive_guesses, shapes.batch) == ([], [], 2)


@pytest.mark.parametrize("shape", [(), (0, 3), (2, 3)])
def test_given_values_have_the_checksum_of_their_bytes_in_any_layout(tmp_path, shape):
    values = np.arange(np.prod(shape), dtype="float16").reshape(shape[::-1]).T
    np.savez(tmp_path / "given.npz", x=values)
    [found] = made_up({"x": ("float16", *shape)}, inputs=tmp_path / "given.npz")[1].inputs
    assert found["checksum"] == zlib.crc32(values.tobytes())


def test_a_control_can_have_a_value_for_each_of_the_batch():
    model = {"x": ("float", "batch", 16), "num_steps": ("int64", "batch", 1), "speaker": ("int64", "batch")}
    assert [guess["what"] for guess in made_up(model, batch=2)[1].decisive_guesses] == ["num_steps = [1, 1]"]


def test_a_dimension_that_a_given_shape_overrules_is_refused():
    with pytest.raises(Problem, match="leave one of them out"):
        made_up({"x": ("float", 1, "length")}, shapes=[("x", [1, 5])], length=9)


def test_nodes_on_the_cpu_count_once_unless_they_work_on_shapes():
    def event(name, kind, tensor, provider="CPU"):
        node = {"op_name": kind, "provider": f"{provider}ExecutionProvider", "input_type_shape": [tensor]}
        return f'{{"cat" : "Node","name" :"{name}","args" : {json.dumps(node)}}},\n'

    lines = [
        "[\n",
        event("a", "Gather", {"int64": [2]}),
        event("b", "Sqrt", {"float": []}),
        event("c", "MatMul", {"float": [8, 8]}, provider="CUDA"),
        event("d", "Gather", {"uint8": [30522, 384]}),
        *[event('in a "loop"', "Det", {"float": [2, 2]})] * 3,
        event("f", "Det", {"float": [2, 2]}).replace(",\n", "\n"),
    ]
    assert cpu_nodes(lines) == {"Gather": 1, "Det": 2}
