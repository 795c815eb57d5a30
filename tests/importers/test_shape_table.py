import csv
from collections import Counter

import pytest

from bench.errors import InputError
from bench.importers.shape_table import read_table
from bench.model.geometry import Geometry
from tests.importers.imported import Imported, imported
from tests.shared import SHARED, needs_shared

TABLE = """\
n,c,h,w,k,r,s,pad_h,pad_w,stride_h,stride_w
2,3,40,1200,8,5,7,0,3,2,1
1,8,9,9,4,1,1,0,0,1,1
2,3,40,1200,8,5,7,0,3,2,1
"""
WIDE = Geometry((2, 3, 40, 1200), 8, (5, 7), (2, 1), (0, 3), (1, 1))
SMALL = Geometry((1, 8, 9, 9), 4, (1, 1), (1, 1), (0, 0), (1, 1))
SEMICOLONS = TABLE.replace(",", ";")


@pytest.mark.parametrize(
    "saved",
    [
        TABLE,
        TABLE.upper(),
        "Shapes, as of May;;;\n;;;\n" + SEMICOLONS + ";;;\nTotal;;;;20\n",
        ("sep=;\n" + SEMICOLONS).replace("\n", "\r\n").encode("utf-8-sig"),
        ("Größen\n" + TABLE).encode("cp1252"),
        TABLE.replace(",", "\t").encode("utf-16"),
        TABLE.replace(",", " , "),
        TABLE.replace("1200", '"1,200"').replace("40", "40.0"),
        SEMICOLONS.replace("1200", "1.200,00"),
        TABLE.replace("n,c,", "N (batch size),In Channels,").replace("stride_h", "Vertical Stride"),
    ],
    ids=lambda _: "",
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, saved):
    assert imported(tmp_path, saved).counts == {WIDE: 2, SMALL: 1}


def test_a_configs_own_keys_serve_as_columns(tmp_path):
    result = imported(
        tmp_path,
        "Layer,input,filters,kernel,pad,groups,count,precision,layout,owner\n"
        "dw,1x8x6x6x6,8,3x1x1,same,depthwise,4,half,nhwc,me\n"
        "total,1x8x64,2,5,,,,,,\n",
    )
    video, audio = result.layers
    assert video.geometry == Geometry(
        (1, 8, 6, 6, 6), 8, (3, 1, 1), (1,) * 3, (1, 0, 0), (1,) * 3, 8
    )
    assert (video.layer, video.count, video.precision.name) == ("dw", 4, "fp16")
    assert (audio.layer, audio.geometry.output, audio.layout.value) == ("total", (1, 2, 60), "NCHW")
    assert "ignored: 'owner'" in result.remarks


def test_k_and_s_are_kernel_and_stride_beside_a_column_of_filters(tmp_path):
    result = imported(tmp_path, "cin,cout,size,k,s,p\n3,8,20,5,2,1\n")
    assert result.counts == {Geometry((1, 3, 20, 20), 8, (5, 5), (2, 2), (1, 1), (1, 1)): 1}


@pytest.mark.parametrize(
    ("table", "says"),
    [
        (TABLE + "1,8,9,9,4,1,1.5,0,0,1,1\n", ":5: column 's': '1.5' is not a whole number"),
        (TABLE + "1,8,9,1.000,4,1,1,0,0,1,1\n", ":5: column 'w': '1.000' is not a whole"),
        (TABLE + "#DIV/0!,8,9,9,4,1,1,0,0,1,1\n", ":5: column 'n': '#DIV/0!' is not a whole"),
        (TABLE + ",8,9,9,4,1,1,0,0,1,1\n", ":5: column 'n': it is empty"),
        (TABLE + "1,1.02E+03,9,9,4,1,1,0,0,1,1\n", "'1.02E+03' may have been rounded"),
        (TABLE + "1,8,9\n", ":5: column 'w': it is empty"),
        (TABLE + "1,8,9,9,4,1,1,0,0\n", ":5: it ends before the column 'stride_h'"),
        (TABLE + "1,8,9,1,200,4,1,1,0,0,1,1\n", ":5: it has more cells"),
        (TABLE + "1,8,2,2,4,3,3,0,0,1,1\n", ":5: the filter spans 3x3"),
        ("n,c,h,w\n1,2,3,4\n", ":1: no column gives the filters or the kernel"),
        ("c,channels,h,w,k,r,s\n", "'c' and 'channels' mean the same"),
        ("1,8,9,9,4,1,1\n", "A CSV needs a header row"),
    ],
    ids=lambda text: text[-20:].strip(),
)
def test_a_faulty_table_names_the_line_and_the_cause(tmp_path, table, says):
    with pytest.raises(InputError) as raised:
        imported(tmp_path, table)
    assert says in str(raised.value)


@needs_shared
def test_deepbench():
    path = SHARED / "benchmarks" / "deepbench_conv_shapes.csv"
    expected = Counter()
    for row in list(csv.reader(path.read_text().splitlines()))[1:]:
        n, c, h, w, k, r, s, *rest = map(int, row[:-1])
        expected[Geometry((n, c, h, w), k, (r, s), tuple(rest[2:]), tuple(rest[:2]), (1, 1))] += 1
    assert expected.total() == 217
    assert Imported(path).counts == expected


def test_a_total_that_passes_for_a_layer_is_pointed_out():
    inventory = read_table("name,c,h,w,k,r,s\na,3,8,8,4,3,3\nTotal,6,16,16,8,6,6\n", "net.csv")
    (note,) = inventory.notes
    assert note.startswith("Line 3, 'Total', has a whole shape")
