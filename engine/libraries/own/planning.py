"""From a spec and a size to a case. What is wrong on this device shows here, before anything starts."""

from tuitune.engine import codec
from tuitune.engine.libraries.own import shelf
from tuitune.engine.libraries.own.cases import LIBRARY, Details, key_of, row_of
from tuitune.engine.libraries.own.sized import Sized
from tuitune.engine.libraries.own.space import FAMILY, RuledSpace
from tuitune.engine.libraries.own.spec import Size, Spec
from tuitune.engine.parameters import variant_of
from tuitune.engine.store.records import Case
from tuitune.kernels.model.device import Device

_KEPT_SPACES = 128
_spaces: dict[object, RuledSpace] = {}


def space_of(spec: Spec, size: Size, device: Device) -> RuledSpace:
    key = spec.digest, *size.items(), device
    if key not in _spaces:
        if len(_spaces) == _KEPT_SPACES:
            _spaces.clear()
        _spaces[key] = RuledSpace(Sized(spec, size, device))
    return _spaces[key]


def case_of(spec: Spec, size: Size, device: Device) -> Case:
    """The user has named the spec, so it goes on the shelf. Raises SpecError."""
    sized = Sized(spec, size, device)
    sized.check_arrays()
    if cause := sized.why_too_large():
        raise spec.error(
            "sizes", f"{key_of(spec.name, size)} is too large for {device.name}: {cause}; shrink it"
        )
    default = space_of(spec, size, device).default()
    sized.check_launch(default)
    return Case(
        key=key_of(spec.name, size),
        row=row_of(spec.name),
        column="",
        flops=sized.work,
        details=codec.other_keys(codec.to_plain(Details.of(size, variant_of(FAMILY, default), spec.checked))),
        named=True,
        library=LIBRARY,
        origin=shelf.keep(spec),
        unit=spec.unit,
    )
