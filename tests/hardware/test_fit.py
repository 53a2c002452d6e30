"""`fit`'s answers, checked without vramark: a neighbour fills the rest of the card."""

import json

import pytest

MARGIN = 256 << 20
JAX_SHARE = 0.75


def fit_and_check(host, record_property, command, before_each=lambda size, total: None):
    code, found = host.vramark("fit", command=command)
    record_property("fit", found)
    assert code == 0
    needs = found["limit_bytes"] or found["adapted_limit_bytes"]
    neighbour, checks = host.start(host.program("neighbour")), []
    record_property("checks", checks)
    for size in needs + MARGIN, needs, needs - MARGIN:
        print(size, file=neighbour.stdin, flush=True)
        card = json.loads(neighbour.stdout.readline())
        before_each(size, card["total"])
        checks.append({"size": size, "free": card["free"], "runs": host.run(command)[0] == 0})
    assert [check["runs"] for check in checks] == [True, True, False]
    assert found["limit_bytes"], "fit says that it adapts"


@pytest.mark.timeout(240)
def test_resnet18(host, record_property):
    """ResNet-18 trains in what `fit` says that it needs, and not in 256 MiB less"""
    host.need("torch", "torchvision")
    fit_and_check(host, record_property, host.program("resnet18"))


@pytest.mark.timeout(180)
def test_jaxs_default_allocator(host, record_property, monkeypatch):
    """JAX's default allocator works in what `fit` says that it needs, and not in 256 MiB less"""
    host.need("jax")
    monkeypatch.setenv("JAX_PLATFORMS", "cuda")
    for setting in "ALLOCATOR", "PREALLOCATE", "MEM_FRACTION":
        monkeypatch.delenv(f"XLA_PYTHON_CLIENT_{setting}", raising=False)

    def take_its_share_of(size, total):
        """JAX goes by the whole card, which a neighbour does not shrink."""
        monkeypatch.setenv("XLA_PYTHON_CLIENT_MEM_FRACTION", f"{JAX_SHARE * size / total:.8f}")

    fit_and_check(host, record_property, host.program("jax_step"), take_its_share_of)
