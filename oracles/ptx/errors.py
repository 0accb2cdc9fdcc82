"""The two ways in which a launch does not finish."""


class Unknown(Exception):
    """The machine does not know this instruction or situation, and does not guess."""

    instruction = ""  # the PTX at which a launch stopped, if it had begun


class Fault(Exception):
    """The code did what no correct kernel does.

    `kind` is "out-of-bounds", "misaligned", "race", "divergent-barrier", "runaway" or "trap". For an access outside a
    buffer, `buffer` is its name and `byte` the access's offset from its start.
    """

    def __init__(self, kind: str, detail: str, buffer: str | None = None, byte: int | None = None) -> None:
        super().__init__(kind, detail)
        self.kind, self.detail, self.where = kind, detail, ""
        self.buffer = buffer
        self.byte = byte

    def __str__(self) -> str:
        return f"{self.kind}: {self.detail}{self.where}"
