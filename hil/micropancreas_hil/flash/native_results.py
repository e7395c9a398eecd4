"""The sum of what native functions return to bytecode, on a board and on the host alike.

A result that the guard then overrules leaves no trace in an answer or in memory.
"""

import ast
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from types import FrameType
from typing import Any

from micropancreas.device.build import Build

from .bundle import linked

_MASK = 0xFFFFFF  # A sum this small takes none of a board's heap.

_WATCH = """\
from micropancreas_fw import board
returned = [0]
def watched(function):
    def call(*arguments):
        result = function(*arguments)
        returned[0] = returned[0] + (result & {mask}) & {mask}
        return result
    return call
for name in {names}:
    setattr(board, name, watched(getattr(board, name)))
"""


class NativeResults:
    def __init__(self, build: Build) -> None:
        names = _called_only_by_bytecode(ast.parse(linked(build).source))
        self.script = _WATCH.format(mask=_MASK, names=tuple(names))
        """After this, the board adds to `returned[0]`."""
        self._functions = {
            (module.partition(".")[2], name)
            for module, symbols in linked(build).symbols.items()
            for name, joined_name in symbols.items()
            if joined_name in names
        }

    def during(self, work: Callable[[], int]) -> tuple[int, int]:
        """The result of `work` on the host, and the sum."""
        total = 0

        def note(frame: FrameType, event: str, result: Any) -> None:
            nonlocal total
            if event == "return":
                module = frame.f_globals["__name__"].partition(".")[2]
                if (module, frame.f_code.co_name) in self._functions:
                    total += result or 0

        # In a thread of its own, so that a profiler of the caller's is left alone.
        with ThreadPoolExecutor(1, initializer=sys.setprofile, initargs=(note,)) as thread:
            return thread.submit(work).result(), total & _MASK


def _called_only_by_bytecode(tree: ast.Module) -> list[str]:
    """Of the native functions with a result. Watching the inner loops would take too long."""
    native = [
        node
        for node in tree.body
        if isinstance(node, ast.FunctionDef)
        and "micropython.viper" in map(ast.unparse, node.decorator_list)
    ]
    used = {part.id for node in native for part in ast.walk(node) if isinstance(part, ast.Name)}
    return [node.name for node in native if node.returns and node.name not in used]
