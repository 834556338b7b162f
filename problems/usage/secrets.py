"""The values of `model.environment`, which may be secret and so are stored nowhere."""

import hashlib
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from stat import S_ISREG

HIDDEN = "<hidden>"
_CREDENTIAL_NAME = re.compile(
    r"LICEN[CS]|TOKEN|SECRET|PASSW|CREDENTIAL|^LM_|(^|_)(LIC|AUTH|(API|POD|ACCESS)?KEY$)", re.IGNORECASE
)
_CREDENTIAL_VALUE = re.compile(r"\d+@\S+|(?=.*\d.*\d)(?=.*[a-z].*\d.*[a-z])[\w+=-]{20,}", re.IGNORECASE)
_NUMBER = re.compile(r"[-+.\deE]+")
_LARGEST_LOG = 100_000_000


def is_credential(name: str, value: str) -> bool:
    """Whether a variable only grants access, as a licence token or server does, and changes no result."""
    return "{{" not in value and bool(_CREDENTIAL_NAME.search(name) or _CREDENTIAL_VALUE.fullmatch(value))


def environment_fingerprint(environment: Mapping[str, str]) -> dict[str, str]:
    """A digest of each variable that may change a result."""
    return {
        f"variable {name}": hashlib.sha256(os.fsencode(value)).hexdigest()
        for name, value in environment.items()
        if not is_credential(name, value)
    }


class Secrets:
    """Hides the values of variables in what a program prints.

    Numbers and short words such as "fast" stay, unless they are credentials: results are full of them.
    """

    def __init__(self, environment: Mapping[str, str]) -> None:
        values = [
            re.escape(os.fsencode(value))
            for name, value in sorted(environment.items(), key=lambda item: -len(item[1]))
            if len(value) >= (4 if is_credential(name, value) else 8)
            and (is_credential(name, value) or not _NUMBER.fullmatch(value))
        ]
        # A token of digits must not be found inside a longer number.
        self._pattern = (
            re.compile(rb"(?<!\d)(?<!\d\.)(?:%s)(?!\.?\d)" % b"|".join(values)) if values else None
        )

    def hidden(self, text: bytes) -> bytes:
        return self._pattern.sub(HIDDEN.encode(), text) if self._pattern else text

    def hidden_in_text(self, text: str) -> str:
        return os.fsdecode(self.hidden(os.fsencode(text)))

    def hide_in_file(self, path: Path) -> None:
        """Rewrite a text file that shows a value."""
        with suppress(OSError):
            if self._pattern and S_ISREG((stat := path.lstat()).st_mode) and stat.st_size <= _LARGEST_LOG:
                text = path.read_bytes()
                if b"\0" not in text[:8192] and (clean := self.hidden(text)) != text:
                    # A new file, since the old one may be a hard link to one of the user's.
                    path.unlink()
                    path.write_bytes(clean)
                    os.utime(path, ns=(stat.st_atime_ns, stat.st_mtime_ns))

    def hide_in_folder(self, folder: Path) -> None:
        for path in folder.rglob("*") if self._pattern else ():
            self.hide_in_file(path)
