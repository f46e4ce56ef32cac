"""A recipe is made once and replayed at any offsets. That must hold on devices that are not here, too."""

import ctypes
import random

import pytest

from tests.kernels.known_devices import H100
from tuitune.engine.libraries.lookup import Lookup
from tuitune.engine.libraries.planner import Planner
from tuitune.native.calls import call_of
from tuitune.native.interfaces import ROUTINES
from tuitune.native.recipes import Site
from tuitune.native.remote import WORD
from tuitune.native.wire import ALIGNMENT, Key, Recipe, Shape, Step


class ObligingShim:
    def ask(self, kind, data=b""):
        return WORD.pack(1024)


def random_key(routine, choose):
    """All operands are square, so that any options fit them."""
    size, precision = choose([5, 64, 1000, 4096]), choose(routine.precisions.replace("b", ""))
    lengths = tuple(1 if one.is_vector else size for one in (routine.a, routine.b, routine.c))
    form = {option.name.lower(): letter for option, letter in routine.letters(choose(routine.forms)).items()}
    trans_b = form["trans_a"] if routine.is_rank_update else form["trans_b"]
    if routine.real_name and routine.is_rank_update:
        form["trans_a"] = trans_b = trans_b.replace("T", "C")
    letters = precision, choose("RC"), form["side"], form["triangle"], form["trans_a"], trans_b, "N"
    shape = Shape(ROUTINES.index(routine), *(letter.encode() for letter in letters), (size,) * 3, lengths, 1)
    offsets = [choose([0, 1, 6, 12, 24, 48, 1024, 4097]) for _ in range(3)]
    alignments = tuple((offset & -offset) % ALIGNMENT for offset in offsets)
    return Key(shape, ld=lengths, alignment=alignments, alpha_is_one=choose([0, 1])), offsets


@pytest.mark.parametrize("routine", ROUTINES, ids=lambda routine: routine.name)
def test_a_replayed_recipe_has_the_integers_of_the_librarys_own_plan(routine, db):
    choose = random.Random(routine.name).choice
    site, planner = Site(ObligingShim(), H100, serial=1), Planner(Lookup(db, H100), pytest.fail)
    for _ in range(8):
        key, offsets = random_key(routine, choose)
        recipe = site.recipe(key)
        count = Recipe.from_buffer_copy(recipe).step_count
        steps = (Step * count).from_buffer_copy(recipe, ctypes.sizeof(Recipe))
        moves = [*(offset - part for offset, part in zip(offsets, key.alignment, strict=True)), 0]
        replayed = [
            tuple(step.integers[i] + moves[step.follows[i]] for i in range(step.integer_count))
            for step in steps
        ]
        _, launches = planner.plan(call_of(key, offsets), list, lambda _: True)
        assert replayed == [launch.integers for launch in launches]
