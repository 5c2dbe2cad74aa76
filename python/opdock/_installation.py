"""The package's folder is also a whole installation of opdock."""

from pathlib import Path

from opdock import _native

PREFIX = Path(_native.__file__).parent
HOME = PREFIX / "lib" / "opdock"
PROGRAM = PREFIX / "bin" / "opdock"


def adapter(framework: str) -> Path:
    library = HOME / "adapters" / f"libopdock_{framework}.so"
    if not library.exists():
        raise _native.NotFoundError(
            f"this opdock was built without {library.name}, because that framework's header could not be had; "
            "install it again with a network"
        )
    return library
