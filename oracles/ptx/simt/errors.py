"""The two ways in which a launch does not finish."""


class Unknown(Exception):
    """The machine does not know this instruction or situation, and does not guess."""


class Fault(Exception):
    """The code did what no correct kernel does.

    `kind` is "out-of-bounds", "misaligned", "race", "divergent-barrier", "runaway" or "trap". For an access outside a
    buffer, `buffer` is its name and `byte` the access's offset from its start. A race of the asynchronous proxy
    has a few words as its `rule`.
    """

    def __init__(
        self, kind: str, detail: str, buffer: str | None = None, byte: int | None = None, *, rule: str = ""
    ) -> None:
        super().__init__(kind, detail)
        self.kind = kind
        self.detail = detail
        self.where = ""
        self.buffer = buffer
        self.byte = byte
        self.rule = rule

    def __str__(self) -> str:
        return f"{self.kind}: {self.detail}{self.where}"


class AssertionFailed(Fault):
    """A thread called `__assertfail`, as `tl.device_assert` does when its condition is false."""

    def __init__(self, message: str, file: str, line: int) -> None:
        super().__init__("trap", f"the assertion `{message}` at {file}:{line} fails")
        self.message = message
        self.file = file
        self.line = line
