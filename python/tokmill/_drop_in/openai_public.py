"""`tiktoken_ext.openai_public`, where tiktoken is not installed."""

from .._native import R50K_PATTERN
from .._vocabularies.openai import BUILT_IN

ENDOFTEXT = "<|endoftext|>"
FIM_PREFIX = "<|fim_prefix|>"
FIM_MIDDLE = "<|fim_middle|>"
FIM_SUFFIX = "<|fim_suffix|>"
ENDOFPROMPT = "<|endofprompt|>"
r50k_pat_str = R50K_PATTERN

ENCODING_CONSTRUCTORS = dict(BUILT_IN)
# Each is also a function that has its encoding's name.
globals().update(ENCODING_CONSTRUCTORS)
