"""llama.cpp's tokenizer, called through its shared library. The parameters are laid out as in build 9222."""

import ctypes
from ctypes import POINTER, c_bool, c_char_p, c_int32, c_void_p
from functools import cache
from pathlib import Path


class _ModelParameters(ctypes.Structure):
    _fields_ = (
        ("devices", c_void_p * 2),
        ("gpus", c_int32 * 3),
        ("callbacks", c_void_p * 4),
        ("vocab_only", c_bool),
        ("other_flags", c_bool * 7),
    )


_SILENCE = ctypes.CFUNCTYPE(None, c_int32, c_char_p, c_void_p)(lambda *_: None)


@cache
def _library(path: Path) -> ctypes.CDLL:
    library = ctypes.CDLL(str(path))
    library.llama_log_set(_SILENCE, None)
    library.llama_model_default_params.restype = _ModelParameters
    library.llama_model_load_from_file.argtypes = [c_char_p, _ModelParameters]
    library.llama_model_load_from_file.restype = c_void_p
    library.llama_model_get_vocab.argtypes = [c_void_p]
    library.llama_model_get_vocab.restype = c_void_p
    library.llama_model_free.argtypes = [c_void_p]
    library.llama_tokenize.argtypes = [c_void_p, c_char_p, c_int32, POINTER(c_int32), c_int32, c_bool, c_bool]
    return library


class Llama:
    def __init__(self, library: Path, model: Path) -> None:
        self._library = _library(library)
        parameters = self._library.llama_model_default_params()
        parameters.vocab_only = True
        self._model = self._library.llama_model_load_from_file(bytes(model), parameters)
        if not self._model:
            raise ValueError(f"llama.cpp cannot load {model}")
        self._vocab = c_void_p(self._library.llama_model_get_vocab(self._model))

    def close(self) -> None:
        self._library.llama_model_free(self._model)

    def encode(self, text: str, *, add_special: bool = False, parse_special: bool = False) -> list[int]:
        data = text.encode()
        room = 3 * len(data) + 16
        ids = (c_int32 * room)()
        count = self._library.llama_tokenize(self._vocab, data, len(data), ids, room, add_special, parse_special)
        if count < 0:
            raise ValueError(f"llama.cpp makes more than {room} tokens of {text!r:.60}")
        return ids[:count]

    def roles(self) -> list[int | None]:
        """The IDs that begin, end and pad a text."""
        ids = [getattr(self._library, f"llama_vocab_{role}")(self._vocab) for role in ("bos", "eos", "pad")]
        return [None if id < 0 else id for id in ids]
