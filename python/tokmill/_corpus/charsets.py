"""The meaning of a charset's name: that of browsers if they know the name, and otherwise Python's."""

import codecs

from .._native import standard_charset_name

# Python's codecs that the native reader has too, and runs faster.
_NATIVE = {
    "utf-8": "UTF-8",
    "utf-8-sig": "UTF-8",
    "utf-16": "UTF-16LE",
    "utf-16-le": "UTF-16LE",
    "utf-16-be": "UTF-16BE",
}


class PythonDecoder:
    """Decodes one file for the native reader."""

    def __init__(self, codec: str, file: str) -> None:
        self.is_utf32 = codec.startswith("utf-32")
        self._codec = codec
        self._file = file
        self._decoder = codecs.getincrementaldecoder(codec)()
        self._bytes_given = 0

    def decode(self, block: bytes, is_last: bool) -> str:
        self._bytes_given += len(block)
        try:
            return self._decoder.decode(block, is_last)
        except UnicodeDecodeError as error:
            # The error's bytes end with this block, and may begin with some that were left from the one before.
            offset = self._bytes_given - len(error.object) + error.start
            raise UnicodeError(f"{self._file}: the bytes at offset {offset} are not {self._codec}") from None
        except UnicodeError as error:
            raise UnicodeError(f"{self._file}: {error}") from None


class Charset:
    """Of text that has no byte-order mark."""

    def __init__(self, label: str | None = None) -> None:
        standard = "UTF-8" if label is None else standard_charset_name(label)
        if standard is None:
            codec = _python_codec(label or "")
            self._is_native = codec in _NATIVE
            self._name = _NATIVE.get(codec, codec)
        else:
            self._is_native = True
            self._name = standard

    @property
    def has_nuls(self) -> bool:
        """Whether ordinary text has NUL bytes."""
        return self._name.lower().startswith(("utf-16", "utf-32"))

    def decoder(self, file: str) -> str | PythonDecoder:
        return self._name if self._is_native else PythonDecoder(self._name, file)


def _python_codec(label: str) -> str:
    try:
        # Unlike `lookup`, this refuses the codecs that are not for text, such as base64.
        "".encode(label)
        return codecs.lookup(label).name
    except (LookupError, ValueError):
        raise ValueError(f"{label!r} is not a charset, such as latin-1, utf-16-le, gbk or cp932") from None
