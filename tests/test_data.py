"""Data as people save and type it gives the values of a clean file, or an error at the place at fault."""

import pytest

from holtzen.frontend.data import read_data
from holtzen.ir.errors import InputError


@pytest.fixture
def read(tmp_path):
    def read(text, name="data.csv"):
        (tmp_path / name).write_bytes(text.encode())
        inputs = read_data([str(tmp_path / name)])
        return {name: inputs[name] for name in inputs}

    return read


@pytest.mark.parametrize(
    "text",
    [
        "who,x,n\nZoë,1.5,3\nBob,-2.25,\n",
        "\ufeffwho,x,n\r\nZoë,1.5,3\r\nBob,-2.25,NA",
        "who\tx\tn\nZoe\u0308\t1.5\t3\nBob\t-2.25\t\n",
        "who;x;n\nZoë;1,5;3\nBob;-2,25;\n",
        "sep=;\nwho;x;n;\nZoë;1,5;3;\nBob;\u22122,25;;\n;;;\n",
        'who , x , n\n\n "Zoë" , 15e-1 , 3\n  \n,,\nBob , -2.25 ,\n\n',
        '"who","x","n"\n"Zoë","1,5","3"\n"Bob","-2,25",""\n',
        "Heights,,\n,,\nwho,x,n\nZoë,1.5,3\nBob,-2.25,\n",
        "Heights, by person, in metres\n\nwho,x,n\nZoë,1.5,3\nBob,-2.25,\n",
        "Source,census\nRows,2\n\nwho,x,n\nZoë,1.5,3\nBob,-2.25,\n",
        "# one, two, three\nwho,x,n\nZoë,1.5,3\n# checked\nBob,-2.25,\n",
        ",who,x,n\n0,Zoë,1.5,3\n1,Bob,-2.25,\n",
    ],
)
def test_one_table_saved_in_many_ways(read, text):
    assert read(text) == {"who": ["Zoë", "Bob"], "x": [1.5, -2.25], "n": [3, None]}


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("y\n1\n\n3\n\n\n", [1, None, 3]),
        ("y\n\n2\n3\n", [None, 2, 3]),
        ('y\n1\n""\n""\n', [1, None, None]),
        ("y,\n1,\n,\n3,\n", [1, None, 3]),
        ("y\n1,5\n2,250\n3\n", [1.5, 2.25, 3]),
        ("Readings\n\ny\n1\n2\n", [1, 2]),
        ("y\nTRUE\nNA\nfalse\n", [True, None, False]),
        ("y\nNA\nFR\n", ["NA", "FR"]),
        ("y\n01.02.2024\n02.02.2024\n", ["01.02.2024", "02.02.2024"]),
        ("y\n", []),
        ("x;y\na;1,250\nb;2,500\n", [1.25, 2.5]),
        ("x,y\n1,a;b\n2,c;d\n", ["a;b", "c;d"]),
        ('x,y\n1,"a,\nb"\n2,c\n', ["a,\nb", "c"]),
        ("x,y\n# 1,5\n# 2,6\n", [5, 6]),
        ("y,2019,2020\na,1,2\nb,3,4\n", ["a", "b"]),
        ("x,y\na,1\nb,2\ntotal,7\n", [1, 2, 7]),
    ],
)
def test_column(read, text, values):
    assert repr(read(text)["y"]) == repr(values)


@pytest.mark.parametrize(
    ("text", "place", "cause"),
    [
        ("", "1:1", "header"),
        ("1,2\n3,4\n", "1:1", "header"),
        ("1.5\n2.5\n", "1:1", "header"),
        ("x,y,x\n1,2,3\n", "1:5", "two columns"),
        ("x,y\n1,2\n3\n5,6\n", "3:1", "this row has 1"),
        ("x,y\n1,2\n3,4,5\n6,7\n", "3:5", "this row has 3"),
        ("x,y\na,1,5\nb,2,5\n", "2:5", "this row has 3"),
        ("x,y\n1,2\n3,4o\n", "3:3", "'4o' in column 'y'"),
        ("x,y\ncm,kg\n1,2\n3,4\n", "2:1", "'cm'"),
        ('x,y\n1,"1,234"\n2,"5,678"\n', "2:4", "'1,234'"),
        ("x;y\n1,5;1.234\n2,5;7\n", "2:5", "'1.234'"),
        ("x,y\n1,5%\n2,7%\n", "2:3", "'5%'"),
        ("y\ntrue\nflase\ntrue\n", "3:1", "true or false"),
        ('x,y\n1,"a\n2,b\n', "2:3", "does not end"),
        ('x,y\n1,"a\n2,"b"\n', "2:3", "does not end"),
        ("x,y\na,1\nb,2\nTotal,3\n", "4:1", "totals"),
        ("y\r\r\n1\r\r\n2\r\r\n3\r\r\n", "2:1", "every other line"),
    ],
)
def test_csv_fault(read, text, place, cause):
    with pytest.raises(InputError, match=f"data.csv:{place}: .*{cause}") as caught:
        read(text)
    assert caught.value.advice


def test_a_faulty_column_stops_only_its_readers(tmp_path):
    (tmp_path / "data.csv").write_text("age,ticket\n22,1138\n38,PC 175\n26,3734\n")
    inputs = read_data([str(tmp_path / "data.csv")])
    assert inputs["age"] == [22, 38, 26]
    with pytest.raises(InputError, match="PC 175"):
        inputs.get("ticket")


def test_json(read):
    assert read('\ufeff{"n": 3,\r\n"xs": [1.5, null, NaN]}', "d.JSON") == {"n": 3, "xs": [1.5, None, None]}
    assert read('[{"a": 1}, {"a": 2, "b": "é"}]', "records.txt") == {"a": [1, 2], "b": [None, "é"]}


@pytest.mark.parametrize(
    ("text", "place", "cause"),
    [
        ("{'n': 3}", "1:2", "not valid JSON"),
        ('{"a": {"n": 1}, "n": 2,\n "n": 3}', "2:2", "twice"),
        ("[1, 2]", "1:1", "JSON object"),
        ('{"n": 1}\n{"n": 2}', "2:1", "not valid JSON"),
    ],
)
def test_json_fault(read, text, place, cause):
    with pytest.raises(InputError, match=f"d.json:{place}: .*{cause}"):
        read(text, "d.json")


@pytest.mark.parametrize(
    ("text", "value"),
    [
        (" 3", 3),
        ("007", 7),
        ("1/4", 0.25),
        ("true", True),
        ("", None),
        ("red", "red"),
        ("1,2,3", (1, 2, 3)),
        ("[true, null]", [True, None]),
        (str([1] * 500), [1] * 500),
    ],
    ids=lambda value: str(value)[:12],
)
def test_setting(text, value):
    assert repr(read_data(["x=0", f"x={text}"])["x"]) == repr(value)


@pytest.mark.parametrize("text", ["0,5", "1,000", "1,000,000", "[1, 2"])
def test_setting_fault(text):
    with pytest.raises(InputError, match="--data:1:3: "):
        read_data([f"x={text}"])
