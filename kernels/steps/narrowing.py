"""The untuned steps in smaller work-groups, for a driver that allows a kernel fewer items than the device."""

from tuitune.kernels.model.launch import Launch, ceil_div


def narrowed(launch: Launch, limit: int) -> Launch | None:
    """The same work in groups of at most `limit` items. None for a kernel whose variant sets the size."""
    program = launch.program
    match program.kernel:
        case "combine":
            macros = dict(program.macros)
            lanes = min(macros["LANES"], limit)
            teams = min(macros["TEAMS"], limit // lanes)
            macros |= {"LANES": lanes, "TEAMS": teams}
            program = program._replace(macros=tuple(macros.items()))
            return launch._replace(program=program, group_size=lanes * teams)
        case "project":
            return launch._replace(
                groups=(ceil_div(launch.groups[0] * launch.group_size, limit), 1), group_size=limit
            )
        case "poison" | "reduce" | "update_vector":
            return launch._replace(group_size=limit)
    return None
