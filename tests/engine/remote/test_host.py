"""A host at the end of a link: copies of its databases, lost links, and the remedies."""

import os
import shlex
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

import tuitune
from tests.engine.made_up import GPU, OTHER_GPU, case, tuned, write
from tests.engine.planted import gemv, wait_for
from tests.engine.remote.fixtures import boxes, tuitune_there  # noqa: F401
from tuitune.engine.errors import TuituneError, UsageError
from tuitune.engine.host import children
from tuitune.engine.host.config import HostSettings
from tuitune.engine.host.devices import Listing
from tuitune.engine.planning.plan import Request
from tuitune.engine.remote import host as remote
from tuitune.engine.remote.looking import LEAST_ROOM, MOST_ROOM, next_room
from tuitune.engine.service.host import LinkLost
from tuitune.engine.service.protocol import Command
from tuitune.engine.service.questions import Begin, Sampling, Survey, Withdraw
from tuitune.engine.store.records import Note

# ruff: noqa: F811 (a fixture is imported under the name that tests ask for)


def news(host, watch):
    host.catch_up()
    return list(watch.news())


def notes(records):
    return [record.text for record in records if isinstance(record, Note)]


def test_a_copy_follows_its_database_as_that_grows_is_replaced_and_goes(boxes, tmp_path):
    box = boxes.add("box")
    long = [Note(1.0, str(number), os.urandom(LEAST_ROOM).hex()) for number in range(10)]
    original = write(box.folder, *tuned(case()), *long)
    host = boxes.connect(box)
    host.catch_up()
    assert host.databases() == [original.path]
    watch = host.watch(original.path)
    assert notes(news(host, watch)) == list("0123456789")
    assert watch.database.cases == original.cases
    assert watch.database.log_at(watch.database.events[-1][0]) == long[-1].log

    write(box.folder, Note(2.0, "more"))
    assert notes(news(host, watch)) == ["more"]
    shutil.rmtree(watch.database.file.parent)  # as a cleaner of temporary files does
    write(box.folder, Note(3.0, "again"))
    wait_for(lambda: "again" in notes(news(host, watch)))
    assert watch.database.file.read_bytes() == original.path.read_bytes()

    write(tmp_path / "other", *long, *long, device=OTHER_GPU).path.replace(original.path)
    news(host, watch)
    assert (watch.database.device, watch.database.cases) == (OTHER_GPU, {})
    original.path.write_text("something else")
    with pytest.raises(TuituneError, match="is not a tuitune database"):
        news(host, watch)
    original.path.unlink()
    assert (news(host, watch), watch.database.device, host.databases()) == ([], None, [])


def test_replies_grow_on_a_fast_link_and_stay_short_on_a_slow_one():
    for bytes_a_second, largest in ((1e8, MOST_ROOM), (1e5, 2**17), (4e3, LEAST_ROOM)):
        rooms = [LEAST_ROOM]
        for _ in range(20):
            rooms.append(next_room(rooms[-1], rooms[-1] / bytes_a_second))
        assert max(rooms) == largest


@pytest.mark.parametrize("fault", ["cut", "stall"])
def test_a_lost_link_holds_up_no_other_and_comes_back_with_all_that_happened(boxes, monkeypatch, fault):
    box = boxes.add("box")
    path = write(box.folder, Note(1.0, "before")).path
    host, other = boxes.connect(box), boxes.connect(boxes.add("other"))
    watch = host.watch(path)
    assert notes(news(host, watch)) == ["before"]
    other.catch_up()

    monkeypatch.setattr(remote, "SILENCE_SECONDS", 2.0)
    host.catch_up()
    getattr(box.link, fault)()
    write(box.folder, Note(2.0, "meanwhile"))
    other.catch_up()
    assert (list(watch.news()), host.databases()) == ([], [path])
    with pytest.raises(LinkLost, match="box: "):
        host.ask_once(Withdraw(bytes(path)))
    wait_for(lambda: host.link == "lost")
    assert "the link is lost" in host.trouble

    monkeypatch.setattr(remote, "SILENCE_SECONDS", 60.0)
    box.link.mend()
    wait_for(lambda: host.link == "up")
    assert (notes(news(host, watch)), host.trouble) == (["meanwhile"], "")


@pytest.mark.parametrize(
    ("command", "cause", "remedy"),
    [
        ("no-such-tuitune", "tuitune is not found", "`command` under [hosts.box]"),
        ("exit 2;", "too old for --host", "install this tuitune"),
        ("echo No module named numpy >&2; exit 1;", "did not start (No module named numpy)", "install"),
        ("echo Permission denied. >&2; exit 255;", "ssh failed: Permission denied", "`ssh box` works"),
        ("yes;", "its login prints over 65,536 bytes", "install"),
    ],
)
def test_a_host_that_cannot_serve_gets_the_cause_and_the_remedy(boxes, command, cause, remedy):
    with pytest.raises(LinkLost) as refusal:
        boxes.connect(boxes.add("box", command)).ask_once(Survey())
    assert cause in str(refusal.value) and remedy in str(refusal.value)


def test_without_an_ssh_client_it_says_so():
    host = remote.RemoteHost("box", HostSettings(ssh="/nowhere/ssh"))
    with host, pytest.raises(LinkLost, match="install OpenSSH's client"):
        host.catch_up()


@pytest.mark.parametrize("name", ["-oProxyCommand=true", "", "two words", "line\nbreak"])
def test_a_name_that_ssh_could_take_for_something_else_is_refused(name):
    with pytest.raises(UsageError, match="is no host"):
        remote.RemoteHost(name, HostSettings(ssh="false"))


def test_a_folders_name_stays_text_and_a_logins_chatter_is_passed_over(boxes, tmp_path):
    box = boxes.add("box", f"echo Welcome; printf 'no line end'; {tuitune_there()}")
    folder = tmp_path / 'it\'s $(echo) "odd"; `true` é'
    box.settings = box.settings._replace(db=str(folder))
    host, path = boxes.connect(box), write(folder).path
    host.catch_up()
    assert (host.folder, host.databases()) == (folder, [path])


def test_another_version_can_be_watched_but_starts_no_run(boxes, tmp_path):
    package = shutil.copytree(Path(tuitune.__file__).parent, tmp_path / "site" / "tuitune")
    (package / "patch.py").touch()
    words = ["env", f"PYTHONPATH={package.parent}", sys.executable, "-P", "-m", "tuitune"]
    box = boxes.add("box", shlex.join(words))
    host, path = boxes.connect(box), write(box.folder, Note(1.0, "theirs")).path
    assert notes(news(host, host.watch(path))) == ["theirs"]
    assert host.link == "up" and "install the same version on both" in host.trouble
    with pytest.raises(TuituneError, match="box: it has tuitune"):
        host.ask_once(Begin(bytes(path), Listing("0:0", GPU, {}), Request((gemv(),), 1)))


def test_answers_that_go_on_hold_up_no_other_question(boxes):
    host = boxes.connect(box := boxes.add("box"))
    samples = host.ask(Sampling())
    assert next(samples).cores == os.cpu_count()
    assert host.ask_once(Withdraw(bytes(write(box.folder).path))).withdrawn == 0
    assert 0 < next(samples).memory < 1
    samples.close()
    host.catch_up()


def test_a_hosts_watch_never_steers_a_run_of_this_machine_under_the_same_path(boxes, runs):
    runs.plant("waits")
    runs.start()
    watch = boxes.connect(boxes.add("box", "exit 255;")).watch(runs.path)
    for steer in (watch.send, watch.insist):
        with pytest.raises(LinkLost):
            steer(Command("stop"))
    assert not watch.reach()
    runs.command("pause")
    assert runs.watch.state == "paused"


def test_the_far_end_goes_by_itself_once_its_viewer_has_fallen_silent():
    program = (
        "from tuitune import cli; from tuitune.engine.remote import serving; serving.FORGOTTEN_AFTER = 1"
    )
    command = [sys.executable, "-c", f"{program}; exit(cli.main(['serve']))"]
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL, "env": children.environment()}
    began = time.monotonic()
    with subprocess.Popen(command, **options) as far_end:
        assert far_end.wait(60) == 0
    assert time.monotonic() > began + 1
