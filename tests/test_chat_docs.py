"""Each recipe of docs/chat.md stands alone."""

import pytest

import manual

RECIPES = {example.section: example for example in manual.examples("docs/chat.md", *manual.PYTHON)}


def run_recipe(section):
    manual.run_python([RECIPES[section]])


@pytest.mark.parametrize("section", [name for name in RECIPES if ("docs/chat.md", name) not in manual.NEED_A_SERVER])
def test_the_recipe_needs_none_before_it(section):
    run_recipe(section)
