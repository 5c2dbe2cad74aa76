from opdock import _native
from opdock._schema import OUTPUTS, Schema


class Function(_native.Function):
    """An op, as a function from arrays to NumPy arrays. It follows its host's reloads."""

    __name__: str
    version: str

    def __init__(self, threads: int) -> None:
        super().__init__()
        self._threads = threads

    def _switch_to(self, op: _native.Op) -> None:
        schema = Schema(op)
        self._use(op, [*schema.keywords, OUTPUTS], self._threads)
        schema.document(self)

    def __repr__(self) -> str:
        return f"<opdock op {self.__name__} {self.version}>"
