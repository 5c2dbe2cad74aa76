"""The package's folder is also a whole installation of opdock."""

from pathlib import Path

from opdock import _native

PREFIX = Path(_native.__file__).parent
HOME = PREFIX / "lib" / "opdock"
PROGRAM = PREFIX / "bin" / "opdock"


def lack_of_adapter(framework: str) -> str:
    return (
        f"this opdock was built without its adapter for {framework}, whose header could not be fetched; build it again"
    )
