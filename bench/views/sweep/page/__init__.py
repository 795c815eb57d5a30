"""Prepares the data of a sweep's `report.html`."""
