from hypothesis import given, settings
from hypothesis import strategies as st

from memory_pipeline.text.markdown import front_matter, read_lines

PIECES = ["```", "~~~sh", "<!--", "-->", "# ", "#", "---", "=======", "- ", "    ", "a", "\n", "\r\n", "\r", "\0", "\f"]


@settings(derandomize=True, deadline=None, database=None, max_examples=300)
@given(st.lists(st.sampled_from(PIECES)).map("".join))
def test_the_lines_add_up_to_the_file(source):
    assert "".join(line.raw for line in read_lines(source)) == source


def test_fences_hold_inside_tags_and_with_careless_indentation():
    source = "# Run\n<example>\n```\n# a\n```\n- item\n  ```Bash x\nmake\n  ```\n<!--\n```\n-->\n    # b\n"
    lines = read_lines(source)
    assert [(line.text, line.language) for line in lines if line.role == "code"] == [("# a", ""), ("make", "bash")]
    assert (lines[-1].role, lines[-1].heading) == ("prose", "Run")


def test_front_matter_need_not_be_valid_yaml():
    source = "---\r\nglobs: *.py\r\nname: 'a'\r\ndescription: >-\r\n  Use when: one\r\n\r\n  or two\r\n---\r\na: b\r\n"
    assert front_matter(source) == {"globs": "*.py", "name": "a", "description": "Use when: one or two"}
    assert front_matter("key: body\nother: body\n") == {}
