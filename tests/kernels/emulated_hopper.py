"""Lets the cores that are built on hopper.cl run on any device."""

from pathlib import Path

from tuitune.kernels.level3 import split
from tuitune.kernels.level3.tiled import Tiled
from tuitune.kernels.model import launch, sources
from tuitune.kernels.model.problem import Problem

TURN = "barrier(CLK_LOCAL_MEM_FENCE);"
EMULATION = {
    # These only shorten the builds.
    "model/arithmetic.cl": [('("unroll")', '("nounroll")'), ("define INLINE", "define INLINE static")],
    # The loader and the workers go through one loop, and take turns.
    "level3/split.cl": [
        ("if (warp < WORKERS) take_tiles(false, true,", "take_tiles(item == 32 * WORKERS, warp < WORKERS,"),
        ("else if (item == 32 * WORKERS) take_tiles", "if (false) take_tiles"),
        ("if (multiplies) {", f"{TURN} if (multiplies) {{"),
        ("if (++stage", f"{TURN} if (++stage"),
    ],
    "level3/wgmma.cl": [
        ("if (warp < WORKERS) take_tiles(false, true,", "take_tiles(item >= 32 * WORKERS, warp < WORKERS,"),
        ("else take_tiles", "if (false) take_tiles"),
        # PoCL takes the loaders through the workers' branch too.
        ("if (lane == 0 && k", "if (own_warp() < WORKERS && lane == 0 && k"),
        ("if (multiplies) {", f"{TURN} if (multiplies) {{"),
        ("if (++stage", f"{TURN} if (++stage"),
    ],
    # PoCL miscompiles a return before a barrier, so there the plain kernel gets an empty output.
    "level3/guard.cl": [
        ("output_of(p, c); if (!*refused) return", "output_of(*refused ? p : (Product){0}, c)")
    ],
}


def emulate(patch):
    """`patch` is pytest's MonkeyPatch."""
    texts = {"level3/hopper.cl": Path(__file__).with_name("emulated_hopper.cl").read_text()}
    for name, replacements in EMULATION.items():
        texts[name] = sources.read_source(name)
        for old, new in replacements:
            assert old in texts[name], old
            texts[name] = texts[name].replace(old, new)
    read = sources.read_source
    patch.setattr(sources, "read_source", lambda name: texts.get(name) or read(name))
    patch.setitem(launch.PTX_STEPS, "sm_90a", bytes)
    patch.setattr(split, "_plain_values", lambda target: small_plain(target).values)


def small_plain(target):
    """It adds its terms in one run, as the real stand-by does."""
    guesses = Tiled().first_variants(target, Problem("gemm", target.precision.letter, "NN", (32, 32, 32)))
    return next(guess for guess in guesses if guess.values.teams == 1)
