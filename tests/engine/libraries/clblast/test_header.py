"""The header's C knows a device by the same rules as the database does."""

import shutil
import subprocess
from pathlib import Path

import pytest

from tests.engine.made_up import case, tuned
from tests.kernels.device_names import MODELS
from tuitune.engine.libraries.clblast.header import header
from tuitune.engine.libraries.clblast.results import Result


def test_each_device_gets_the_rows_of_its_model_under_any_driver_and_no_others(tmp_path):
    if not (shutil.which("cc") and Path("/usr/include/clblast_c.h").exists()):
        pytest.skip("it takes a C compiler and libclblast-dev")
    winner, program = tuned(case())[-1], tmp_path / "program"
    results = {first: [Result("Xgemv", "s", {"WGS1": n}, winner)] for n, (first, *_) in enumerate(MODELS)}
    (tmp_path / "tuned.h").write_text(header(results))
    source = Path(__file__).with_name("pretend_driver.c")
    subprocess.run(["cc", f"-I{tmp_path}", source, "-o", program], check=True)
    for index, names in enumerate(MODELS):
        for one in names:
            facts = one.platform, one.name, one.type, str(one.compute_units), str(one.vector_bytes)
            assert subprocess.check_output([program, *facts], text=True) == f"{index}\n", one
