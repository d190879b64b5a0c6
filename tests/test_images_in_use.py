"""Whatever is done to an image's file while processes use it, they give the same IDs."""

import subprocess
import sys

import pytest

pytestmark = pytest.mark.posix

# Each case has a process of its own, because a failure is a crash.
PRELUDE = """
import glob, os, signal, subprocess, sys, threading
import tokmill

source, cache = sys.argv[1:]
os.environ["TOKMILL_CACHE_DIR"] = cache
words = [f"filler{number}" for number in range(9000)]
with open(source, "w") as file:
    print("[UNK]", "[CLS]", "[SEP]", *words, sep="\\n", file=file)

def load():
    return tokmill.from_file(source, lowercase=True)

def check(enc):
    assert enc.encode(" ".join(words)) == list(range(3, 9003))
    assert enc.decode(range(3, 9003)) == " ".join(words)

def is_mapped():
    with open("/proc/self/maps") as maps:
        return image in maps.read()

def in_child(work):
    if not (child := os.fork()):
        work()
        os._exit(0)
    return child

def succeeds(child):
    return os.waitpid(child, 0)[1] == 0

load()
[image] = glob.glob(cache + "/*")
os.chmod(image, 0o600)
"""
DAMAGE = {
    "truncated": "os.truncate(image, 0)",
    "overwritten": "with open(image, 'r+b') as file: file.write(bytes(os.path.getsize(image)))",
    "copied-over": "subprocess.run(['cp', source, image], check=True)",
}


@pytest.fixture
def run(tmp_path):
    def run(program):
        # A writer that nobody lets in goes on after 45 s.
        command = [sys.executable, "-c", PRELUDE + program, tmp_path / "vocab.txt", tmp_path / "cache"]
        subprocess.run(command, check=True, timeout=40)

    return run


@pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)
def test_a_file_that_is_written_in_place_changes_nothing(run, damage):
    run(f"""
first, second = load(), load()
{damage}
check(first)
check(second)
check(load())
""")


def test_threads_that_are_reading_notice_nothing_and_the_one_that_loaded_may_be_gone(run):
    run("""
from concurrent.futures import ThreadPoolExecutor

for _ in range(5):
    with ThreadPoolExecutor(1) as pool:
        enc = pool.submit(load).result()
    with ThreadPoolExecutor(2) as pool:
        checks = [pool.submit(check, enc) for _ in range(6)]
        os.truncate(image, 100)
    for each in checks:
        each.result()
    load()
    os.chmod(image, 0o600)
""")


def test_children_keep_their_tables_with_their_parent_or_without(run):
    run("""
enc = load()
wait, tell = os.pipe()

def check_when_told():
    os.closerange(max(wait, tell) + 1, 1000)
    os.read(wait, 1)
    check(enc)

children = [in_child(check_when_told)]
os.rename(image, image + ".moved")
children.append(in_child(check_when_told))
os.rename(image + ".moved", image)
children.append(in_child(lambda: sys.exit(1) if not succeeds(in_child(check_when_told)) else None))
del enc
os.truncate(image, 0)
os.write(tell, bytes(len(children)))
assert all(map(succeeds, children))
""")


@pytest.mark.posix("linux")
def test_the_file_is_shared_until_it_is_written_and_holds_no_descriptor(run):
    run("""
descriptors = os.listdir("/proc/self/fd")
enc = load()
assert is_mapped() and os.listdir("/proc/self/fd") == descriptors
assert succeeds(in_child(lambda: os._exit(not is_mapped())))
with open(image, "rb") as file:
    file.read()
assert is_mapped()
open(image, "ab").close()
assert not is_mapped()
many = [load() for _ in range(300)]
assert is_mapped()
os.truncate(image, 0)
for enc in many[::23]:
    check(enc)
""")


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("writer = open(image, 'ab')", ""),
        ("signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGURG])", ""),
        (
            "calls = []; signal.signal(signal.SIGURG, lambda *_: calls.append(1))",
            "signal.raise_signal(signal.SIGURG); assert calls == [1]",
        ),
    ],
    ids=["open-for-writing", "signal-blocked", "signal-in-use"],
)
def test_a_file_that_cannot_be_watched_is_copied(run, before, after):
    run(f"""
{before}
inode = os.stat(image).st_ino
enc = load()
assert os.stat(image).st_ino == inode
os.truncate(image, 0)
check(enc)
{after}
""")
