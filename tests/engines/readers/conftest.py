import pytest


@pytest.fixture
def save(tmp_path, monkeypatch):
    """Write a file, from text or bytes, in the working folder, and give its name."""
    monkeypatch.chdir(tmp_path)

    def write(content, name="a.csv"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return name

    return write


@pytest.fixture
def read(db):
    """A source's columns, as every function sees them."""

    def columns(source, **options):
        result = db.split(source, read=options or None)
        return dict(zip(result.columns[:-1], map(list, zip(*result.fetchall(), strict=True)), strict=False))

    return columns


@pytest.fixture
def notes(db):
    return lambda: " ".join(note for (note,) in db.notes().fetchall())
