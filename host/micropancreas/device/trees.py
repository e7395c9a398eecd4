"""Source trees of the firmware: the installed one, or a user's copy, read once and importable."""

import hashlib
import linecache
import re
import sys
from collections.abc import Mapping
from functools import cached_property
from importlib import import_module
from importlib.machinery import ModuleSpec
from importlib.util import decode_source
from itertools import islice
from pathlib import Path
from types import ModuleType

import micropancreas_fw

from ..addresses import describe
from ..errors import InputError
from ..files.text import read_bytes

PACKAGE = micropancreas_fw.__name__
STOCK = Path(micropancreas_fw.__file__).parent
MAX_FILES = 1000
MAX_FILE_BYTES = 1_000_000

_ABSOLUTE_IMPORT = re.compile(rf"^\s*(from|import) {PACKAGE}\b", re.MULTILINE)


class Tree:
    """`folder` is the package itself, or holds it as the repository and its firmware/ do."""

    def __init__(self, folder: Path | str | None = None) -> None:
        self.is_stock = folder is None
        self.package = STOCK if folder is None else _package_in(Path(folder))
        if folder is not None:
            for name, text in self.sources.items():
                _check(name, text)

    @cached_property
    def sources(self) -> dict[str, str]:
        """The text of each file, by its path within the package."""
        paths = sorted(islice(self.package.rglob("[!.]*.py"), MAX_FILES + 1))
        if len(paths) > MAX_FILES:
            raise InputError(f"{self.package} holds more than {MAX_FILES:,} Python files")
        return {path.relative_to(self.package).as_posix(): _read_source(path) for path in paths}

    def module(self, name: str) -> ModuleType:
        """One of its modules, such as "link.session". Trees do not share modules."""
        if self.is_stock:
            return import_module(f"{PACKAGE}.{name}")
        package = f"{PACKAGE}_{digest(self.sources)}"
        if package not in sys.modules:
            sys.meta_path.insert(0, _Importer(package, self))
        try:
            return import_module(f"{package}.{name}")
        except (Exception, SystemExit) as error:
            raise InputError(f"cannot load the firmware's {name}: {describe(error)}") from error


class _Importer:
    """Imports from the text that was read, so that what runs is what was hashed."""

    def __init__(self, package: str, tree: Tree) -> None:
        self._package, self._tree = package, tree

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        top, *parts = name.split(".")
        if top != self._package:
            return None
        for file in ("/".join([*parts, "__init__.py"]), "/".join(parts) + ".py"):
            if file in self._tree.sources:
                is_package = file.endswith("__init__.py")
                return ModuleSpec(name, self, loader_state=file, is_package=is_package)  # type: ignore[arg-type]
        return None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        file = module.__spec__.loader_state  # type: ignore[union-attr]
        text, name = self._tree.sources[file], f"{self._package}/{file}"
        # For tracebacks, and for the compiler, which asks for a function's source.
        linecache.cache[name] = len(text), None, text.splitlines(keepends=True), name
        module.__file__ = name
        exec(compile(text, name, "exec"), vars(module))


def _read_source(path: Path) -> str:
    try:
        return decode_source(read_bytes(path, MAX_FILE_BYTES))
    except (SyntaxError, UnicodeError) as error:
        raise InputError(f"{path.name} is not UTF-8 text, as Python source must be") from error


def digest(texts: Mapping[str, str]) -> str:
    """Eight hexadecimal digits, which fit one word of a hello."""
    return hashlib.sha256(ascii(sorted(texts.items())).encode()).hexdigest()[:8]


def _package_in(folder: Path) -> Path:
    for package in (folder / "firmware" / PACKAGE, folder / PACKAGE, folder):
        if (package / "controller.py").is_file() and (package / "messages.py").is_file():
            return package.resolve()
    raise InputError(f"{folder} is not a copy of the firmware: it holds no {PACKAGE} package")


def _check(name: str, text: str) -> None:
    try:
        compile(text, name, "exec")
    except SyntaxError as error:
        raise InputError(f"SyntaxError: {error.msg} ({name}, line {error.lineno})") from None
    if _ABSOLUTE_IMPORT.search(text):
        raise InputError(f"{name} imports {PACKAGE} by name; the firmware's imports are relative")
