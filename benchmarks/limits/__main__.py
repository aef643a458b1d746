"""`python -m benchmarks.limits [GROUP ...]`. It needs Linux."""

import sys

from benchmarks.limits import conversations, tenants, workspaces
from benchmarks.metered import memory_mib
from benchmarks.report import table
from tests.kit.isolation import isolate

GROUPS = {
    group.__name__: group
    for group in (
        workspaces.archives,
        workspaces.files,
        conversations.conversations,
        conversations.largest,
        conversations.subagents,
        tenants.tenants,
    )
}


def main() -> None:
    rows = []
    for run in (run for name in sys.argv[1:] or GROUPS for run in GROUPS[name]().runs):
        memory = memory_mib(run.function)
        fits = run.peak_mib <= memory and run.seconds <= run.allowed_seconds
        rows.append(
            (
                *(run.name, run.function, f"{run.peak_mib:,.0f} of {memory:,}"),
                *(f"{run.cpu_seconds:.1f}", f"{run.waiting_seconds:.1f}"),
                *(f"{run.seconds:.1f} of {run.allowed_seconds}", "fits" if fits else "MISSED"),
            )
        )
    table("At the limits", ["", "Function", "MiB", "CPU", "Waiting", "Seconds", ""], rows)
    sys.exit(any(row[-1] == "MISSED" for row in rows))


if __name__ == "__main__":
    isolate()
    main()
