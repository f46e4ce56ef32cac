"""Whether the portable defaults spill registers, by Intel's and AMD's compilers. It needs no GPU.

    python tests/benchmarks/spills.py [--routines gemm trmm] [--precisions sd] [--chips skl gfx90a]

It needs `ocloc` (Debian's intel-opencl-icd) and a clang with the amdgcn target. The guesses that serve as
defaults on such a GPU are built. The exit status is 1 if any of them spills.
"""

import argparse
import re
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import cycle, product
from pathlib import Path

from tuitune.kernels.catalog import Catalog
from tuitune.kernels.model.call import dense_call
from tuitune.kernels.model.device import Device
from tuitune.kernels.model.problem import Problem
from tuitune.kernels.model.routines import ROUTINES

INTEL = Device("Intel(R) OpenCL Graphics", "a GPU", "gpu", 96, 2**34, 2**32, 2**16, 256, True, 16)
AMD = INTEL._replace(platform="AMD Accelerated Parallel Processing")

# clang finds these in ROCm's libraries, and a call to one that is missing would cost registers.
AMD_BUILT_INS = """
#define get_local_id(axis) ((size_t)__builtin_amdgcn_workitem_id_x())
#define get_group_id(axis) \\
  ((size_t)((axis) ? __builtin_amdgcn_workgroup_id_y() : __builtin_amdgcn_workgroup_id_x()))
#define get_num_groups(axis) \\
  ((size_t)((axis) ? __builtin_amdgcn_grid_size_y() : __builtin_amdgcn_grid_size_x()))
#define barrier(flags) (__builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "workgroup"), __builtin_amdgcn_s_barrier())
#define min __builtin_elementwise_min
#define max __builtin_elementwise_max
#define fmax __builtin_elementwise_max
#define fabs __builtin_elementwise_abs
#define isnan __builtin_isnan
"""


def output(command, folder):
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(f"{' '.join(command)} failed:\n{done.stdout}{done.stderr}")
    return done.stdout + done.stderr


def intel_spills(chip, program, folder):
    (folder / "kernel.cl").write_text(program.source)
    log = output(
        ["ocloc", "-file", "kernel.cl", "-device", chip, "-options", " ".join(program.options)], folder
    )
    return sum(map(int, re.findall(r"spilled around (\d+)", log)))


def amd_spills(chip, program, folder):
    (folder / "kernel.cl").write_text(AMD_BUILT_INS + program.source)
    clang = next(filter(shutil.which, ["clang", *(f"clang-{version}" for version in range(22, 14, -1))]))
    command = [clang, "-target", "amdgcn-amd-amdhsa", f"-mcpu={chip}", "-nogpulib", "-O3", "-S", "-o", "-"]
    assembly = output([*command, *program.options, "kernel.cl"], folder)
    if "s_swappc" in assembly:
        raise SystemExit(f"{program.files[-1]} calls a function that AMD_BUILT_INS lacks")
    return int(re.search(r"\.vgpr_spill_count: *(\d+)", assembly)[1])


CHIPS = {
    "skl": (intel_spills, INTEL),
    "dg2": (intel_spills, INTEL._replace(has_double=False)),
    "gfx90a": (amd_spills, AMD),
    "gfx1030": (amd_spills, AMD),
}


def guesses(device, routines, precisions, sizes, forms):
    """Each program of each guess, in forms that are taken in turn."""
    catalog = Catalog(device)
    for routine, precision in product(map(ROUTINES.get, routines), precisions):
        target, turns = catalog.target(precision), cycle(routine.forms)
        for size, form in product(sizes, routine.forms if routine.level == 2 else routine.forms[:1]):
            problem = Problem(routine.name, precision, form, routine.shape_from((size,)))
            for family in catalog.families(problem):
                variants = family.first_variants(target, problem)
                # Without a cost model, only a family's first guess is ever a default.
                for variant in (
                    variants if routine.level == 3 and routine.name != "trsm" else [next(variants)]
                ):
                    for one in {problem._replace(form=next(turns)) for _ in range(forms)}:
                        call = dense_call(one if family.serves(one) else problem)
                        for launch in family.launches(variant.values, target, call):
                            yield launch.program, f"{call.problem.series} {variant}, {launch.program.kernel}"


def count_spills(chip, program):
    with tempfile.TemporaryDirectory() as folder:
        return CHIPS[chip][0](chip, program, Path(folder))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--routines", nargs="+", choices=ROUTINES, default=list(ROUTINES))
    parser.add_argument("--precisions", default="sdcz")
    parser.add_argument("--sizes", type=int, nargs="+", default=[4096, 1001], help="an odd one is unaligned")
    parser.add_argument("--forms", type=int, default=1, help="how many forms to build each guess in")
    parser.add_argument("--chips", nargs="+", choices=CHIPS, default=list(CHIPS))
    parser.add_argument("--jobs", type=int, default=1)
    arguments = parser.parse_args()
    spilling = []
    with ThreadPoolExecutor(arguments.jobs) as pool:
        for chip in arguments.chips:
            programs = dict(
                guesses(
                    CHIPS[chip][1], arguments.routines, arguments.precisions, arguments.sizes, arguments.forms
                )
            )
            counts = pool.map(partial(count_spills, chip), programs)
            found = 0
            for name, count in zip(programs.values(), counts, strict=True):
                found += bool(count)
                print(f"{chip} {name}: {count} spilled", flush=True)
            print(f"{chip}: {len(programs)} programs, of which {found} spill", flush=True)
            spilling.append(found)
    return any(spilling)


if __name__ == "__main__":
    sys.exit(main())
