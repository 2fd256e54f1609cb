"""Keeps the bytecode of dataclasses' methods, which Python would compile anew in every process.

That takes an eighth of a small fit. The file lies among the `.pyc` files, and is trusted as they are.
"""

from __future__ import annotations

import marshal
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.util import cache_from_source
from pathlib import Path
from types import CodeType

from specc.private import dataclasses_compiled_by

STORE = Path(cache_from_source(__file__)).with_suffix(".dataclasses")


@contextmanager
def kept_bytecode(store: Path = STORE) -> Iterator[None]:
    codes: dict[str, CodeType] = {}
    with suppress(OSError, EOFError, ValueError, TypeError):
        codes.update(marshal.loads(store.read_bytes()))
    known = len(codes)

    def compiled(source: str) -> CodeType:
        if source not in codes:
            codes[source] = compile(source, "<string>", "exec", dont_inherit=True)
        return codes[source]

    with dataclasses_compiled_by(compiled):
        yield
    if len(codes) > known:
        with suppress(OSError):
            draft = store.with_suffix(f".{os.getpid()}")
            draft.write_bytes(marshal.dumps(codes))
            draft.replace(store)
