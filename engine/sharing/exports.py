"""Exports: winners alone, as msgpack, JSON or CSV. They hold no binary, host name, path or date."""

import csv
import io
import json
import typing
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from tuitune.engine import codec
from tuitune.engine.libraries.registry import describe, tunable_for
from tuitune.engine.store.database import Database
from tuitune.engine.store.records import Case, Offer, Stamp, Winner
from tuitune.kernels.history import upgraded
from tuitune.kernels.model.device import Device
from tuitune.kernels.model.problem import format_shape
from tuitune.kernels.model.variant import Variant

FORMAT, VERSION = "tuitune winners", 1

Winners = dict[Device, list[Winner]]


class _Entry(NamedTuple):
    case: str
    routine: str
    precision: str
    form: str
    shape: tuple[int, ...]
    family: str
    parameters: dict[str, int]
    gflops: float | None  # this and the gain are for readers; an import goes by the seconds
    gain: float | None
    seconds: float
    trials: int
    exhausted: bool
    driver: str
    source: str


def exportable(databases: Iterable[Database]) -> Winners:
    """One winner for each device model and case: the first that its family still accepts."""
    devices: dict[object, Device] = {}
    found: dict[Device, dict[str, Winner]] = {}
    for database in databases:
        if not database.device:
            continue
        device = devices.setdefault(database.device.identity, database.device)
        for winner in filter(None, (state.winner for state in database.cases.values())):
            tunable = tunable_for(winner.case, device)
            if tunable and tunable.is_shareable and tunable.accepts(winner.case, winner.variant):
                found.setdefault(device, {}).setdefault(winner.case.key, winner)
    return {device: [winners[key] for key in sorted(winners)] for device, winners in found.items()}


def encode(winners: Winners, ending: str) -> bytes:
    if ending == ".csv":
        return _to_csv(winners).encode()
    devices = [
        {"device": device._asdict(), "winners": [_entry(winner)._asdict() for winner in its]}
        for device, its in winners.items()
    ]
    document = {"format": FORMAT, "version": VERSION, "devices": devices}
    return f"{json.dumps(document, indent=2)}\n".encode() if ending == ".json" else codec.pack(document)


def decode(data: bytes) -> Iterator[tuple[Device, list[Offer]]]:
    """Of any of the three kinds, by content. Raises ValueError with the cause.

    The offers have the right types. Whether they make sense is for the caller to find out.
    """
    document = _document(data)
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise ValueError("it is neither an export nor a database")
    if document.get("version") != VERSION:
        raise ValueError("it is in another version of the format, which takes a newer tuitune")
    for part in _list_in(document, "devices"):
        winners = _list_in(part, "winners")
        yield _typed(Device, part.get("device"), "the device"), list(map(_offer, winners))


def _entry(winner: Winner) -> _Entry:
    case, variant = winner.case, Variant.parse(winner.variant)
    gflops, gain = (x and float(f"{x:.4g}") for x in (case.gflops(winner.seconds), winner.gain))
    return _Entry(
        case=case.key,
        **describe(case).facts,
        family=variant.family,
        parameters=variant.parameters,
        gflops=gflops,
        gain=gain,
        seconds=winner.seconds,
        trials=winner.trials,
        exhausted=winner.exhausted,
        driver=winner.stamp.driver,
        source=winner.stamp.source,
    )


def _offer(plain: dict[str, Any]) -> Offer:
    where = str(plain.get("case", "a winner"))[:60]
    if isinstance(parameters := plain.get("parameters"), dict):
        for name, value in parameters.items():
            if type(value) is not int:
                raise ValueError(f"{where}: parameter {name!r:.40} is {value!r:.40}, not a whole number")
    entry = _typed(_Entry, plain, where)
    if not all(abs(size) < 2**63 for size in entry.shape):
        raise ValueError(f"{where}: the size {format_shape(entry.shape):.80} is outside what a file can hold")
    # An entry has a case's fields under the names that a database gives them.
    facts = {name: plain[name] for name in ("routine", "precision", "form", "shape")}
    return Offer(
        case=codec.from_plain(Case, {"key": entry.case, "flops": 0, **facts}),
        variant=upgraded(str(Variant.of(entry.family, entry.parameters))),
        seconds=entry.seconds,
        stamp=Stamp(driver=entry.driver, source=entry.source),
        trials=entry.trials,
        exhausted=entry.exhausted,
    )


def _typed(kind: type[codec.T], plain: object, where: str) -> codec.T:
    """As the codec reads it, but an error names the field."""
    if not isinstance(plain, dict):
        raise ValueError(f"{where} is missing")
    fields = {}
    for name, hint in typing.get_type_hints(kind).items():
        try:
            fields[name] = codec.from_plain(hint, plain[name])
        except KeyError:
            if name not in getattr(kind, "_field_defaults", ()):
                raise ValueError(f"{where}: {name} is missing") from None
        except (codec.Malformed, OverflowError):
            raise ValueError(f"{where}: {name} cannot be {plain[name]!r:.40}") from None
    return kind(**fields)


def _list_in(plain: Mapping[str, Any], name: str) -> list[dict[str, Any]]:
    items = plain.get(name)
    if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
        raise ValueError(f"it has no list of {name}")
    return items


def _document(data: bytes) -> Any:
    text = data.decode("utf-8-sig", errors="replace")
    try:
        if text.lstrip().startswith("{"):
            return json.loads(text)
        return _from_csv(text) if text.startswith("case,routine,") else codec.unpack(data)
    except (ValueError, RecursionError, csv.Error) as error:
        if FORMAT in text or text.startswith("case,"):
            raise ValueError(f"it is damaged or cut short ({error})") from None
        return None


def _to_csv(winners: Winners) -> str:
    text = io.StringIO()
    table = csv.writer(text, lineterminator="\n")
    table.writerow([*_Entry._fields, *(f"device_{name}" for name in Device._fields)])
    for device, its in winners.items():
        for entry in map(_entry, its):
            parameters = " ".join(f"{name}={value}" for name, value in entry.parameters.items())
            cells = entry._asdict() | {"shape": format_shape(entry.shape), "parameters": parameters}
            table.writerow([*cells.values(), *device])
    return text.getvalue()


def _from_csv(text: str) -> dict[str, Any]:
    devices: dict[str, dict[str, Any]] = {}
    for row in csv.DictReader(io.StringIO(text), restval=""):
        device = _from_cells(Device, row, "device_")
        entry = _from_cells(_Entry, row)
        entry["shape"] = list(map(_from_cell, entry["shape"].split("x")))
        settings = (word.partition("=") for word in entry["parameters"].split())
        entry["parameters"] = {name: _from_cell(value) for name, _, value in settings}
        devices.setdefault(repr(device), {"device": device, "winners": []})["winners"].append(entry)
    return {"format": FORMAT, "version": VERSION, "devices": list(devices.values())}


def _from_cells(kind: type, row: Mapping[str, str], prefix: str = "") -> dict[str, Any]:
    fields = {}
    for name, hint in typing.get_type_hints(kind).items():
        if prefix + name not in row:
            raise ValueError(f"the column {prefix}{name} is missing")
        is_text = hint is str or name in ("shape", "parameters")
        fields[name] = row[prefix + name] if is_text else _from_cell(row[prefix + name])
    return fields


def _from_cell(text: str) -> Any:
    """The number or truth value that the text spells, or else the text."""
    try:
        return json.loads(text.lower() or "null")
    except ValueError:
        return text
