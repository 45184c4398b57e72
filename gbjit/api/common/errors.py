"""An error about one row, which a reader of files can restate for its line."""


class RowError(ValueError):
    def __init__(self, before: str, row: int, after: str) -> None:
        super().__init__(before, int(row), after)
        self.row = int(row)

    def at(self, place: str) -> str:
        return f"{self.args[0]}{place}{self.args[2]}"

    def moved(self, n_rows: int) -> "RowError":
        """For a table in which so many rows come before those that were read."""
        return RowError(self.args[0], n_rows + self.row, self.args[2])

    def __str__(self) -> str:
        return self.at(f"row {self.row}")
