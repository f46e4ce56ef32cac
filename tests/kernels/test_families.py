import json
import random
from types import SimpleNamespace

import pytest

from tests.kernels.known_devices import CYPRESS, DEVICES, H100, ZEN_3
from tuitune.engine.libraries.tunable import family_space
from tuitune.engine.opencl.describe import describe
from tuitune.kernels.catalog import Catalog
from tuitune.kernels.history import upgraded
from tuitune.kernels.measured_defaults import measured_path
from tuitune.kernels.model.call import dense_call
from tuitune.kernels.model.precision import BLAS_PRECISIONS
from tuitune.kernels.model.problem import Problem, default_shapes
from tuitune.kernels.model.routines import DEFAULT_ROUTINES, ROUTINES
from tuitune.kernels.model.variant import Variant

every_device = pytest.mark.parametrize("device", DEVICES, ids=lambda device: device.name)

# Macros that are switches or bit sets. Every other is a size, and something divides by it.
MAY_BE_ZERO = {
    "RAGGED",
    "UNALIGNED",
    "DOUBLE",
    "COMPLEX",
    "SIMD",
    "FIXED_BITS",
    "FIXED_MODE",
    "READ_AHEAD",
    "PEEL",
    "SNAKE",
    "IS_HERMITIAN",
}


def problems(size):
    for routine in ROUTINES.values():
        for precision in routine.precisions:
            for form in routine.forms:
                yield Problem(routine.name, precision, form, routine.shape_from(size))


def assert_fits(device, launches):
    assert launches
    for launch in launches:
        assert 1 <= launch.group_size <= device.max_work_group
        assert min(launch.groups) >= 1 and launch.groups[1] < 2**16
        assert len(launch.integers) == len(launch.arguments)
        assert all(value > 0 for name, value in launch.program.macros if name not in MAY_BE_ZERO)


@every_device
def test_drawn_variants_fit_the_device(device):
    catalog, rng = Catalog(device), random.Random(0)
    for problem in problems((300, 700, 2000)):
        if problem.form not in ROUTINES[problem.routine].forms[:2]:
            continue
        for family in catalog.families(problem):
            space = family_space(family, catalog.target(problem.precision))
            for point in rng.choices(space.sample, k=6):
                assert_fits(
                    device, catalog.launches(dense_call(problem), Variant.parse(space.variant(point)))
                )


@every_device
@pytest.mark.parametrize("size", [(1,), (100, 3000, 7), (2048,)])
def test_every_family_has_a_default_for_every_problem(device, size):
    catalog = Catalog(device)
    for problem in problems(size):
        defaults = catalog.defaults(problem)
        assert (
            [one.family for one in defaults]
            == [family.name for family in catalog.plain_families(problem)]
            != []
        )
        assert_fits(device, catalog.launches(dense_call(problem), catalog.default(problem)))


@every_device
def test_default_shapes_are_distinct_and_fit_the_memory(device):
    for problem in problems((1,)):
        shapes = default_shapes(device, problem.routine, problem.precision, 5)
        assert len(set(shapes)) == 5
        assert shapes[:3] == default_shapes(device, problem.routine, problem.precision, 3)
        for shape in shapes:
            sizes = problem._replace(shape=shape).operand_bytes
            assert max(sizes) < device.max_buffer and sum(sizes) < device.global_memory


@pytest.mark.parametrize(("device", "least"), [(H100, 2000), (CYPRESS, 2000), (ZEN_3, 200)])
def test_gemm_has_a_real_space(device, least):
    catalog = Catalog(device)
    for precision in "sd":
        portable = catalog.families(Problem("gemm", precision, "NN", (1, 1, 1)))[-1]
        assert len(family_space(portable, catalog.target(precision)).sample) >= least


def test_matrix_instructions_are_offered_only_where_they_exist():
    def names(device, precision):
        return [family.name for family in Catalog(device).families(Problem("syrk", precision, "LN", (9, 9)))]

    assert names(H100, "z") == ["mma", "tiled"]
    assert names(H100, "s") == names(H100, "c") == ["split", "tiled"]
    for precision in "sd":
        assert names(CYPRESS, precision) == names(H100._replace(nvidia_capability=86), precision) == ["tiled"]
    assert names(CYPRESS._replace(has_double=False), "d") == []


@pytest.mark.parametrize(("device", "family"), [(H100, "wgmma"), (CYPRESS, "tiled"), (ZEN_3, "packed")])
@pytest.mark.parametrize("key", ["hgemm NN 4096x4096x4096", "bgemm NT 512x512x64 batch 64"])
def test_a_product_in_16_bits_is_one_launch_of_the_best_core_there_is(device, family, key):
    catalog, problem = Catalog(device), Problem.parse(key)
    default = catalog.default(problem)
    assert default.family == family
    assert device.is_cpu or len(catalog.launches(dense_call(problem), default)) == 1


@pytest.mark.parametrize(("extensions", "has_double"), [("cl_amd_fp64", True), ("cl_khr_fp16", False)])
def test_amds_own_extension_counts_as_double_support(extensions, has_double):
    reported = SimpleNamespace(
        platform=SimpleNamespace(name="AMD"),
        name="Cayman",
        type=4,
        extensions=extensions,
        max_compute_units=24,
        global_mem_size=2**30,
        max_mem_alloc_size=2**28,
        local_mem_size=2**15,
        max_work_group_size=256,
        max_work_item_sizes=[256] * 3,
        preferred_vector_width_float=0,
        driver_version="CAL 1.4",
    )
    assert describe(reported).has_double == has_double


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda text: text.replace("tiled", "tiles"), "no family 'tiles'"),
        (lambda text: text.replace("tile_k=", "tile_k=-D"), "not a whole number"),
        (lambda text: text + " vector=0", "vector is unknown"),
        (lambda text: text.replace(" fill=", " filled="), "fill is missing"),
        (lambda text: text + " tile_k=0", "tile_k is 0"),
        (lambda text: text + " tile_m=256 tile_n=256", "work-group"),
    ],
)
def test_a_variant_from_outside_is_refused_with_the_cause(change, cause):
    catalog, problem = Catalog(CYPRESS), Problem.parse("sgemm NN 512x512x512")
    with pytest.raises(ValueError, match=cause):
        catalog.launches(dense_call(problem), Variant.parse(change(str(catalog.default(problem)))))


def test_a_call_is_of_the_problem_that_it_was_made_from():
    for problem in problems((3, 5, 7)):
        assert dense_call(problem).problem == problem == Problem.parse(str(problem))


def test_every_shipped_default_is_accepted_and_can_be_switched_off(monkeypatch):
    monkeypatch.setenv("TUITUNE_SPLIT", "0")
    shipped, catalog = json.loads(measured_path(H100).read_text())["winners"], Catalog(H100)
    usual = (
        one for one in problems((1,)) if one.routine in DEFAULT_ROUTINES and one.precision in BLAS_PRECISIONS
    )
    assert {problem.series for problem in usual} == {Problem.parse(case).series for case in shipped}
    assert {case: str(catalog.default(Problem.parse(case))) for case in shipped} == {
        case: upgraded(variant) for case, (variant, _) in shipped.items()
    }
    monkeypatch.setenv("TUITUNE_MEASURED_DEFAULTS", "0")
    catalog = Catalog(H100)
    assert all(
        catalog.default(problem) in catalog.defaults(problem) for problem in map(Problem.parse, shipped)
    )
