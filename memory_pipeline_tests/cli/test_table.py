import random

from rich.cells import cell_len

from memory_pipeline.cli.table import table_lines


def test_columns_line_up_whatever_the_script():
    lines = table_lines(
        ["n", "text", "by"], [["7", "不要", "Zoë"], ["12", "Use tabs", "Ada"]], [True, False, False], 80
    )
    assert list(lines) == [" n  text      by", "--  --------  ---", " 7  不要      Zoë", "12  Use tabs  Ada"]


def test_long_cells_fold_to_the_width_and_lose_nothing():
    chance = random.Random(3)
    for _ in range(200):
        text = "".join(chance.choices(["a", "word ", "é", "界", "\n", "x" * 30], k=chance.randrange(60)))
        width = chance.randrange(30, 120)
        lines = list(table_lines(["id", "text"], [["", text]], [False, False], width))
        assert max(map(cell_len, lines)) <= width
        assert "".join("".join(lines[2:]).split()) == "".join(text.split())
