"""The files that transformers saves beside a tokenizer, read in its order of precedence."""

from __future__ import annotations

import os

from .folder import Folder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .classes import TokenizerClass

CONFIG_FILE = "tokenizer_config.json"
MODEL_CONFIG_FILE = "config.json"
SPECIAL_TOKENS_FILE = "special_tokens_map.json"
ADDED_TOKENS_FILE = "added_tokens.json"
TEMPLATE_FILE = "chat_template.jinja"
PROCESSOR_TEMPLATE_FILE = "chat_template.json"
TEMPLATES_FOLDER = "additional_chat_templates"
# The key of an encoding's config that says why its chat counts are not exact.
DOUBT = "tokmill_doubt"


def spelling(token: Any) -> Any:
    """A config gives a token as a str, or as an object with that as its content."""
    return token.get("content") if isinstance(token, dict) else token


class Config:
    """`settings` has the chat template too. `by_id` has the added tokens, of which there may be thousands."""

    def __init__(self, folder: Folder) -> None:
        self.settings = folder.read_object(CONFIG_FILE)
        decoder = self.settings.pop("added_tokens_decoder", None)
        if decoder is None:
            self._overrule(folder.read_object(SPECIAL_TOKENS_FILE))
            listed = [(id, token) for token, id in folder.read_object(ADDED_TOKENS_FILE).items()]
            self.by_id = _by_id(listed, folder.find(ADDED_TOKENS_FILE))
        elif isinstance(decoder, dict) and all(isinstance(token, dict) for token in decoder.values()):
            self.by_id = _by_id(list(decoder.items()), folder.find(CONFIG_FILE))
        else:
            raise ValueError(f"{folder.find(CONFIG_FILE)}: added_tokens_decoder must give an object for each ID")
        if template := _template_files(folder) or self.settings.get("chat_template") or _processor_template(folder):
            self.settings["chat_template"] = template

    def _overrule(self, special_tokens: dict[str, Any]) -> None:
        for key, tokens in special_tokens.items():
            own = self.settings.get(key)
            if key == "extra_special_tokens" and isinstance(own, list) and isinstance(tokens, list):
                self.settings[key] = own + tokens
            elif not (key == "additional_special_tokens" and own):
                self.settings[key] = tokens


def _by_id(listed: list[tuple[Any, Any]], path: str | None) -> dict[int, Any]:
    by_id = {}
    for id, token in listed:
        if not (str(id).isdecimal() and len(str(id)) <= 10 and int(id) < 1 << 32):
            raise ValueError(f"{path}: the ID of {spelling(token)!r} is {id!r}, and not a number under 2^32")
        by_id[int(id)] = token
    return by_id


def _template_files(folder: Folder) -> str | dict[str, str]:
    templates = {}
    if path := folder.find(TEMPLATE_FILE):
        templates["default"] = folder.read_text(path)
    others = os.path.join(folder.path, TEMPLATES_FOLDER)
    for file in sorted(os.listdir(others)) if os.path.isdir(others) else []:
        name, ending = os.path.splitext(file)
        # macOS leaves "._name" beside each file on some disks.
        if ending.lower() == ".jinja" and not name.startswith("."):
            templates[name] = folder.read_text(os.path.join(others, file))
    return templates["default"] if list(templates) == ["default"] else templates


def _processor_template(folder: Folder) -> Any:
    return folder.read_object(PROCESSOR_TEMPLATE_FILE).get("chat_template")


def class_of(settings: dict[str, Any], model: dict[str, Any]) -> tuple[str, TokenizerClass | None]:
    """What the configs call the class, or else "", and the class if we know it. `model` is `config.json`."""
    from .classes import OVERRULING_TYPES, class_named, class_of_model

    name = settings.get("tokenizer_class") or model.get("tokenizer_class")
    model_type = model.get("model_type")
    if model_type and (not name or (model_type in OVERRULING_TYPES and "auto_map" not in settings)):
        return f"the tokenizer of the model type {model_type!r}", class_of_model(str(model_type))
    if name:
        return f"the tokenizer class {name!r}", class_named(str(name))
    return "", None
