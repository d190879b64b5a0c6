"""The rank files that we recognise. Such a file holds neither its pattern nor its special tokens."""

from _collections_abc import Iterable

from .. import _native
from . import openai


def _numbered(first_id: int, *groups: Iterable[str]) -> dict[str, int]:
    names = (name for group in groups for name in group)
    return {f"<|{name}|>": token_id for token_id, name in enumerate(names, first_id)}


def _reserved(kind: str, start: int, stop: int) -> list[str]:
    return [f"{kind}reserved_special_token_{number}" for number in range(start, stop)]


def _llama3() -> dict[str, int]:
    return _numbered(
        128_000,
        ["begin_of_text", "end_of_text", *_reserved("", 0, 2), "finetune_right_pad_id", "step_id"],
        ["start_header_id", "end_header_id", "eom_id", "eot_id", "python_tag", "image", *_reserved("", 2, 246)],
    )


def _llama4() -> dict[str, int]:
    return _numbered(
        200_000,
        ["begin_of_text", "end_of_text", "fim_prefix", "fim_middle", "fim_suffix"],
        ["header_start", "header_end", "eom", "eot", "step", *_reserved("text_post_train_", 0, 6)],
        ["python_start", "python_end", "finetune_right_pad", *_reserved("text_post_train_", 8, 69)],
        ["image_start", "image_end", *_reserved("vision_", 0, 2), "tile_x_separator", "tile_y_separator"],
        [*_reserved("vision_", 2, 6), "image", *_reserved("vision_", 6, 7), "patch", *_reserved("vision_", 7, 1048)],
        [*_reserved("reasoning_", 0, 8), "reasoning_thinking_start", "reasoning_thinking_end"],
        _reserved("", 0, 904),
    )


def _qwen() -> dict[str, int]:
    return _numbered(151_643, ["endoftext", "im_start", "im_end"], (f"extra_{number}" for number in range(205)))


_OTHERS = {
    "82e9d31979e92ab929cd544440f129d9ecd797b69e327f80f17e1c50d5551b55": (_native.LLAMA3_PATTERN, _llama3),
    "d0bdbaf59b0762c8c807617e2d8ea51420eb1b1de266df2495be755c8e0ed6ed": (_native.O200K_PATTERN, _llama4),
    "b2b1b8dfb5cc5f024bafc373121c6aba3f66f9a5a0269e243470a1de16a33186": (_native.QWEN_PATTERN, _qwen),
}


def recognise(sha256: str) -> tuple[str, dict[str, int]] | None:
    """The pattern and special tokens of the clean rank file with this hash."""
    for name, known in openai.SHA256.items():
        if sha256 == known:
            return openai.BUILT_IN[name].pattern, openai.BUILT_IN[name].special_tokens()
    if sha256 in _OTHERS:
        pattern, special_tokens = _OTHERS[sha256]
        return pattern, special_tokens()
    return None
