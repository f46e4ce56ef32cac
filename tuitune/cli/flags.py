"""Flags that several commands have."""

from argparse import Action, ArgumentParser, Namespace

from tuitune.kernels.model.precision import PRECISIONS

_PRECISION_HELP = {
    "s": "single precision, real (float32)",
    "d": "double precision, real (float64)",
    "c": "single precision, complex (complex64)",
    "z": "double precision, complex (complex128)",
    "h": "half precision, summed in single (float16); gemm only",
    "b": "bfloat16, summed in single; gemm only",
}


class Once(Action):
    """For a flag whose first value would otherwise be dropped in silence."""

    def __call__(self, parser: ArgumentParser, namespace: Namespace, value: object, *_: object) -> None:
        if getattr(namespace, self.dest) is not None:
            parser.error(f"{self.option_strings[0]} is given twice; give it once")
        setattr(namespace, self.dest, value)


def add_json(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON")


def add_force(parser: ArgumentParser) -> None:
    text = "replace FILE even if it is another kind of file; a database is never replaced"
    parser.add_argument("--force", action="store_true", help=text)


def add_device(parser: ArgumentParser, default: str) -> None:
    text = f"an id such as 0:1, part of a name, gpu, cpu or all ({default})"
    parser.add_argument("--device", metavar="D", action="append", default=[], help=text)


def add_precisions(parser: ArgumentParser, title: str) -> None:
    group = parser.add_argument_group(title)
    for letter, precision in PRECISIONS.items():
        flag = "--" + precision.name.replace(" ", "-")
        group.add_argument(
            flag, dest="precisions", action="append_const", const=letter, help=_PRECISION_HELP[letter]
        )
    parser.set_defaults(precisions=[])
