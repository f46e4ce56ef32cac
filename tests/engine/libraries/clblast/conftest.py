import pytest

from tuitune.engine.libraries.clblast.tunable import CLBlast


@pytest.fixture
def some_build(tmp_path, monkeypatch):
    """A file that stands for the library, for tests that load none."""
    path = tmp_path / "libclblast.so.1"
    path.write_bytes(b"one build with CLBlastOverrideParameters")
    monkeypatch.setenv("TUITUNE_CLBLAST", str(path))
    return path


@pytest.fixture
def real_clblast():
    if cause := CLBlast.why_missing():
        pytest.skip(cause)
