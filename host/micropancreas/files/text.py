"""Reading a file that a user names. Every reader starts here, so that none reads for ever."""

from pathlib import Path

from charset_normalizer import from_bytes

from ..errors import InputError

# What Excel and Notepad save in. Of all code pages, a short file fits many.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]


def read_bytes(path: Path, most_bytes: int) -> bytes:
    """The whole of a file or a pipe, unless it is longer than `most_bytes`."""
    try:
        if path.is_char_device() or path.is_block_device():
            raise InputError(f"{path} is a device, not a file")
        if path.stat().st_size <= most_bytes:
            with path.open("rb") as file:
                if len(data := file.read(most_bytes + 1)) <= most_bytes:
                    return data
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    raise InputError(f"{path} is over the limit of {round(most_bytes / 1e6, 2):,g} MB")


def read_text(path: Path, most_bytes: int) -> str:
    return decode(path, read_bytes(path, most_bytes))


def decode(path: Path, data: bytes) -> str:
    """The text that `path` held, with no byte-order mark and with \\n ending each line."""
    # No chunk is judged by its looks: a table of numbers and signs looks like noise.
    text = from_bytes(data, steps=1, chunk_size=0, cp_isolation=_ENCODINGS).best()
    if text is None:
        raise InputError(f"{path} is not text; save it as UTF-8")
    return str(text).replace("\r\n", "\n").replace("\r", "\n")
