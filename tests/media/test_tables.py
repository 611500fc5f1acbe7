"""Tables of points: what is passed on, and what is too ambiguous to read."""

import csv

import numpy as np
import pytest

from anyview import AnyviewError
from anyview.media.tables import move_points, read_table, table_row


def moved(folder, text):
    (folder / "in.csv").write_bytes(text.encode())
    move_points(folder / "in.csv", folder / "out.csv", lambda points: np.add(points, (10, 20)))
    return (folder / "out.csv").read_bytes().decode()


def test_all_but_x_and_y_is_passed_on_byte_for_byte(tmp_path):
    text = '\ufeffCells, day 1\r\n\r\nY,id,note,X\r\n{},007, =A1 ,{}\r\n,,,\r\n{},"-","+1, ""é""\r\nok",{}'
    assert moved(tmp_path, text.format(1, 2, '"3"', 4.5)) == text.format(
        "21.0000", "12.0000", "23.0000", "14.5000"
    )


@pytest.mark.parametrize(
    ("text", "first"),
    [
        ("x,y\n1.234,5\n", "11.2340,25.0000"),
        ("x\ty\n1.234\t5.000\n", "11.2340\t25.0000"),
        ("x;y\n1,234;5,5\n", "11,2340;25,5000"),
        ("x;y\n1.234;0.500\n", "11.2340;20.5000"),
        ("\n1;2\n", "11.0000;22.0000"),
    ],
)
def test_numbers_whose_decimal_mark_the_file_shows(tmp_path, text, first):
    assert moved(tmp_path, text).split("\n")[1] == first


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("x\ty\n7\t8.5\n1,234\t5\n", "line 3: the comma in 1,234"),
        ("x\ty\n1,234\t987\n", "line 2: the comma in 1,234"),
        ("x;y\n1.234;158,5\n", "line 2: the point in 1.234"),
        ("x;y\n987;1.100\n", "line 2: the point in 1.100"),
        ('x,y\n"1,234",5\n', "line 2: the comma in 1,234"),
        ("x;y\n1.234,5;6\n", "line 2: .*thousands"),
        ("x,y\n1,234,5\n", "line 2: more cells"),
        ('x,y,note\n1,2,a\n3,4,"big\n5,6,c\n', "line 3: a quotation mark"),
        ('x,y,note\n1,2,"big\n3,4,"b"\n', "line 2: a quotation mark"),
        ('x,y,note\n1,2,"big\n3,4,b\n5,6,7"\n', "line 2: a quotation mark"),
        ('note,x,y\n"a,1,2\nb",3,4\n', "line 2: a quotation mark"),
        ('x,y,note\n1,2,"\n3,4,"\n', "line 2: a quotation mark"),
    ],
)
def test_what_is_ambiguous_is_refused_with_its_line(tmp_path, text, cause):
    with pytest.raises(AnyviewError, match=cause):
        moved(tmp_path, text)
    assert not (tmp_path / "out.csv").exists()


@pytest.mark.parametrize("separator", ",;\t")
def test_cells_are_read_as_pythons_csv_writes_them(tmp_path, separator):
    rng = np.random.default_rng(0)
    cells = ["".join(rng.choice([*'ab"é;,\t'], rng.integers(6))) for _ in range(300)]
    rows = [["one", "two", "three"], ['"\n"', "", "a\nb, c, d"], *np.reshape(cells, (-1, 3)).tolist()]
    with (tmp_path / "a.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=separator).writerows(rows)
    table = read_table(tmp_path / "a.csv", lambda names: "two" in names)
    assert [row.cells for row in table.rows] == rows
    assert [row.line for row in table.rows[:3]] == [1, 2, 5]


def test_our_own_rows_run_no_formula():
    assert table_row(["=A1", "-5", "a,b", -0.5]) == b'\'=A1,-5,"a,b",-0.5\r\n'
