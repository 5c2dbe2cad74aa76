"""The package's folder is also a whole installation of opdock."""

import os
import warnings
from importlib.metadata import entry_points
from importlib.util import find_spec
from pathlib import Path

from opdock import _native

PREFIX = Path(_native.__file__).parent
HOME = PREFIX / "lib" / "opdock"
PROGRAM = PREFIX / "bin" / "opdock"


def lack_of_adapter(framework: str) -> str:
    return (
        f"this opdock was built without its adapter for {framework}, whose header could not be fetched; build it again"
    )


def plugin_places() -> list[str]:
    """Those of OPDOCK_PLUGIN_PATH, and then the folder of each package that an entry point names."""
    places = [each for each in os.environ.get("OPDOCK_PLUGIN_PATH", "").split(os.pathsep) if each]
    for entry in sorted(entry_points(group="opdock.plugins"), key=lambda each: each.name):
        top, *rest = entry.module.split(".")  # Nothing is imported, since the package may import opdock.
        spec = find_spec(top)
        folders = [Path(each, *rest) for each in (spec and spec.submodule_search_locations) or []]
        found = [str(folder) for folder in folders if any(folder.glob("*.so"))]
        if not found:
            warnings.warn(f"the entry point {entry.name} names {entry.value}, which holds no plugin", stacklevel=2)
        places += found
    return places
