import pytest

from tuitune.engine.service.host import LocalHost, advice_for


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "watch with `tuitune`, or `tuitune stop`",
            "watch with `tuitune --host a`, or `tuitune stop --host a`",
        ),
        ("`tuitune stop --drop-queue`", "`tuitune stop --host a --drop-queue`"),
        ("`tuitune resume --host a`", "`tuitune resume --host a`"),
        ("held by a `tuitune check`", "held by a `tuitune check`"),
    ],
)
def test_advice_about_another_host_names_it_in_the_commands_that_take_one(text, expected, tmp_path):
    assert advice_for("a", text) == expected
    assert LocalHost(tmp_path).naming(text) == text
