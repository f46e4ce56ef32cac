"""Exports: winners alone, as msgpack, JSON or CSV. They hold no binary, host name, path or date."""

import csv
import json
import re
import typing
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

from tuitune.engine import codec
from tuitune.engine.libraries.registry import describe, tunable_for
from tuitune.engine.sharing import export_csv
from tuitune.engine.store.database import Database
from tuitune.engine.store.records import Case, Offer, Stamp, Winner
from tuitune.kernels.history import upgraded
from tuitune.kernels.model.device import Device
from tuitune.kernels.model.problem import format_shape
from tuitune.kernels.model.variant import Variant

FORMAT, VERSION = "tuitune winners", 1
MOST_WINNERS, MOST_BYTES = 200_000, 2**28  # in a file that is to be imported
# How one that we wrote begins: as msgpack, as JSON, or as CSV with no column added.
START = re.compile(
    rb"\x83\xa6format\xaftuitune winners"
    rb'|\{\s*"format": ?"tuitune winners"'
    rb"|case,routine,precision,form,shape,family,parameters,gflops,gain,seconds,trials,exhausted,driver,source"
    rb"(,device_\w+)+\r?\n"
)

_FACTS = "routine", "precision", "form", "shape"  # a stack's batch stands in the case's name alone
_MOST_ITEMS = 40 * MOST_WINNERS
_JSON, _CSV = re.compile(rb"(\xef\xbb\xbf)?\s*\{"), re.compile(rb'(\xef\xbb\xbf)?"?case"?,"?routine"?,')
_hints: Callable[[type], dict[str, Any]] = cache(typing.get_type_hints)

Winners = dict[Device, list[Winner]]


class TooLarge(ValueError):
    """An export is beyond the limits."""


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
        return export_csv.table(_to_rows(winners))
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
    if _CSV.match(data):
        yield from _from_csv(data).items()
        return
    document = _document(data)
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise ValueError("it is neither an export nor a database")
    if document.get("version") != VERSION:
        raise ValueError("it is in another version of the format, which takes a newer tuitune")
    for part in _list_in(document, "devices"):
        winners = _list_in(part, "winners")
        yield _typed(Device, part.get("device"), "the device"), list(map(_offer, winners))


def _entry(winner: Winner) -> _Entry:
    case, variant, facts = winner.case, Variant.parse(winner.variant), describe(winner.case).facts
    gflops, gain = (x and float(f"{x:.4g}") for x in (case.gflops(winner.seconds), winner.gain))
    return _Entry(
        case=case.key,
        **{name: facts[name] for name in _FACTS},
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
    facts = {name: plain[name] for name in _FACTS}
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
    for name, hint in _hints(kind).items():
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
    if FORMAT.encode() not in data:
        return None
    is_json = _JSON.match(data)
    _check_size(winners=data.count(b"exhausted"))
    # A parser takes some 70 bytes for each item, however short, so they are counted first.
    containers = data.count(b"{") + data.count(b"[") if is_json else 0
    if is_json and (containers > 4 * MOST_WINNERS or data.count(b",") > _MOST_ITEMS):
        raise TooLarge(f"it has more items than {MOST_WINNERS:,} winners would")
    try:
        if is_json:
            return json.loads(data.decode("utf-8-sig", errors="replace"))
        return codec.unpack(data, _MOST_ITEMS)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"it is damaged or cut short ({error})") from None


def _check_size(winners: int) -> None:
    if winners > MOST_WINNERS:
        raise TooLarge(f"it has over {MOST_WINNERS:,} winners")


def _to_rows(winners: Winners) -> Iterator[Sequence[object]]:
    yield [*_Entry._fields, *(f"device_{name}" for name in Device._fields)]
    for device, its in winners.items():
        for entry in map(_entry, its):
            parameters = " ".join(f"{name}={value}" for name, value in entry.parameters.items())
            cells = entry._asdict() | {"shape": format_shape(entry.shape), "parameters": parameters}
            yield [*cells.values(), *device]


def _from_csv(data: bytes) -> dict[Device, list[Offer]]:
    _check_size(winners=data.count(b"\n") - 1)
    if data.count(b",") > _MOST_ITEMS:
        raise TooLarge(f"it has more cells than {MOST_WINNERS:,} winners would")
    offers: dict[Device, list[Offer]] = {}
    try:
        for row in export_csv.rows(data):
            device = _typed(Device, _from_cells(Device, row, "device_"), "the device")
            entry = _from_cells(_Entry, row)
            entry["shape"] = list(map(export_csv.value_of, row.get("shape", "").split("x")))
            settings = (word.partition("=") for word in row.get("parameters", "").split())
            entry["parameters"] = {name: export_csv.value_of(value) for name, _, value in settings}
            offers.setdefault(device, []).append(_offer(entry))
    except csv.Error as error:
        raise ValueError(f"it is damaged or cut short ({error})") from None
    return offers


def _from_cells(kind: type, row: Mapping[str, str], prefix: str = "") -> dict[str, Any]:
    cells = ((name, hint, row.get(prefix + name)) for name, hint in _hints(kind).items())
    return {
        name: cell if hint is str else export_csv.value_of(cell)
        for name, hint, cell in cells
        if cell is not None
    }
