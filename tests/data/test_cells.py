import numpy as np
import pytest

from manicap import InputError, Manifolds
from manicap.data.cells import Cell, Cells, Key, as_cells

MANIFOLDS = Manifolds(np.eye(4), list("aabb"))


def named(*keys):
    """Cells that load their own key."""
    return Cells(Cell(key, lambda key=key: key) for key in keys)


def test_cells_index_like_nested_dicts_even_when_ragged():
    keys = Key("word", "b", 0), Key("word", "b", 1), Key("word", "a", 0), Key("speaker", "b")
    cells = named(*keys)
    assert list(cells) == ["word", "speaker"]
    assert list(cells["word"]) == ["b", "a"]
    assert dict(cells["word"]["b"]) == {0: keys[0], 1: keys[1]}
    assert cells["speaker"]["b"] == keys[3]
    assert [cell.key for cell in cells["word"].cells] == list(keys[:3])
    with pytest.raises(KeyError, match=r"'phone' is not among .*word"):
        cells["phone"]


def test_nothing_is_loaded_until_it_is_indexed():
    cells = Cells([Cell(Key(layer="a"), pytest.fail)])
    assert "a" in cells
    assert len(cells.with_keys(epoch=1)) == 1
    assert "'a'" in repr(cells)


def test_rekeyed_cells_merge():
    cells = named(Key(layer="a", step=2), Key(layer="b"))
    both = cells.with_keys(epoch=0) | cells.with_keys(epoch=1, step=lambda frame: 20 * frame)
    assert [(cell.key.layer, cell.key.step, cell.key.epoch) for cell in both.cells] == [
        ("a", 2, 0),
        ("b", None, 0),
        ("a", 40, 1),
        ("b", None, 1),
    ]
    with pytest.raises(InputError, match="2 cells are all called layer 'a', step 2"):
        cells | cells


def test_plain_data_becomes_cells():
    cells = as_cells({"a": MANIFOLDS, 7: MANIFOLDS}, manifolds="word")
    assert [cell.key for cell in cells.cells] == [Key("word", "a"), Key("word", "7")]
    assert cells["word"]["7"] is MANIFOLDS
    with pytest.raises(InputError, match="'a' is of type ndarray"):
        as_cells({"a": np.eye(4)})
    with pytest.raises(InputError, match="it is a list"):
        as_cells([MANIFOLDS])
