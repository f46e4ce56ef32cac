"""However a spec is spoilt, it is planned or refused in words: no traceback, hang or large allocation."""

import copy
import json
import random
import re
import shutil
import time
import tracemalloc
from collections import Counter

import pytest

from tests.engine.own_specs import EXAMPLES, KERNEL_TUNER, KTT, write, write_t1
from tests.kernels.known_devices import H100
from tuitune.engine.libraries.own import space
from tuitune.engine.libraries.own.scope import KernelScope
from tuitune.engine.libraries.own.spec import SpecError
from tuitune.engine.libraries.own.tunable import OwnKernel
from tuitune.engine.parameters import parameters_of
from tuitune.engine.planning.plan import Selection
from tuitune.engine.search.bayesian import propose

EXPRESSIONS = """|n|i|GROUP|1 / 0|2**63|9**9**9|1e308 * 10|inf - inf|0.5|-1|'a'|[]|[[1]]|range(1000)|max([])
|range(10**12)|[1][5]|True|'a' < 1|sqrt(-1)|GROUP[0]|\0|\x1b[2J|.|..|x.npy|{n}.npy|random|normal|float4|half
|complex64|uint64|sum|scale.cl|scale.cl:f|-I|'|local_memory""".replace("\n", "").split("|")
VALUES = [*EXPRESSIONS, "(" * 300, "é" * 5000, "a" * 300, 0, -1, 1, 3, 2**31, 2**47, 2**63, 10**400]
VALUES += [0.5, 1e308, True, False, [], [[]], ["n", 2]]
KEYS = [
    "name",
    "source",
    "options",
    "include",
    "defines",
    "default",
    "constraints",
    "sizes",
    "local",
    "global",
    "groups",
    "flops",
    "bytes",
    "reference",
    "tolerance",
    "type",
    "shape",
    "fill",
    "range",
    "seed",
    "file",
    "value",
    "output",
    "scratch",
    "expected",
    "compare",
]
TOKEN = re.compile(r'"[^"\n]*"|[\w.]+|\S')


def spoilt_toml(text, rng):
    value = json.dumps(rng.choice(VALUES))
    tokens, lines = list(TOKEN.finditer(text)), text.splitlines(keepends=True)
    token, line = rng.choice(tokens), rng.randrange(len(lines))
    match rng.randrange(8):
        case 0:
            return "".join(lines[:line] + lines[line + 1 :])
        case 1:
            return "".join([*lines[:line], f"{rng.choice(KEYS)} = {value}\n", *lines[line:]])
        case 2:
            return "".join(
                [
                    *lines[:line],
                    lines[line].replace("{ ", f"{{ {rng.choice(KEYS)} = {value}, "),
                    *lines[line + 1 :],
                ]
            )
        case 3:
            value = rng.choice(
                [*KEYS, rng.choice(tokens)[0], chr(rng.randrange(256)), "nan", "{}", "1979-05-27"]
            )
        case _:
            token = rng.choice([one for one in tokens if one[0][0] in '"0123456789'])
    return text[: token.start()] + value + text[token.end() :]


def spoilt_json(text, rng):
    def places(node):
        for key in node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ():
            yield node, key
            yield from places(node[key])

    found = list(places(document := json.loads(text)))
    (node, key), (other, its_key) = rng.choices(found, k=2)
    if rng.random() < 0.15:
        del node[key]
    else:
        node[key] = copy.deepcopy(rng.choice([other[its_key], *rng.choices([*VALUES, None, {}], k=3)]))
    return json.dumps(document)


def plan_and_look(path):
    """All that the commands and the engine do with a spec, short of building it."""
    scope, tunable = KernelScope(path), OwnKernel(H100)
    for case in Selection(scope, "own").request(H100).cases:
        assert tunable.knows(case) and case.gflops(1) and scope.facts(H100)
        tunable.receive(scope.enclosure)
        [default] = tunable.first_variants(case)
        tunable.validate(case, default)
        if other := propose(tunable.spaces(case), {default: 1}, (), seed=0):
            assert tunable.accepts(case, other)
            tunable.sized(case).check_launch(parameters_of(other))


@pytest.mark.parametrize("count", [250, pytest.param(1500, marks=pytest.mark.slow)])
def test_seeded_mutations(tmp_path, monkeypatch, count):
    monkeypatch.setattr(space, "_MOST_SECONDS", 1.0)
    shutil.copytree(EXAMPLES, tmp_path, dirs_exist_ok=True)
    write(tmp_path)
    originals = [(path, path.read_text()) for path in sorted(tmp_path.glob("*.toml"))]
    originals += [(path := write_t1(tmp_path, one), path.read_text()) for one in (KTT, KERNEL_TUNER)]
    outcomes, slowest = Counter(), 0
    tracemalloc.start()
    try:
        for seed in range(count):
            rng = random.Random(seed)
            path, text = rng.choice(originals)
            for _ in range(rng.choice([1, 1, 2])):
                text = (spoilt_json if path.suffix == ".json" else spoilt_toml)(text, rng)
            path.unlink()  # so that it is read anew, however coarse the file system's clock
            path.write_text(text + " " * seed)
            began = time.process_time()
            try:
                plan_and_look(path)
                outcomes["planned"] += 1
            except SpecError as error:
                assert path.name in str(error) and str(error).isprintable() and len(str(error)) < 1000, seed
                outcomes["refused"] += 1
            except Exception as error:
                error.add_note(f"seed {seed}:\n{text:.3000}")
                raise
            slowest = max(slowest, time.process_time() - began)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    print(f"{dict(outcomes)}; the slowest took {slowest:.2f} s, and the peak was {peak >> 20} MiB")
    assert peak < 2**27 and slowest < 30 and min(outcomes["planned"], outcomes["refused"]) > count / 20
