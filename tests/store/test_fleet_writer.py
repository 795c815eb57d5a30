import io
import tarfile

import pytest

from bench.errors import InputError, MachineError
from bench.model.fleet import BoardRecord, Fleet
from bench.store.fleet_writer import board_folder, fleet_folder, unpack_run


def archive(path, files, links=()):
    with tarfile.open(path, "w") as packed:
        for name in links:
            entry = tarfile.TarInfo(name)
            entry.type, entry.linkname = tarfile.SYMTYPE, str(path.parent)
            packed.addfile(entry)
        for name, text in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(text)
            packed.addfile(entry, io.BytesIO(text.encode()))
    return path


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.suffix != ".tar")
    return {str(path.relative_to(folder)): path.read_text() for path in files}


def test_a_later_run_replaces_an_earlier_one_and_its_journal(tmp_path):
    earlier = {"./summary.json": "1", "./journal.jsonl": "rows", "./launches/a.npz": "a"}
    unpack_run(archive(tmp_path / "1.tar", earlier), tmp_path / "run")
    assert contents(tmp_path / "run")["journal.jsonl"] == "rows"
    later = {"./summary.json": "2", "./launches/b.npz": "b"}
    unpack_run(archive(tmp_path / "2.tar", later), tmp_path / "run")
    expected = {"summary.json": "2", "launches/a.npz": "a", "launches/b.npz": "b"}
    assert contents(tmp_path / "run") == expected


def test_a_board_cannot_write_outside_its_folder(tmp_path):
    files = {"../out": "x", str(tmp_path / "absolute"): "x", "link/in": "x", ".partial": "x"}
    unpack_run(archive(tmp_path / "run.tar", files, links=["link"]), tmp_path / "run")
    assert contents(tmp_path) == {"run/link/in": "x"}


@pytest.mark.parametrize("kept_bytes", [0, 100, 600])
def test_an_archive_that_was_cut_short_changes_nothing(tmp_path, kept_bytes):
    path = archive(tmp_path / "run.tar", {"summary.json": "x" * 2000})
    path.write_bytes(path.read_bytes()[:kept_bytes])
    with pytest.raises(MachineError, match="--resume"):
        unpack_run(path, tmp_path / "run")
    assert contents(tmp_path) == {}


@pytest.mark.parametrize(
    ("host", "folder"),
    [
        ("me@orin-2.lab", "me@orin-2.lab"),
        ("..", "_.."),
        ("a/b", "a_b"),
        ("plan.json", "_plan.json"),
        ("Orin", "_Orin"),
    ],
)
def test_a_board_gets_a_sub_folder_of_its_own(host, folder):
    assert board_folder(host, Fleet(boards=[BoardRecord(host="orin", folder="orin")])) == folder


def test_a_folder_that_is_in_use_or_holds_other_files_is_refused(tmp_path):
    with fleet_folder(tmp_path / "new", resume=True) as earlier:
        assert earlier is None
        second = fleet_folder(tmp_path / "new", resume=True)
        with pytest.raises(InputError, match="Another sweep is writing"), second:
            pass
    assert not (tmp_path / "new").exists()
    (tmp_path / "notes.txt").touch()
    with pytest.raises(InputError, match="other files"), fleet_folder(tmp_path, resume=True):
        pass
