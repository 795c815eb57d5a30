"""`diagnosis.json`, field by field. It lies in a run folder, beside the summary of its cases."""

from pathlib import Path

import msgspec

from bench.errors import InputError
from bench.model.diagnosis import FORMAT, Diagnosis
from bench.store.reader import decode_versioned

DIAGNOSIS = "diagnosis.json"


def encode_diagnosis(diagnosis: Diagnosis) -> bytes:
    """The file's contents."""
    return msgspec.json.encode(diagnosis) + b"\n"


def diagnosis_file(run: Path) -> Path | None:
    """The diagnosis that `run` names, by its folder or by itself; None for any other run."""
    path = run if run.name == DIAGNOSIS else run / DIAGNOSIS
    return path if path.is_file() else None


def read_diagnosis(path: Path) -> Diagnosis:
    """A `diagnosis.json`, finished or not."""
    try:
        return decode_versioned(path.read_bytes(), str(path), Diagnosis, FORMAT)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check its owner.") from None
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise InputError(
            f"{path} is damaged or is not a diagnosis: {error}. "
            f"Copy the {DIAGNOSIS} that `bench diagnose` wrote again."
        ) from None
