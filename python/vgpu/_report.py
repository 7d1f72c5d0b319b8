"""What a device has seen, as data, as text and as a page."""

import html
import json
from functools import cached_property
from typing import Any

from . import _core


def inline_frame(page: str) -> str:
    """Keeps a page's styles and scripts apart from those of the notebook around it."""
    return (
        '<iframe title="vgpu report" sandbox="allow-scripts" '
        'style="width: 100%; height: 720px; border: 0; resize: vertical" '
        f'srcdoc="{html.escape(page)}"></iframe>'
    )


class Report:
    """The launches, findings and profile of a device at one moment. A notebook shows its page."""

    def __init__(self, text: str) -> None:
        self.text = text
        """The JSON that `--report` writes."""

    @cached_property
    def data(self) -> dict[str, Any]:
        return dict(json.loads(self.text))

    def summary(self) -> str:
        """The table that `--profile` prints."""
        return _core.profile_summary(self.text)

    def html(self, baseline: "Report | None" = None) -> str:
        """One page that works offline. It compares the run with `baseline`, if that is given."""
        return _core.html_report(self.text, baseline.text if baseline else "")

    def _repr_html_(self) -> str:
        return inline_frame(self.html())
