"""What an adapter raises when the system answers with an error. Any other exception is a harness error."""


class Refused(Exception):
    """The system gave a clean error.

    `step` names the part of the system that gave it, such as a stage of a compiler. `fatal` says that the process is
    of no further use. That goes without saying for a "CUDA error", which every later call would repeat.
    Where a program is a list of parts, `part` is the position of the one that the error points to.
    """

    step = ""
    fatal = False
    part: int | None = None

    def __init__(self, *arguments: object, step: str = "", fatal: bool = False, part: int | None = None) -> None:
        super().__init__(*arguments)
        self.part = part
        self.step = step
        self.fatal = fatal or "CUDA error" in str(self)


class Unsupported(Exception):
    """The system says that it lacks the feature. The message is the reason shown to the user, so keep it short."""
