import os
import sys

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


def pytest_runtest_setup(item):
    for marker in item.iter_markers("posix"):
        if os.name != "posix" or (marker.args and sys.platform not in marker.args):
            pytest.skip(f"needs {' or '.join(marker.args) or 'POSIX'}")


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
