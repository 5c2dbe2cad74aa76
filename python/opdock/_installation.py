"""The package's folder is also a whole installation of opdock."""

from pathlib import Path

from opdock import _native

PREFIX = Path(_native.__file__).parent
HOME = PREFIX / "lib" / "opdock"
PROGRAM = PREFIX / "bin" / "opdock"
