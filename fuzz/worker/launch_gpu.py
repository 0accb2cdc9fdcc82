"""The whole stand-in for a GPU. Each of its parts starts when the script imports the library that it stands in for."""

from __future__ import annotations

from typing import TYPE_CHECKING

from . import launch_arrays, launch_tools
from .launch_imports import after_import
from .launch_launcher import Launcher
from .launch_messages import Judge

if TYPE_CHECKING:
    from .launch_driver import Driver


class StandIn:
    """It cannot be taken back: a process has at most one."""

    def __init__(self, judge: Judge, arch: int | str) -> None:
        self.launcher = Launcher(judge)
        self.driver: Driver | None = None
        self._judge = judge
        self._arch = arch
        launch_arrays.install()
        after_import("triton", self._for_triton)
        after_import("torch", self._for_torch)

    def _for_triton(self, module: object) -> None:
        from . import launch_driver

        self.driver = launch_driver.Driver(self._judge, self.launcher, self._arch)
        launch_driver.take_over(self.driver)
        launch_tools.install()

    def _for_torch(self, module: object) -> None:
        from . import launch_cuda, launch_operators, launch_torch

        launch_cuda.install(self._arch)
        launch_torch.install()
        launch_operators.install()
