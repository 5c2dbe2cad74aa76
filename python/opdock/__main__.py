"""Hands the process over to the opdock program."""

import os
import sys

from opdock._installation import PROGRAM


def main() -> None:
    os.execv(PROGRAM, ["opdock", *sys.argv[1:]])


if __name__ == "__main__":
    main()
