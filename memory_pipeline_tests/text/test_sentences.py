import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from memory_pipeline.text.sentences import sentences


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("No! Use pnpm. Why not?", ["No!", "Use pnpm.", "Why not?"]),
        ("Edit app.py, e.g. its `a. b` call. Then stop", ["Edit app.py, e.g. its `a. b` call.", "Then stop"]),
        ('He said "stop." We did.', ['He said "stop."', "We did."]),
        ("不要這樣。先跑測試！好", ["不要這樣。", "先跑測試！", "好"]),
        ("Before\r\n```py\r\nx = 1. y\r\n```\r\nAfter", ["Before", "After"]),
        ("```inline``` code\nis no fence", ["```inline``` code", "is no fence"]),
        ("---\n\n...\n", []),
    ],
)
def test_splits(source, expected):
    assert [sentence.text for sentence in sentences(source)] == expected


def test_markers_are_kept_apart_from_the_text():
    found = sentences("## Plan\n- One. Two.\n12) Three\n> Four")
    assert [(s.marker, s.text, s.line) for s in found] == [
        ("##", "Plan", 0),
        ("-", "One.", 1),
        ("-", "Two.", 1),
        ("12)", "Three", 2),
        (">", "Four", 3),
    ]


@settings(derandomize=True, max_examples=200)
@given(st.text(alphabet='ab1 .!?`\n\r\t-*>#"。不\u2028', max_size=60))
def test_sentences_are_trimmed_slices_in_order(source):
    end = 0
    for sentence in sentences(source):
        assert sentence.text == source[sentence.start : sentence.end] == sentence.text.strip() != ""
        assert sentence.start >= end
        end = sentence.end
