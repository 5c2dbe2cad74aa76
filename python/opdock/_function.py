from opdock import _native
from opdock._schema import OUTPUTS, Schema


class Function(_native.Function):
    """An op, as a function from arrays to NumPy arrays. It follows its host's reloads."""

    __name__: str
    version: str

    def __init__(self, threads: int) -> None:
        super().__init__()
        self._threads = threads
        self._usual_outputs: list[str] | None = None

    def _switch_to(self, op: _native.Op) -> None:
        schema = Schema(op)
        self._usual_outputs = schema.usual_outputs(self._usual_outputs)
        self._use(op, [*schema.keywords, OUTPUTS], schema.output_positions(self._usual_outputs), self._threads)
        schema.document(self)

    def __repr__(self) -> str:
        return f"<opdock op {self.__name__} {self.version}>"
