import difflib
import random

from memory_pipeline.agents.tool_use import edits_of, parse_patch


def test_a_patch_adds_deletes_and_moves():
    patch = """apply_patch <<'EOF'
*** Begin Patch
*** Add File: new file.py
+one
+
*** Delete File: old.py
*** Update File: a.py
*** Move to: b.py
@@ def second():
-    return 1
+    return 2
*** End Patch
EOF"""
    added, deleted, moved = parse_patch(patch.replace("\n", "\r\n"))
    assert (added.path, added.applied_to("")) == ("new file.py", "one\n\n")
    assert (deleted.path, deleted.applied_to("x\n")) == ("old.py", "")
    before = "def first():\n    return 1\ndef second():\n    return 1\n"
    assert (moved.moves_to, moved.applied_to(before)) == ("b.py", before[:-2] + "2\n")
    assert moved.applied_to("something else\n") is None


def test_any_diff_applies_as_a_patch():
    chance = random.Random(0)
    for _ in range(200):
        before = [f"line {number}" for number in range(chance.randint(1, 30))]
        after = [chance.choice([line] * 5 + ["", "- x", "@@"]) for line in before if chance.random() < 0.9]
        lines = ["@@" if line[:2] == "@@" else line for line in difflib.unified_diff(before, after, lineterm="")][2:]
        (edit,) = parse_patch("\n".join(["*** Begin Patch", "*** Update File: f", *lines, "*** End Patch"]))
        if lines:
            assert edit.applied_to("\n".join(before) + "\n") == "".join(f"{line}\n" for line in after)


def test_replacements_apply_in_turn():
    changes = [{"old_string": "a\n", "new_string": "b\n"}, {"old_string": "b", "new_string": "c", "replace_all": True}]
    (edit,) = edits_of("MultiEdit", {"file_path": "f", "edits": changes})
    assert edit.applied_to("a\r\na\r\nb\r\n") == "c\na\nc\n"
    assert edit.applied_to("z") is None
