import pytest

from bench.errors import InputError
from tests.importers.imported import imported

NET = "[net]\nwidth=64\nheight=32\nchannels=3\n"
PROBE = "[convolutional]\nfilters=1\nsize=1\n"
STEM = "[convolutional]\nfilters=8\nsize=3\npad=1\n"
DOWN = "[conv]\nfilters = 16\nsize = 3\nstride = 2 # halves\npad=1\n"


@pytest.mark.parametrize(
    ("sections", "shape"),
    [
        (DOWN, (16, 16, 32)),
        ("[maxpool]\nsize=2\nstride=1\n", (8, 32, 64)),
        ("[maxpool]\nsize=13\n", (8, 32, 64)),
        ("[maxpool]\nsize=3\nstride=2\npadding=0\n", (8, 15, 31)),
        ("[avgpool]\n", (8, 1, 1)),
        (DOWN + "[upsample]\nstride=2\n[route]\nlayers = -1, 0\n", (24, 32, 64)),
        ("[route]\nlayers=-1\ngroups=2\ngroup_id=1\n", (4, 32, 64)),
        (DOWN + "[shortcut]\nfrom=-2\n", (16, 16, 32)),
        (DOWN + "[yolo]\nmask=0,1\n[route]\nlayers=-3\n", (8, 32, 64)),
        ("[avgpool]\n" + STEM + "[scale_channels]\nfrom=-3\n", (8, 32, 64)),
        ("[reorg]\nstride=2\n", (32, 16, 32)),
        ("[convolutional]\nfilters=4\nsize=3\npad=1\ndilation=2\nstride_x=2\n", (4, 32, 32)),
        ("[convolutional]\nfilters=4\nsize=5\npadding=1\ngroups=2\n", (4, 30, 62)),
        (DOWN + "antialiasing=1\n", (16, 16, 32)),
        ("[deconvolutional]\nfilters=4\nsize=2\nstride=2\n", (4, 64, 128)),
    ],
    ids=lambda value: value[-20:] if isinstance(value, str) else "",
)
def test_the_shape_after_each_kind_of_section(tmp_path, sections, shape):
    result = imported(tmp_path, NET + STEM + sections + PROBE)
    assert result.layers[-1].geometry.input == (1, *shape)


def test_the_batch_is_that_of_one_subdivision(tmp_path):
    result = imported(tmp_path, NET + "batch=64\nsubdivisions=16\n" + STEM)
    assert result.layers[0].geometry.input[0] == 4
    assert "--set batch=1" in result.remarks


def test_an_unknown_section_loses_only_the_layers_that_depend_on_it(tmp_path):
    result = imported(tmp_path, NET + STEM + "[warp]\n" + PROBE + "[route]\nlayers=0\n" + PROBE)
    assert [case.layer for case in result.layers] == ["conv0", "conv4"]
    assert "Left out line 10: bench cannot follow the section 'warp' on line 9" in result.remarks


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("[net]\nwidth=64\n" + STEM, "line 1: the section 'net' has no channels"),
        (NET + STEM + "stride=two\n", "line 9: stride: 'two' is not a whole number"),
        (NET + STEM + "stride 2\n", "line 9, 'stride 2', is neither"),
        (NET + STEM + "[route]\nlayers=-4\n", "no layer -4 before it"),
        (NET + STEM + DOWN + "[route]\nlayers=-1,-2\n", "outputs of different sizes"),
    ],
    ids=lambda text: text[-16:],
)
def test_a_faulty_cfg_names_its_line(tmp_path, text, says):
    with pytest.raises(InputError, match=says):
        imported(tmp_path, text)
