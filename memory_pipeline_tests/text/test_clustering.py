import numpy as np
import pytest

from memory_pipeline.text import clustering
from memory_pipeline.text.clustering import close_pairs, cluster
from memory_pipeline.text.similarity import similarities


def unit(rows):
    rows = np.array(rows, dtype=np.float32)
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


@pytest.fixture(params=["exact", "graph"])
def either_index(request, monkeypatch):
    if request.param == "graph":
        monkeypatch.setattr(clustering, "_EXACT_CENTRES", 0)


def test_a_middle_item_does_not_chain_unlike_ones():
    assert cluster(unit([[1, 0], [1, 0.9], [0, 1]]), 0.6) == [[0, 1], [2]]


def test_nothing_to_group():
    assert cluster(np.zeros((0, 4), dtype=np.float32), 0.5) == []


def test_planted_groups_are_found_among_too_many_items_to_compare_in_pairs(either_index):
    random = np.random.default_rng(7)
    centres = random.normal(size=(1000, 64))
    groups = cluster(unit(np.repeat(centres, 4, axis=0) + 0.25 * random.normal(size=(4000, 64))), 0.8)
    assert all(len({item // 4 for item in group}) == 1 for group in groups)
    assert sum(len(group) == 4 for group in groups) > 970


def test_chinese_statements_are_alike_only_when_they_share_terms():
    [[same, other]] = similarities(["提交之前一定要先运行测试"], ["提交之前先运行测试", "金额用整数保存"])
    assert same > 0.55
    assert other < 0.2


def test_many_items_are_grouped_the_same_way_each_time_even_when_half_are_identical(either_index):
    rows = np.random.default_rng(3).normal(size=(9000, 16))
    rows[::2] = rows[0]
    assert close_pairs(unit(rows), 0.8) == close_pairs(unit(rows), 0.8) != []
