"""Reading a TOML file, within limits that keep its parsing and our messages quick."""

import re
import tomllib
from pathlib import Path
from typing import Any

from harness.errors import BadInput

MAX_FILE_BYTES = 5_000_000
MAX_DEPTH = 32
# tomllib's time and memory grow with the square of a dotted key's length.
_ENDLESS_KEY = re.compile(r"""(?:\.[ \t]*+[\w"'-]++[ \t]*+){100}""")
_TOO_DEEP = f"lists or sections are nested more than {MAX_DEPTH} deep"


def _read_text(path: Path) -> str:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise BadInput(f"{path} is not UTF-8 text, which TOML requires. Save it as UTF-8") from None
    if len(text) > MAX_FILE_BYTES:
        raise BadInput(f"{path} is over the limit of {MAX_FILE_BYTES // 10**6} MB. Is it the right file?")
    return text


def _check_limits(value: object, path: Path, keys: tuple[str, ...] = (), depth: int = 0) -> None:
    """Refuse values that are valid TOML but would break later code. `keys` lead to the value."""
    fault = None
    if depth > MAX_DEPTH:
        fault = _TOO_DEEP
    elif isinstance(value, dict):
        for key, item in value.items():
            _check_limits(item, path, (*keys, key), depth + 1)
    elif isinstance(value, list):
        for item in value:
            _check_limits(item, path, keys, depth + 1)
    elif isinstance(value, int) and value.bit_length() > 1000:
        fault = "the number is too large"
    elif isinstance(value, str) and "\0" in value:
        fault = "the text has a NUL character"
    if fault:
        raise BadInput(f"{path}, {'.'.join(keys[:5]):.200}: {fault}")


def read_toml(path: Path) -> tuple[str, dict[str, Any]]:
    """The text of a TOML file, and its parsed contents. Any fault in the file is a `BadInput`."""
    text = _read_text(path)
    if _ENDLESS_KEY.search(text):
        raise BadInput(f"{path}: {_TOO_DEEP}")
    try:
        data = tomllib.loads(text)
    except RecursionError:
        raise BadInput(f"{path}: {_TOO_DEEP}") from None
    except ValueError as error:
        # Escaped, because the culprit may be a character that looks like a space or a quotation mark.
        number = re.search(r"at line (\d+)", str(error))
        line = "\n  " + ascii(text.split("\n")[int(number[1]) - 1][:200])[1:-1] if number else ""
        raise BadInput(f"{path} is not valid TOML: {str(error).partition('; use sys.')[0]}{line}") from None
    _check_limits(data, path)
    return text, data
