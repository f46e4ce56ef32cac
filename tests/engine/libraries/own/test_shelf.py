"""The copies of specs, as their files move and as they reach another host."""

import shutil

import numpy as np
import pytest

from tests.engine.own_specs import request_for, write
from tests.kernels.known_devices import H100
from tuitune.engine.libraries.own import shelf
from tuitune.engine.libraries.own.scope import KernelScope
from tuitune.engine.libraries.own.spec import SpecError
from tuitune.engine.libraries.own.tunable import OwnKernel


@pytest.fixture
def spec(tmp_path):
    (folder := tmp_path / "first").mkdir()
    np.save(folder / "x.npy", np.zeros(1000, np.float32))
    return write(folder, ('type = "float", shape = ["n"] }', 'file = "x.npy" }'))


def test_a_case_follows_its_folder_once_the_spec_is_named_at_the_new_place(spec, tmp_path):
    [case] = request_for(spec).cases
    request_for(shutil.copytree(spec.parent, tmp_path / "copy") / spec.name)
    assert shelf.kept(case.origin).path == spec
    shutil.rmtree(tmp_path / "copy")
    moved = spec.parent.rename(tmp_path / "moved") / spec.name
    assert shelf.kept(case.origin).path == spec
    assert request_for(moved).cases == (OwnKernel(H100).renewed(case),)


def test_a_host_says_that_it_lacks_an_array_or_has_another(spec):
    [case], enclosure = request_for(spec).cases, KernelScope(spec).enclosure

    def arrive():
        OwnKernel(H100).receive(enclosure)
        return OwnKernel(H100).renewed(case)

    spec.unlink()
    assert arrive().key == case.key
    np.save(spec.with_name("x.npy"), np.ones(1000, np.float32))
    with pytest.raises(SpecError, match=r"this host has other data in .*x\.npy; .* do not travel"):
        arrive()
    spec.with_name("x.npy").unlink()
    with pytest.raises(SpecError, match=r"arguments\.x\.file: .* is missing on this host; .* do not travel"):
        arrive()
