"""The bundles that this machine can run."""

import platform
import sys

from infra.bundling import Target

NATIVE = Target(
    "x86_64" if platform.machine() == "x86_64" else "arm64",
    f"{sys.version_info.major}.{sys.version_info.minor}",
)
