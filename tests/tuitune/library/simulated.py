"""A few small calls for a simulator: oclgrind python simulated.py [level1] [stacks] [ROUTINE ...]"""

import sys
from unittest import mock

import numpy as np

from tests.tuitune.library.oracle import HERMITIAN, Embedded, Example, all_options, check_level_1
from tuitune.engine.opencl.executor import Compiler
from tuitune.library.host_calls import default_queue


def check(rng, queue, routine, precision, sizes, stacks=((), ())):
    every = all_options(routine, precision)
    for options in (every[0], every[-1]):
        example = Example(rng, routine, precision, sizes, options, 0.7, 1.3, stacks)
        a, b, c = (Embedded(rng, queue, None, values) for values in (example.a, example.b, example.c))
        example.run(a.array, b.array, c.array)
        assert example.error_ratio(c.result(example.written)) < 16, example


def main(names):
    rng, queue = np.random.default_rng(0), default_queue("")
    for name in names:
        if name == "level1":
            for precision, length in (("s", 9001), ("z", 2100), ("c", 0)):
                check_level_1(rng, queue, precision, length, 0.7)
            with mock.patch.object(Compiler, "_group_limit", return_value=37):  # as for want of registers
                check_level_1(rng, queue, "d", 4500, 0.7)
        elif name == "stacks":
            for precision in "shb":
                check(rng, queue, "gemm", precision, (9, 17, 21), ((2, 1), (2,)))
        else:
            order = 300 if name.endswith("v") else 35
            check(rng, queue, name, "c" if name in HERMITIAN else "s", (order, 19, 1))
    print(queue.device.name)


if __name__ == "__main__":
    main(sys.argv[1:])
