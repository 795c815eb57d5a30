"""Why an output counts as wrong, in words."""

from bench.model.summary import OutputError


def wrong_reason(error: OutputError) -> str:
    """The reason for the status `wrong`."""
    if error.rms is None or error.max is None:
        return "the output holds NaN or infinity, or parts of it were never written"
    if not error.max_bound:
        return f"the output differs from the exact reference, by {error.rms:.2g} of its RMS"
    return (
        f"the output differs from the reference by {error.rms:.2g} RMS and {error.max:.2g} at "
        f"most, where rounding explains {error.rms_bound:.2g} and {error.max_bound:.2g}"
    )
