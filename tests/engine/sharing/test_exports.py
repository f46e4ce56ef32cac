"""The limits of an import, and text in a CSV export."""

import csv
import re
import subprocess
import sys

import pytest

from tests.engine.made_up import GPU, case, tuned
from tuitune.cli import importing, main
from tuitune.engine import codec
from tuitune.engine.errors import TuituneError
from tuitune.engine.host import children
from tuitune.engine.sharing import exports
from tuitune.engine.sharing.imports import read_import_file

ENDINGS = [".json", ".csv", ".msgpack"]
WINNER = tuned(case())[-1]
JSON_START = '{"format":"tuitune winners","version":1,"devices":['


def export(path, winners, device=GPU):
    path.write_bytes(exports.encode({device: winners}, path.suffix))
    return path


def test_an_export_may_have_more_items_than_a_record():
    document = codec.unpack(exports.encode({GPU: [WINNER]}, ""))
    document["devices"][0]["winners"] *= 24_000
    [(device, offers)] = exports.decode(codec.pack(document))
    assert (device, len(offers), offers[-1].variant) == (GPU, 24_000, WINNER.variant)


@pytest.mark.parametrize("ending", ENDINGS)
def test_the_limit_on_winners_is_exact_and_what_is_within_it_fits_the_other_limits(
    tmp_path, monkeypatch, ending
):
    share = exports.MOST_WINNERS // 100
    for limit in ("MOST_WINNERS", "MOST_BYTES", "_MOST_ITEMS"):
        monkeypatch.setattr(exports, limit, getattr(exports, limit) // share)
    [file] = read_import_file(export(tmp_path / f"a{ending}", [WINNER] * 100))
    assert len(file.entries) == 100
    with pytest.raises(TuituneError, match="over the limit for an export: it has over 100 winners"):
        read_import_file(export(tmp_path / f"a{ending}", [WINNER] * 101))


def test_a_file_over_the_limit_in_bytes_is_refused_for_its_size(tmp_path):
    with (tmp_path / "a.json").open("w") as file:
        file.write(JSON_START)
        file.truncate(2**36)
    with pytest.raises(TuituneError, match="it has over 256 MiB"):
        read_import_file(tmp_path / "a.json")


@pytest.mark.parametrize("start", [JSON_START, "case,routine,"])
def test_millions_of_tiny_items_are_refused_before_they_are_parsed(start):
    with pytest.raises(exports.TooLarge, match="than 200,000 winners would"):
        list(exports.decode(start.encode() + b"0," * 9_000_000))


def test_60_mb_of_json_are_refused_in_one_line_within_1_gb(tmp_path):
    (path := tmp_path / "big.json").write_text(JSON_START + "{}," * 20_000_000 + "{}]}")
    command = ["sh", "-c", 'ulimit -v 1000000; exec "$@"', "-", sys.executable, "-m", "tuitune", "import"]
    done = subprocess.run([*command, path], env=children.environment(), capture_output=True, text=True)
    path.unlink()
    [line] = done.stderr.splitlines()
    assert done.returncode == 1 and "over the limit" in line


def test_running_out_of_memory_is_one_line(monkeypatch, capsys):
    monkeypatch.setattr(importing, "read_import_file", lambda path: bytearray(2**60))
    assert main(["import", "a.json"]) == 1 and "out of memory" in capsys.readouterr().err


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1", "@SUM(1,1)", "\t=1", " =1", "'=1", "a;=1", 'a\n"=1"'])
def test_no_text_of_a_csv_export_is_a_formula_and_all_of_it_reads_back(tmp_path, text):
    device = GPU._replace(platform=text, name=text, type=text, driver=text)
    path = export(tmp_path / "a.csv", [WINNER._replace(stamp=type(WINNER.stamp)(text, text))], device)
    for delimiter in ",;":
        with path.open(newline="") as file:
            cells = [cell for row in csv.reader(file, delimiter=delimiter) for cell in row]
        assert not [cell for cell in cells if re.match(r"\s*[-=+@]", cell)]
    [(read, [offer])] = exports.decode(path.read_bytes())
    assert (read, tuple(offer.stamp)) == (device, (text, text))


@pytest.mark.parametrize("name", ["=1+1", "'Tahiti'"])
def test_a_csv_export_with_unmarked_text_reads_as_it_is(name):
    data = exports.encode({GPU: [WINNER]}, ".csv").replace(b"Tahiti", name.encode())
    assert [device.name for device, _ in exports.decode(data)] == [name]
