"""One file of a JSON header and named arrays. docs/saving.md specifies it.

    | preamble | CRC | header | pad | array | pad | array | ... | CRC |
    0          24    28                                        size - 4

The preamble has a checksum of its own, so that its version and sizes can be believed before the
rest is read. That tells a newer or truncated file from a damaged one.
"""

import json
import math
import os
import re
import secrets
import shutil
import struct
import zlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from gputree.export.faults import UnreadableError, is_within, newer, require

VERSION = 1
MAGIC = b"\x89GPUTREE"
PREAMBLE = struct.Struct("<8sIIQ")  # magic, version, bytes of the header, bytes of the file
CHECKSUM = struct.Struct("<I")
HEADER_START = PREAMBLE.size + CHECKSUM.size
ALIGNMENT = 64
MAX_HEADER_BYTES = 1 << 28
CHUNK_BYTES = 1 << 20
"""Read at a time, and summed while it is in the cache."""
SMALL_PIECE_BYTES = 1 << 14
"""Such pieces cost less to join than to write one by one."""
DTYPES = re.compile(r"\|[biu]1|<[iuf][248]|(<U|\|S)[1-9]\d{0,7}|<[Mm]8\[\d{0,4}[a-zA-Z]{1,2}\]")
"""Those that hold no pointers, and mean the same on every machine."""

Pieces = Sequence[np.ndarray]
"""Arrays of one dtype, which are stored as their concatenation."""


def stored_dtype(dtype: np.dtype) -> str | None:
    """How a file names `dtype`, if it can hold it."""
    name = dtype.newbyteorder("<").str if dtype.kind != "T" else ""
    return name if DTYPES.fullmatch(name) else None


def check_version(version: int) -> None:
    if version > VERSION:
        raise newer(f"its format is version {version}, and this release reads up to {VERSION}")
    require(version >= 1, "it has no format version")


def write(path: Path, header: Mapping[str, Any], arrays: Mapping[str, Pieces]) -> None:
    """Whatever happens, `path` holds its old content or the whole of the new."""
    path = path.resolve()  # through a symbolic link, not over it
    if path.exists() and not path.is_file():
        raise ValueError(f"{str(path)!r} is not a regular file. Give the name of a file to write.")
    draft = path.with_name(f".gputree-{secrets.token_hex(8)}.tmp")
    try:
        with open(draft, "xb") as file:
            if path.exists():
                shutil.copymode(path, draft)
            checksum = 0
            for block in _blocks(header, arrays):
                file.write(block)
                checksum = zlib.crc32(block, checksum)
            file.write(CHECKSUM.pack(checksum))
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None  # not the draft's name
    finally:
        draft.unlink(missing_ok=True)


def _blocks(header: Mapping[str, Any], arrays: Mapping[str, Pieces]) -> Iterator[Any]:
    """The bytes of a file, up to its last checksum."""
    table: dict[str, dict[str, Any]] = {}
    end = 0
    for name, pieces in arrays.items():
        first, offset = pieces[0], _aligned(end)
        shape = [sum(map(len, pieces)), *first.shape[1:]] if first.ndim else []
        table[name] = {"dtype": stored_dtype(first.dtype), "shape": shape, "offset": offset}
        end = offset + first.itemsize * math.prod(shape)
    text = json.dumps({**header, "arrays": table}, allow_nan=False).encode()
    if len(text) > MAX_HEADER_BYTES:
        raise ValueError(
            f"The model's names and levels take {len(text):,} bytes; a file holds up to "
            f"{MAX_HEADER_BYTES:,}. Fit on fewer or shorter levels."
        )
    size = _aligned(HEADER_START + len(text)) + end + CHECKSUM.size
    preamble = PREAMBLE.pack(MAGIC, VERSION, len(text), size)
    yield preamble + CHECKSUM.pack(zlib.crc32(preamble)) + text
    yield bytes(-(HEADER_START + len(text)) % ALIGNMENT)
    written = 0
    for name, pieces in arrays.items():
        yield bytes(-written % ALIGNMENT)
        written = _aligned(written)
        is_small = len(pieces) > 1 and pieces[0].nbytes < SMALL_PIECE_BYTES
        for piece in [np.concatenate(pieces)] if is_small else pieces:
            yield np.ascontiguousarray(piece, table[name]["dtype"]).reshape(-1).view(np.uint8)
            written += piece.nbytes


def read(path: Path) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """The header and the arrays, which together take no more memory than the file's size."""
    with open(path, "rb") as file:
        n_header, size = _read_preamble(file)
        content = _read_content(file, size)
    try:
        header = json.loads(content[HEADER_START : HEADER_START + n_header].tobytes())
    except (ValueError, RecursionError):
        header = None
    require(type(header) is dict and type(header.get("arrays")) is dict, "its header is unreadable")
    data, arrays, end = content[_aligned(HEADER_START + n_header) :], {}, 0
    for name, entry in header.pop("arrays").items():
        arrays[name] = _view(data, _aligned(end), name, entry)
        end = _aligned(end) + arrays[name].nbytes
    require(end == len(data), "it holds data that its header does not list")
    return header, arrays


def _read_preamble(file: BinaryIO) -> tuple[int, int]:
    start, found = file.read(HEADER_START), os.fstat(file.fileno()).st_size
    if not MAGIC.startswith(start[: len(MAGIC)]):
        raise UnreadableError(
            "not a gputree model, or its first bytes are damaged. gputree.load opens what "
            "model.save wrote; open a pickle with the library that made it."
        )
    if len(start) < HEADER_START:
        raise UnreadableError(f"truncated: it has only {found} bytes. Copy or save it again.")
    (checksum,) = CHECKSUM.unpack_from(start, PREAMBLE.size)
    require(zlib.crc32(start[: PREAMBLE.size]) == checksum, "its first checksum is wrong")
    _, version, n_header, size = PREAMBLE.unpack_from(start)
    check_version(version)
    if found != size:
        fault = "truncated" if found < size else "oversized"
        raise UnreadableError(
            f"{fault}: it has {found:,} bytes, but was saved with {size:,}. Copy or save it again."
        )
    if n_header > min(MAX_HEADER_BYTES, size - HEADER_START - CHECKSUM.size):
        raise _oversized(f"its header claims {n_header:,} bytes")
    return n_header, size


def _read_content(file: BinaryIO, size: int) -> np.ndarray:
    """All but the last checksum, as uint8."""
    try:
        content = np.empty(size - CHECKSUM.size, np.uint8)
    except MemoryError:
        raise UnreadableError(f"oversized: its {size:,} bytes do not fit in memory.") from None
    file.seek(0)
    checksum = 0
    for first in range(0, len(content), CHUNK_BYTES):
        chunk = content[first : first + CHUNK_BYTES].data
        file.readinto(chunk)  # type: ignore[attr-defined]
        checksum = zlib.crc32(chunk, checksum)
    require(file.read() == CHECKSUM.pack(checksum), "its content does not match its checksum")
    return content


def _view(data: np.ndarray, offset: int, name: str, entry: Any) -> np.ndarray:
    """The array that `entry` describes. Each must follow the last, so that none overlap."""
    what = f"the array {name!r:.80}"
    require(type(entry) is dict and entry.get("offset") == offset, f"{what} is out of place")
    kind, shape = entry.get("dtype"), entry.get("shape")
    require(type(kind) is str and DTYPES.fullmatch(kind), f"{what} has a forbidden dtype")
    require(
        type(shape) is list and len(shape) <= 8 and all(is_within(n, 0, math.inf) for n in shape),
        f"{what} has no valid shape",
    )
    dtype = np.dtype(kind)
    n_bytes = dtype.itemsize * math.prod(shape)
    if offset + n_bytes > len(data) or max(shape, default=0) >> 40:
        raise _oversized(f"{what} claims the shape {shape!r:.80}")
    raw = data[offset : offset + n_bytes]
    if dtype.kind in "bU":  # the two kinds of which not every bit pattern is a value
        units, most = (raw, 1) if dtype.kind == "b" else (raw.view("<u4"), 0x10FFFF)
        require(units.max(initial=0) <= most, f"{what} holds invalid values")
    return raw.view(dtype).reshape(shape).astype(dtype.newbyteorder("="), copy=False)


def _oversized(claim: str) -> UnreadableError:
    return UnreadableError(f"oversized: {claim}, which is more than it can hold. Save it again.")


def _aligned(offset: int) -> int:
    return offset + -offset % ALIGNMENT
