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
        "speech,1x8x64,2,5,,,,,,\n",
    )
    video, audio = result.layers
    assert video.geometry == Geometry(
        (1, 8, 6, 6, 6), 8, (3, 1, 1), (1,) * 3, (1, 0, 0), (1,) * 3, 8
    )
    assert (video.layer, video.count, video.precision.name) == ("dw", 4, "fp16")
    assert (audio.layer, audio.geometry.output, audio.layout.value) == (
        "speech",
        (1, 2, 60),
        "NCHW",
    )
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


@pytest.mark.parametrize(
    "row",
    [
        "Total,6,16,16,8,6,6",
        "TOTAL (2 layers),1,9,9,1,1,1",
        "Backbone total,6,16,16,8,6,6",
        ",6,16,16,8,6,6",
        "all,6,16,16,8,6,6",
        "#old,3,8,8,9,3,3",
        "// old,3,8,8,9,3,3",
    ],
)
def test_a_total_or_a_commented_row_is_no_layer(row):
    table = f"name,c,h,w,k,r,s\nsum_conv,3,8,8,4,3,3\n#2,3,8,8,4,3,3\n{row}\n"
    inventory = read_table(table, "net.csv")
    assert list(inventory.counts.values()) == [2]
    assert "Skipped as a remark or a total: line 4" in "".join(inventory.notes)


@pytest.mark.parametrize(
    "row",
    ["1;8;9;9;4;1;1;0;0;1;1", "1\t8\t9\t9\t4\t1\t1", '"1,8,9,9,4,1,1,0,0,1,1"', "a 1x8x9x9 4 1"],
)
def test_a_row_in_one_cell_is_an_error_and_no_remark(tmp_path, row):
    with pytest.raises(InputError, match="line 5 is not split into cells"):
        imported(tmp_path, f"{TABLE}{row}\n")


def square(size, filters, kernel, stride=1, pad=0, dilation=1, groups=1, batch=2, channels=8):
    sizes = [(each, each) for each in (kernel, stride, pad, dilation)]
    return Geometry((batch, channels, size, size), filters, *sizes, groups)


ONEDNN = "mb,g,ic,oc,ih,iw,oh,ow,kh,kw,sh,sw,ph,pw,dh,dw\n"


@pytest.mark.parametrize(
    ("table", "geometry"),
    [
        ("n,c,h,w,k,r,s,p,q,pad\n2,8,20,20,16,3,3,20,20,1", square(20, 16, 3, pad=1)),
        ("mb,cin,size,cout,k,grp,dil\n2,8,20,16,3,4,2", square(20, 16, 3, dilation=2, groups=4)),
        ("input,filters,kernel,output\n2x8x20x20,16,3,2x16x18x18", square(20, 16, 3)),
        ("input,filters,kernel,output size\n2x8x20x20,16,3,18", square(20, 16, 3)),
        (
            "input,filters,kernel,type\n2x8x9x9,8,3,Depthwise\n2x8x9x9,8,2,MaxPool",
            square(9, 8, 3, groups=8),
        ),
        ("input,weight shape\n2x8x20x20,16x2x3x3", square(20, 16, 3, groups=4)),
        ("input,filters,kernel,# pad top,ms\n2x8x20x20,16,3,1,7", square(20, 16, 3)),
        (ONEDNN + "2,2,8,16,20,20,20,20,3,3,1,1,1,1,0,0", square(20, 16, 3, pad=1, groups=2)),
        (ONEDNN + "2,1,8,16,20,20,16,16,3,3,1,1,0,0,1,1", square(20, 16, 3, dilation=2)),
        (ONEDNN + "2,1,8,16,20,20,18,18,3,3,1,1,0,0,1,1", square(20, 16, 3)),
        (ONEDNN + "2,1,8,16,20,20,10,10,3,3,2,2,0,0,0,0", square(21, 16, 3, stride=2)),
        (
            (
                "Layer,IFMAP Height,IFMAP Width,Filter Height,Filter Width,Channels,Num Filter,"
                "Strides,\nDP2,9,9,3,3,8,1,1,"
            ),
            square(9, 8, 3, groups=8, batch=1),
        ),
    ],
    ids=lambda value: value[-25:] if isinstance(value, str) else "",
)
def test_the_columns_of_other_tools_are_understood(tmp_path, table, geometry):
    assert imported(tmp_path, table).counts == {geometry: 1}


@pytest.mark.parametrize(
    ("table", "says"),
    [
        ("input,filters,kernel,pad top\n2x8x20x20,16,3,1", "'pad top' may change the layers"),
        ("input,filters,kernel,j\n2x8x20x20,16,3,2", "'j' may change the layers"),
        ("input,filters,kernel,is depthwise\n2x8x9x9,8,3,yes", "'is depthwise' may change"),
        ("input,filters,kernel,output\n2x8x20x20,16,3,20x20", "make 18x18. If the layer is padded"),
        ("input,filters,kernel,pad,oh,ow\n2x8x20x20,16,3,1,20,19", "make 20x20. Correct the row"),
        ("mb,ic,oc,ih,iw,kh,kw,dh,dw\n2,8,16,20,20,3,3,1,1", "count from 0 in oneDNN"),
        ("input,filters,kernel,dir\n2x8x20x20,16,3,up", "'up' is not a direction"),
    ],
    ids=lambda text: text[-20:],
)
def test_a_column_that_could_change_the_layer_is_questioned(tmp_path, table, says):
    with pytest.raises(InputError, match=says):
        imported(tmp_path, table)


def test_tracelens_gives_the_type_the_layout_the_count_and_transposed_layers(tmp_path):
    titles = "convNd input_shape filter_shape dtype_input_weight input_stride weight_stride bias "
    titles += "stride padding dilation transposed_conv output_padding groups"
    header = ["name", *(f"param: {title}" for title in titles.split()), "name_count"]
    row = ["aten::convolution", "conv2d", (2, 16, 10, 10), (16, 8, 3, 3), ("c10::BFloat16",) * 2]
    row += [(1600, 1, 160, 16), (72, 1, 24, 8), True, (2, 2), (1, 1), (1, 1), True, (1, 1), 1, 3]
    with (tmp_path / "CONV.csv").open("w") as file:
        csv.writer(file).writerows([[*header, "Kernel Time (µs)_mean"], [*row, 12]])
    [case] = Imported(tmp_path / "CONV.csv").layers
    assert (case.geometry, case.count) == (square(20, 16, 3, stride=2, pad=1), 3)
    assert (case.precision.name, case.layout, case.direction) == ("bf16", "NHWC", "backward_data")


def test_an_input_that_looks_like_an_image_with_no_batch_gets_a_warning(tmp_path):
    result = imported(tmp_path, "input,filters,kernel\n224x224x3,8,3\n1x80x3000,8,3\n")
    assert result.remarks.count("Warning") == 1
    assert "write 1x3x224x224" in result.remarks
