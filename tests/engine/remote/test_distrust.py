"""Whatever a host replies, a command ends with a message, and the terminal gets only text."""

import shlex
import struct

import pytest

from tests.engine.made_up import GPU, case, tuned, write
from tests.engine.remote.fixtures import boxes  # noqa: F401
from tests.tuitune.ui.samples import CAYMAN, CYPRESS
from tuitune.cli import main
from tuitune.engine import codec, framing, version
from tuitune.engine.errors import TuituneError
from tuitune.engine.host.devices import Listing
from tuitune.engine.remote import host as remote
from tuitune.engine.remote.link import answer_kind
from tuitune.engine.remote.looking import Change, Look, Sight
from tuitune.engine.remote.wire import OPENING, Hello, Reply
from tuitune.engine.service.host import LinkLost
from tuitune.engine.service.line import Presence
from tuitune.engine.service.protocol import Live
from tuitune.engine.service.questions import Begun, Devices, Place
from tuitune.engine.store.records import Ended, Note, Started

# ruff: noqa: F811 (a fixture is imported under the name that tests ask for)

HELLO = OPENING + framing.message(Hello(version.RUNNING, b"/db"))
ODD = {
    int: [0, -1, 2**64 - 1],
    float: [0.0, -1e308, 1e308],
    str: ["", "[/b]\x1b]0;title\a\n", 7],
    bytes: [b"", b"/\0/\xff\x1b[2J\n"],
    bool: [True, False],
}


def reply(answer):
    return framing.message(Reply(0, codec.pack(codec.to_plain(answer))))


@pytest.mark.parametrize(
    ("sent", "cause"),
    [
        (OPENING + bytes(range(100)), "makes no sense"),
        (HELLO + struct.pack("<I", 2**31), "over the limit"),
        (HELLO + framing.message(Reply(99, b"\x80")), "nothing was asked"),
        (HELLO + framing.message(Reply(0, b"\x91" * 5000)), "makes no sense"),
        (HELLO + reply(Sight(databases=(7,))), "found int where bytes belongs"),
        (HELLO + reply(Sight(changes=(Change(Presence()),))), "not about the databases"),
        (HELLO + framing.message(Reply(0, error="\x1b[2Jgone")), "lost: gone"),
    ],
    ids=["noise", "endless", "unasked", "deep", "wrong type", "wrong count", "escapes"],
)
def test_nonsense_ends_the_link(boxes, tmp_path, sent, cause):
    (tmp_path / "hello").write_bytes(sent[: len(HELLO)])
    (tmp_path / "rest").write_bytes(sent[len(HELLO) :])
    script = f"cd {shlex.quote(str(tmp_path))}; cat hello; head -c 1 >/dev/null; cat rest; sleep 60;"
    with pytest.raises(LinkLost, match=cause):
        boxes.connect(boxes.add("box", script)).catch_up()


def test_a_host_cannot_fill_the_disk_or_the_screen(boxes, monkeypatch):
    box = boxes.add("box")
    path = write(box.folder, Note(1.0, "long", "x" * 10_000)).path
    monkeypatch.setattr(remote, "MOST_DATABASES", 1)
    monkeypatch.setattr(remote, "MOST_COPIED_BYTES", 5000)
    path.with_stem("second").touch()
    host = boxes.connect(box)
    host.catch_up()
    with pytest.raises(TuituneError, match="has over 1 databases"):
        host.databases()
    watch = host.watch(path)
    with pytest.raises(LinkLost, match="over 5,000 bytes"):
        host.catch_up()
    assert not watch.database.file.exists()


def oddities(value):
    """The value, with each of its leaves made odd in turn."""
    if isinstance(value, dict):
        yield from (value | {key: odd} for key, item in value.items() for odd in oddities(item))
    elif isinstance(value, tuple):
        for index, item in enumerate(value):
            for odd in oddities(item):
                yield tuple.__new__(type(value), (*value[:index], odd, *value[index + 1 :]))
    else:
        yield from (odd for odd in ODD.get(type(value), []) if odd != value)


class Liar:
    """A link that gives the prepared answers, as they would be after the journey."""

    def __init__(self, answers, data):
        self._answers, self._data = {type(answer): answer for answer in answers}, data

    def greeting(self):
        return self._received(Hello, self._answers[Hello])

    def ask(self, question, patience):
        answer = self._answers[kind := answer_kind(type(question))]
        if isinstance(question, Look):
            rests = (self._data[position.length :] for position in question.positions)
            answer = answer._replace(changes=tuple(self._answers[Change]._replace(data=one) for one in rests))
        yield self._received(kind, answer)

    def close(self, why=""):
        pass

    def _received(self, kind, answer):
        try:
            return codec.from_plain(kind, codec.unpack(codec.pack(codec.to_plain(answer))))
        except codec.Malformed as error:
            raise LinkLost(str(error)) from None


DETAILS = {"clock_mhz": 900, "cache": 2**20, "board": "A board", "driver_library": "/lib.so", "ecc": True}
LISTING = Listing("0:0", GPU._replace(vector_bytes=16, nvidia_capability=90), DETAILS)
ANSWERS = {
    Hello: Hello(version.RUNNING, b"/db"),
    Devices: Devices((Place(LISTING, b"/db/a.tunedb", near_match="b"),), ("trouble",), True, "warning"),
    Sight: Sight((b"/db/a.tunedb",)),
    Change: Change(Presence(True, Live("running", 1, 2**20, 1.0, 1.0, "reason", version=version.RUNNING))),
    Begun: Begun("started"),
}
ENDED = Change(Presence(last_words=Ended(1.0, "fault", 1.0, "message")))


@pytest.mark.parametrize(
    ("command", "truths", "shown"),
    [
        ("devices", [ANSWERS[Devices]], "0:0  [/b]"),
        ("tune --gemm --float --fast --dry-run", [ANSWERS[Devices]], "box: [/b]"),
        ("status", [ANSWERS[Hello], ANSWERS[Sight], ANSWERS[Change]], "Paused: [/b]"),
        ("log", [ANSWERS[Hello], ANSWERS[Sight]], "a run started on box"),
        ("wait", [ANSWERS[Sight], ENDED], "had to stop: [/b]"),
    ],
    ids=["devices", "tune", "status", "log", "wait"],
)
def test_odd_values_of_the_right_shape_break_no_command(
    command, truths, shown, tmp_path, monkeypatch, capsys
):
    started = Started(0.0, GPU, "box", 1, "boot", (case().key,))
    data = write(tmp_path, started, *tuned(case())).path.read_bytes()
    usual = ANSWERS | {Change: ENDED} if command == "wait" else ANSWERS
    printed = []
    for odd in (odd for truth in truths for odd in oddities(truth)):
        if command == "wait" and isinstance(odd, Change) and odd.presence.is_locked:
            continue  # it would rightly wait for ever
        monkeypatch.setattr(remote, "Link", lambda *_, odd=odd: Liar([*usual.values(), odd], data))
        main([*command.split(), "--host", "box"])
        printed += capsys.readouterr()
    assert "".join(printed).replace("\n", "").isprintable()
    assert shown in "".join(printed)


def test_devices_that_share_an_id_count_as_one():
    places = tuple(Place(listing._replace(id="0:0"), b"/db") for listing in (CAYMAN, CYPRESS))
    assert len(codec.from_plain(Devices, codec.to_plain(Devices(places))).places) == 1
