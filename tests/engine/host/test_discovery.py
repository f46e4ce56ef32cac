"""Listing and choosing devices beside drivers that are really broken."""

import importlib.util
import os
import shutil
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from tests.engine.planted import is_gone
from tuitune.engine.errors import TuituneError, UsageError
from tuitune.engine.host import children
from tuitune.engine.host.devices import Inventory
from tuitune.engine.host.discovery import discover
from tuitune.engine.store.folder import database_path


@pytest.fixture
def vendors(tmp_path, monkeypatch):
    """The only folder in which the loader looks, apart from pyopencl's own."""
    (tmp_path / "vendors").mkdir()
    monkeypatch.setenv("OCL_ICD_VENDORS", str(tmp_path / "vendors"))
    monkeypatch.delenv("OCL_ICD_FILENAMES", raising=False)
    return tmp_path / "vendors"


def install_bad_driver(vendors, fault, name="bad", platform="Bad"):
    if not shutil.which("gcc"):
        pytest.skip("the broken drivers need gcc")
    source, library = Path(__file__).with_name("bad_driver.c"), vendors / f"lib{name}.so"
    subprocess.run(
        ["gcc", "-shared", "-fPIC", f"-D{fault}", f'-DNAME="{platform}"', source, "-o", library], check=True
    )
    (vendors / f"{name}.icd").write_text(f"{library}\n")


def install(vendors, listing, name="good"):
    (vendors / f"{name}.icd").write_text(f"{listing.details['driver_library']}\n")


def copies(found, listing):
    library = listing.details["driver_library"]
    return [one for one in found.usable if one.details["driver_library"] == library]


@pytest.mark.parametrize(
    ("fault", "trouble"),
    [
        ("EMPTY", "the platform Bad has no device"),
        ("MUTE", "does not answer"),
        ("CRASHING", "bad.icd was killed by signal 11"),
        ("HANGING", "bad.icd hangs"),
    ],
)
def test_a_broken_driver_is_named_and_hides_no_other(pocl, vendors, fault, trouble):
    install_bad_driver(vendors, fault)
    install(vendors, pocl)
    install(vendors, pocl, "again")
    found = discover(time_limit=4) if fault == "HANGING" else discover()
    assert [one.device.identity for one in copies(found, pocl)] == [pocl.device.identity]
    assert any(trouble in text for text in found.troubles), found.troubles
    assert all(
        is_gone(child) for child in psutil.Process().children() if "probe" in str(child.as_dict(["cmdline"]))
    )


@pytest.mark.parametrize("fault", ["MUTE", "CRASHING"])
def test_a_device_is_tuned_beside_a_broken_driver(runs, vendors, fault):
    install_bad_driver(vendors, fault)
    install(vendors, runs.listing)
    [runs.listing] = copies(discover(), runs.listing)
    runs.plant("fast")
    assert runs.run().outcomes == {"ok": 1}


def test_a_program_gets_its_device_beside_a_driver_that_crashes(pocl, vendors):
    install_bad_driver(vendors, "CRASHING")
    install(vendors, pocl)
    program = """
import os
from tuitune.library.host_calls import default_queue
print(default_queue("").device.name, os.environ["OCL_ICD_VENDORS"], "OCL_ICD_FILENAMES" in os.environ)
"""
    said = subprocess.check_output([sys.executable, "-c", program], env=children.environment(), text=True)
    assert said == f"{pocl.device.name} {vendors} False\n"


@pytest.mark.parametrize("by", ["folder", "list"])
def test_drivers_are_asked_one_by_one_with_khronoss_loader(pocl, vendors, monkeypatch, by):
    if not (loader := os.environ.get("KHRONOS_LOADER")):
        pytest.skip("KHRONOS_LOADER names no libOpenCL.so; .ci/run has one")
    install_bad_driver(vendors, "CRASHING")
    monkeypatch.setenv("LD_PRELOAD", loader)
    if by == "folder":
        install(vendors, pocl)
    else:
        monkeypatch.setenv("OCL_ICD_FILENAMES", pocl.details["driver_library"])
    found = discover()
    assert [one.device for one in copies(found, pocl)] == [pocl.device]
    assert any("bad.icd was killed" in text for text in found.troubles), found.troubles


def test_rusticl_without_a_device_names_its_variable(vendors, monkeypatch):
    install_bad_driver(vendors, "EMPTY", platform="rusticl")
    monkeypatch.delenv("RUSTICL_ENABLE", raising=False)
    advice = discover()._replace(listings=()).why_none_usable
    assert "rusticl has no device: set RUSTICL_ENABLE" in advice and "install" not in advice


def test_with_no_usable_device_each_cause_is_given_with_what_to_install(vendors, tuitune, db):
    if any(Path(importlib.util.find_spec("pyopencl").origin).parent.glob(".libs/*.icd")):
        pytest.skip("pyopencl's own PoCL cannot be hidden")
    install_bad_driver(vendors, "EMPTY")
    (vendors / "gone.icd").write_text("libremoved-by-an-upgrade.so.1\n")
    (vendors / "blank.icd").write_text("")
    (vendors / "noise.icd").write_bytes(bytes(range(256)))
    result = tuitune("tune")
    [line] = result.stderr.splitlines()
    assert result.returncode == 1
    for words in (
        "Bad has no device",
        "libremoved-by-an-upgrade",
        "blank.icd names no",
        "noise.icd",
        "install",
    ):
        assert words in line
    assert not db.exists()


def test_identical_devices_are_listed_apart_and_share_one_database(pocl, monkeypatch, db):
    driver = pocl.device.name.partition("-")[0].replace("cpu", "pthread")
    monkeypatch.setenv("POCL_DEVICES", f"{driver} {driver}")
    found = discover()
    first, second = copies(found, pocl)
    assert first.id != second.id
    assert database_path(db, first.device) == database_path(db, second.device)
    assert found.choose([second.id]) == [second]
    assert [one for one in found.choose(["all"]) if one.device.is_cpu] == [first]


def test_the_best_gpu_is_the_default_whatever_the_order_of_platforms(pocl):
    def gpu(identifier, name, units, problem=""):
        device = pocl.device._replace(type="gpu", name=name, compute_units=units, shares_host_memory=False)
        return pocl._replace(id=identifier, device=device, problem=problem)

    small, large, held = (
        gpu("1:0", "Card 1", 1),
        gpu("2:0", "Card 2", 2),
        gpu("2:1", "Held", 99, "it is busy"),
    )
    for listings in ((pocl, small, large, held), (held, large, small, pocl)):
        found = Inventory(listings)
        assert found.choose() == found.choose(["gpu"]) == [large]
        assert found.choose(["all"]) == [large, small, pocl]
    with pytest.raises(UsageError, match="matches several"):
        found.choose(["card"])
    with pytest.raises(TuituneError, match="it is busy"):
        found.choose(["held"])
