"""From a file's bytes to text."""

import codecs
import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from dbmine.engines.readers.request import setting
from dbmine.errors import Error

_BLOCK = 2**16
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
"""Only one of the old code pages, since a few accents or a € do not tell them apart."""


def encoding_of(path: Path, given: str | None) -> str:
    """Python's name for the encoding. chardet is shown the first block that is more than ASCII."""
    import chardet

    if given is None:
        with _binary(path) as file:
            blocks = iter(lambda: file.read(_BLOCK), b"")
            telling = next((b + file.read(_BLOCK) for b in blocks if not b.isascii() or b"\0" in b[:64]), b"")
        found = chardet.detect(
            telling, max_bytes=2 * _BLOCK, include_encodings=_ENCODINGS, compat_names=False
        )
        if (given := found["encoding"]) is None:
            raise Error(f"{path.name} is not text, nor a format that dbmine knows by its ending.")
    try:
        "".encode(given)
    except LookupError:
        raise Error(f'there is no encoding "{given}". Give one such as utf-8, utf-16 or cp1250.') from None
    return codecs.lookup(given).name


def is_utf8(encoding: str) -> bool:
    return encoding in ("utf-8", "utf-8-sig")


def encoding_notes(label: str, encoding: str, given: str | None) -> tuple[str, ...]:
    if given or encoding.startswith("utf"):
        return ()
    return (
        f"{label} is read as {encoding}. For another encoding, name it: {setting('encoding', 'cp1250')}.",
    )


@contextmanager
def text_of(path: Path, encoding: str, label: str) -> Iterator[IO[str]]:
    """The file's lines, with their own ends."""
    try:
        with _binary(path) as file:
            yield io.TextIOWrapper(file, "utf-8-sig" if is_utf8(encoding) else encoding, newline="")
    except UnicodeError as fault:
        with _binary(path) as file:
            lines = enumerate(io.TextIOWrapper(file, encoding, errors="replace"), 1)
            line = next((number for number, text in lines if "\ufffd" in text), 1)
        other = "cp932" if encoding == "cp1252" else "cp1252"
        raise Error(
            f"line {line:,} of {label} is not {encoding}. Save the whole file in one encoding, "
            f"or name its encoding, as in {setting('encoding', other)}."
        ) from fault


@contextmanager
def _binary(path: Path) -> Iterator[Any]:
    try:
        if path.suffix.lower() == ".zst":
            import pyarrow as pa

            with pa.input_stream(str(path), compression="zstd") as stream:
                yield io.BufferedReader(stream)
        else:
            with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
                yield file
    except (OSError, EOFError, zlib.error) as fault:
        raise Error(f"cannot read {path}: {getattr(fault, 'strerror', None) or fault}.") from fault
