import os

import pytest
import tiktoken

import families
import fixtures
import tokmill

# In the environment, so that subprocesses run offline too, and leave the user's own cache alone.
os.environ["TIKTOKEN_CACHE_DIR"] = str(fixtures.TIKTOKEN_CACHE)
os.environ["TOKMILL_CACHE_DIR"] = str(fixtures.DATA / "tokmill-cache")
os.environ["TOKENIZERS_PARALLELISM"] = "false"


def pytest_sessionstart():
    fixtures.fetch()


@pytest.fixture(params=families.FILES)
def enc(request):
    """A real tokenizer of each family in turn."""
    return families.load(request.param)


@pytest.fixture
def ours():
    return tokmill.get_encoding("cl100k_base")


@pytest.fixture
def theirs():
    return tiktoken.get_encoding("cl100k_base")
