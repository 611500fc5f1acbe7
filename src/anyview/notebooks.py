"""The hook by which a result shows itself as a picture in a notebook."""

from importlib import import_module


class ShownInNotebooks:
    """A result that `report.notebook` can draw."""

    def _repr_png_(self) -> bytes | None:
        # Reports lie above the jobs and bring matplotlib, so nothing imports them until a notebook asks.
        return import_module("anyview.report.notebook").draw_png(self)
