import pytest

from tuitune.engine.errors import TuituneError
from tuitune.engine.host.config import Config, HostSettings, read_config

TEXT = """on_end = "echo é"

[hosts.gpu1]
[hosts."gpu2.lab"]
db = "/data"
"""


@pytest.fixture
def file(tmp_path, monkeypatch):
    monkeypatch.setenv("TUITUNE_CONFIG", str(tmp_path / "config.toml"))
    return tmp_path / "config.toml"


def test_no_file_is_an_error_only_if_the_user_named_it(file, monkeypatch):
    with pytest.raises(TuituneError, match=r"config\.toml"):
        read_config()
    monkeypatch.delenv("TUITUNE_CONFIG")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(file.parent))
    assert read_config() == Config({})


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n")])
def test_it_is_read_as_editors_save_it(file, encoding, newline):
    file.write_text(TEXT, encoding=encoding, newline=newline)
    assert read_config() == Config({"gpu1": HostSettings(), "gpu2.lab": HostSettings(db="/data")}, "echo é")


def test_hosts_may_be_a_plain_list(file):
    file.write_text('hosts = ["b", "me@a"]')
    assert list(read_config().hosts) == ["b", "me@a"]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (TEXT.encode("utf-16"), "is not in UTF-8"),
        (b"hosts = [gpu1]", "line 1"),
        (b'hosts = "gpu1"', "must be a list of names"),
        (b'onend = "true"', "`onend` is none of hosts, on_end"),
        (b"[hosts.gpu2.lab]", "a name with a dot needs quotes"),
        (b'[hosts.a]\non_end = "true"', "`on_end` in [hosts.a] is none of"),
        (b'[hosts.a]\nssh = ["ssh"]', "must be text"),
        (b"#" * 2**21, "over 1,048,576 bytes"),
    ],
    ids=range(8),
)
def test_a_mistake_is_named_with_the_file(file, data, cause):
    file.write_bytes(data)
    with pytest.raises(TuituneError) as refusal:
        read_config()
    assert cause in str(refusal.value) and str(file) in str(refusal.value)
