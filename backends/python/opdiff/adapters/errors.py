"""Tells a library's admission of a gap from its other errors."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import opdiff

# Many gaps are a RuntimeError or a failed assertion that says so.
GAP = (
    r"no (implementation|supported)|not (yet )?(implement|support)"
    r"|\bunsupported\b|\bunimplemented|only support|unknown (tensor )?data type"
)


@contextmanager
def explained_errors(gap: str = GAP) -> Iterator[None]:
    """Raises `Unsupported` for an error whose message matches `gap`, and otherwise `Rejected`."""
    try:
        yield
    except (opdiff.Unsupported, opdiff.Rejected):
        raise
    except Exception as error:
        # The error that names the cause is often wrapped in one that only says where it was.
        cause: BaseException = error
        while cause.__cause__:
            cause = cause.__cause__
        unimplemented = any(isinstance(each, NotImplementedError) for each in (error, cause))
        if unimplemented or re.search(gap, str(cause), re.IGNORECASE):
            raise opdiff.Unsupported(str(cause)) from error
        raise opdiff.Rejected(f"{type(cause).__name__}: {cause}") from error
