import random

import pytest

from memory_pipeline.mining.classifier.clarity import clarity
from memory_pipeline.mining.classifier.tidying import tidy


@pytest.mark.parametrize(
    ("quote", "line"),
    [
        ("no, ok so please never push to main", "Never push to main."),
        ("can we use the shared logger?", "Use the shared logger."),
        ("could you not add comments please 🙏", "Do not add comments."),
        ("can we use tabs or spaces?", "Can we use tabs or spaces?"),
        ("**Always** run `make **all**` _first_", "Always run `make **all**` first."),
        ("(we vendor our dependencies)", "We vendor our dependencies."),
        ("Before a release:\n- run lint\n- tag it", "Before a release: run lint; tag it."),
        ("The root cause is that `load()` ignores __init__.py", "`load()` ignores __init__.py."),
        ("no fallbacks in src/*.py", "No fallbacks in src/*.py."),
        ("well-known paths go in one module", "well-known paths go in one module."),
        ("setup.py is generated", "setup.py is generated."),
        ("不對，以後一律用 pnpm 安裝", "以後一律用 pnpm 安裝"),
    ],
)
def test_tidy(quote, line):
    assert tidy(quote) == line


def test_tidying_keeps_a_prohibition():
    chance = random.Random(1)
    openings = ["no,", "ok", "so", "hmm...", "please", "I think", "also", "yes!", "😅", "wait -"]
    for _ in range(200):
        opening = " ".join(chance.choices(openings, k=chance.randrange(4)))
        prohibition = chance.choice(["never", "don't", "do not", "no more"])
        assert tidy(f"{opening} {prohibition} force pushes").lower() == f"{prohibition} force pushes."


@pytest.mark.parametrize(
    "flawed",
    [
        "Should we keep migrations in the schema folder?",
        "This belongs in the schema folder.",
        "Keep it in the schema folder.",
        "Keep migrations in the schema folder for now.",
        "Keep migrations in the schema folder, as in option 2.",
        "Like migrations in the schema folder.",
        "Medium: migrations are outside the schema folder.",
        "schema/apply.py:10:4: migrations must be ordered",
    ],
)
def test_a_statement_that_cannot_stand_alone_is_marked_down(flawed):
    assert clarity(flawed, "human") < 0.75 < clarity("Keep migrations in the schema folder.", "human")
