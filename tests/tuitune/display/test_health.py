from tuitune.display import health
from tuitune.engine import codec
from tuitune.engine.host.sensors.reading import HEAT, Process, Reading

CARD = Reading("0:0", 0, 84, 89, 1200, 1980, 612.5, 700, 2**30, 2**33, 97)


def shown(*readings, width=60):
    history = health.History()
    for reading in readings:
        history.add(reading)
    return [line.plain.rstrip() for line in health.lines(history, width)]


def test_a_sensor_has_its_figure_limit_and_past_and_one_that_is_missing_has_no_line():
    loads = {0: 0, 1: 99, 5: 43, 10: None, 15: 100}
    readings = [Reading(at=at, load=load, clock=900, clock_limit=1800) for at, load in loads.items()]
    assert shown(*readings) == [
        "Load   100%                   ▁▄ █",
        "Clock  900 MHz of 1,800 MHz   ▅▅▅▅",
    ]
    assert shown(*readings, width=30) == ["Load   100%", "Clock  900 MHz of 1,800 MHz"]
    assert shown() == []


def test_a_graph_keeps_to_its_width_and_stands_still_between_steps():
    readings = [CARD._replace(at=at, load=at % 100) for at in range(2001)]
    assert max(map(len, shown(*readings))) == 60
    assert shown(*readings) == shown(*readings, readings[-1]._replace(at=2004))


def test_what_is_wrong_is_said_in_words_and_comes_first_where_room_is_short():
    users = Process(7, "[b]train", 2**30), Process(8, "tuitune", 2**20, is_tuitune=True)
    troubled = CARD._replace(throttled_by=(HEAT,), processes=users)
    assert shown(troubled, width=70)[-2:] == [
        "Throttled    by heat",
        "Used by      [b]train (process 7) 1 GiB, tuitune 1 MiB",
    ]
    assert health.brief(troubled, 24).plain == "throttled  shared  84 C"
    assert health.brief(CARD, 80).plain == "84 C  97%  612 W  1,200 MHz  1 GiB"
    assert health.brief(Reading(trouble="the sensors do not answer"), 10).plain == "no answer"


def test_any_number_from_another_host_can_be_drawn():
    odd = [
        Reading("", at, value, value, value, value, load=value) for at, value in enumerate([-1, 1e308, 0] * 6)
    ]
    assert shown(*odd)[0].startswith("Temperature  0 C")


def test_and_any_amount_of_text():
    wordy = Reading(
        throttled_by=("x" * 999,) * 99, processes=(Process(1, "y" * 999),) * 99, trouble="z" * 9999
    )
    assert len(shown(codec.from_plain(Reading, codec.to_plain(wordy)), width=200)) < 100
