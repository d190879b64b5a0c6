"""Programs, pickles and saved tokenizers of version 0.1.0 work unchanged. released.py made the records."""

import json
import pickle
from pathlib import Path
from pkgutil import resolve_name

import pytest

import tokmill
from released import behaviour, flags, parameters

SAVED = Path(__file__).with_name("saved-0.1.0")
FILES, PICKLES, NAMES, COMMANDS = (
    json.loads((SAVED / f"{part}.record.json").read_bytes()) for part in ("files", "pickles", "names", "commands")
)


@pytest.mark.parametrize("name", FILES)
def test_a_saved_tokenizer_gives_the_same_ids(name):
    assert behaviour(tokmill.from_file(SAVED / name, **FILES[name]["options"])) == FILES[name]["behaviour"]


def test_pickled_encodings_give_the_same_ids_also_when_pickled_again():
    encodings = pickle.loads((SAVED / "encodings.pickle").read_bytes())
    for loaded in (encodings, pickle.loads(pickle.dumps(encodings))):
        assert {name: behaviour(enc) for name, enc in loaded.items()} == PICKLES


def test_pickled_results_and_functions_load():
    loaded = pickle.loads((SAVED / "others.pickle").read_bytes())
    chunks = [tokmill.Chunk("one two", 0, 7, 2), tokmill.Chunk("three", 8, 13, 1)]
    assert loaded["chunks"] == chunks
    assert loaded["packed"] == tokmill.Packed("one two", 2, chunks[:1], chunks[1:])
    assert loaded["count"] == tokmill.chat.Count(3, True, {"framing": 3})
    assert "ID 734" in loaded["shown"]._repr_html_()
    assert all(function is getattr(tokmill, function.__name__) for function in loaded["functions"])


def test_every_public_name_takes_the_calls_that_it_took():
    for name, released in NAMES.items():
        today = parameters(resolve_name(name))
        if released is None:
            continue
        # What was required may have become optional.
        required = {parameter.rpartition(" ")[0] for parameter in released if parameter.endswith(" required")}
        today = [f"{head} required" if (head := " ".join(now.split()[:2])) in required else now for now in today]
        assert set(released) <= set(today), name
        positional = [parameter for parameter in released if "POSITIONAL" in parameter]
        assert today[: len(positional)] == positional, name
        assert not [new for new in set(today) - set(released) if new.endswith(" required")], name


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_takes_the_flags_that_it_took(command):
    today = flags(command)
    for flag, released in COMMANDS[command].items():
        assert today[flag]["nargs"] == released["nargs"], flag
        if "choices" in today[flag]:
            assert set(released["choices"]) <= set(today[flag]["choices"]), flag
    required = {flag for flag, released in COMMANDS[command].items() if released["required"]}
    assert {flag for flag, now in today.items() if now["required"]} <= required
