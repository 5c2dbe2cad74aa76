"""Hands the process over to the opdock program, with the plugins that pip has installed."""

import os
import sys

from opdock._installation import PROGRAM, plugin_places


def main() -> None:
    os.execve(PROGRAM, ["opdock", *sys.argv[1:]], os.environ | {"OPDOCK_PLUGIN_PATH": os.pathsep.join(plugin_places())})


if __name__ == "__main__":
    main()
