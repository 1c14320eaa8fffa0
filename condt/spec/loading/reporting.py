"""What a suite may say of its report. None of it is in a run's identity."""

from collections.abc import Collection

from condt.spec.schema import Record


class Reporting(Record):
    """A suite's file has these keys at its top. One that it leaves out is inherited."""

    def check(self, suite: str, methods: Collection[str], scopes: Collection[str]) -> None:
        """Given every method that exists, and every word that selects tasks."""
