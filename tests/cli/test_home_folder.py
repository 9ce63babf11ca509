"""A path that begins with a tilde, but with no user's name, is a path like any other."""

import pytest

import nichecraft
from nichecraft.errors import NichecraftError
from nichecraft.records import read_records

MISSING = "~no-such-user/records.csv"


@pytest.mark.parametrize(
    "read",
    [
        read_records,
        nichecraft.Study.load,
        nichecraft.Results.load,
        lambda path: nichecraft.run(nichecraft.Study(records=path, predictors=path), "out"),
    ],
)
def test_a_missing_file_is_named(read, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(NichecraftError, match="no-such-user"):
        read(MISSING)


def test_a_file_whose_name_begins_with_a_tilde_is_read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "~copy.csv").write_text("longitude,latitude\n10.5,50.5\n11.5,51.5\n")
    assert len(read_records("~copy.csv").kept) == 2
