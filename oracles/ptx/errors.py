"""The two ways in which a launch does not finish."""


class Unknown(Exception):
    """The machine does not know this instruction or situation, and does not guess."""


class Fault(Exception):
    """The code did what no correct kernel does.

    `kind` is "out-of-bounds", "misaligned", "race", "divergent-barrier", "runaway" or "trap".
    """

    def __init__(self, kind: str, detail: str) -> None:
        super().__init__(kind, detail)
        self.kind, self.detail, self.where = kind, detail, ""

    def __str__(self) -> str:
        return f"{self.kind}: {self.detail}{self.where}"
