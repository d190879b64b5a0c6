"""A model's folder: which file holds its tokenizer, and what its class and its config add."""

from __future__ import annotations

import os

from .._native import Format, Spec
from .amendments import amendments
from .classes import TokenizerClass, class_named
from .config import CONFIG_FILE, DOUBT, MODEL_CONFIG_FILE, Config, class_of
from .folder import SELF_CONTAINED_FILES, Folder

# The frame that called `from_file`, counted from the one that warns.
_CALLER = 4


class Model:
    def __init__(self, folder: Folder) -> None:
        self.folder = folder
        self.config = Config(folder)
        self._class_name = ""
        self._class: TokenizerClass | None = None
        self._is_self_contained = folder.find(*SELF_CONTAINED_FILES) is not None
        if not self._is_self_contained:
            self._class_name, self._class = class_of(self.config.settings, folder.read_object(MODEL_CONFIG_FILE))
        self.path = (self._class and folder.find(self._class.file)) or folder.tokenizer_file()
        # Each class that saves a file of this name renumbers its pieces, so its own IDs are not the model's.
        if not self._class_name and self.config.settings and os.path.basename(self.path) == "sentencepiece.bpe.model":
            self._class_name = "the tokenizer's class, which no config names"

    def amendments(self, format: Format, lowercase: bool | None) -> str | None:
        """For the core's reader. This also fills in the settings that the class has defaults for."""
        settings = self.config.settings
        kind = self._class if self._class and Format.for_name(self._class.file) == format else None
        if kind:
            for key, token in kind.tokens.items():
                settings.setdefault(key, token)
            if "do_lower_case" in kind.settings and lowercase is None:
                settings.setdefault("do_lower_case", kind.settings["do_lower_case"])
        # A rank table is not what any class of the table reads, and comes with a pattern of its own.
        elif self._class_name and not (self._class and format == Format.for_name(".tiktoken")):
            self._doubt()
        try:
            return amendments(settings, self.config.by_id, kind, has_json=self._is_self_contained)
        except ValueError as error:
            raise ValueError(f"{self.folder.find(CONFIG_FILE) or self.folder.path}: {error}") from error

    def _doubt(self) -> None:
        import warnings

        file = os.path.basename(self.path)
        doubt = f"we do not know {self._class_name}" + (f" with a {file}" if self._class else "")
        self.config.settings[DOUBT] = doubt
        message = f"{self.folder.path}: {doubt}, so we read {file} as its own library does, which may give other IDs"
        warnings.warn(message, stacklevel=_CALLER)

    def name_usual_tokens(self, spec: Spec) -> None:
        """Beside a `tokenizer.json`, the class only gives roles to special tokens that the file has."""
        settings = self.config.settings
        kind = class_named(str(settings.get("tokenizer_class"))) if self._is_self_contained else None
        for key, token in kind.tokens.items() if kind else ():
            if key not in settings and spec.is_special(token):
                settings[key] = token
