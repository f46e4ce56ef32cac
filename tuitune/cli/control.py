"""`tuitune pause`, `resume` and `stop`."""

from argparse import ArgumentParser, Namespace

from tuitune.cli.exits import Exit, warn
from tuitune.cli.flags import add_device
from tuitune.cli.hosts import Errands, add_host, hosts_of
from tuitune.engine.service.control import Control
from tuitune.engine.service.host import PATIENCE, Host


def add_flags(parser: ArgumentParser) -> None:
    add_device(parser, "only this device's run")
    add_host(parser)
    parser.set_defaults(drop_queue=False)
    if parser.prog.endswith("stop"):
        parser.add_argument("--drop-queue", action="store_true", help="also forget what waits in the queue")


def run(arguments: Namespace) -> int:
    question = Control(arguments.command, tuple(arguments.device), arguments.drop_queue)

    def control(host: Host) -> str:
        """Returns why there was nothing to do, if so."""
        for text, kind in host.ask(question, PATIENCE):
            if kind == "nothing to do":
                return host.naming(text)
            if kind == "warning":
                warn(host.naming(text))
            else:
                print(host.naming(text) + "\n", end="")  # in one piece, among other hosts' lines
        return ""

    with hosts_of(arguments) as hosts:
        errands = Errands(hosts, control)
        idle = [why for _, why in errands.finished() if why]
    for why in idle:
        warn(why)
    return Exit.ERROR if errands.has_failed or len(idle) == len(hosts) else Exit.DONE
