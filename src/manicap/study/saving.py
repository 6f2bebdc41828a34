"""Results on disk: the manifest, which holds everything, in each format that there has been; and the CSV."""

import json
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from manicap.disk import write_atomically
from manicap.errors import InputError
from manicap.measures.declaration import Description, Value
from manicap.study import folder as files
from manicap.study import tables
from manicap.study.versions import FORMAT_VERSION

if TYPE_CHECKING:
    from manicap.study.results import Results

_DAMAGE = (ValueError, KeyError, TypeError, AttributeError)


def write(results: "Results", folder: Path, *, replace: bool = False) -> None:
    """Save in a claimed folder. Other results there move to earlier/N, unless these are to `replace` them."""
    write_tables(results, folder, replace=replace)
    results.report(folder / files.REPORT)


def write_tables(results: "Results", folder: Path, *, replace: bool = False) -> None:
    """Everything but the report, which can be made again from these."""
    manifest = {
        "format_version": FORMAT_VERSION,
        "versions": results.versions,
        "devices": results.devices,
        "settings": plain_settings(results.settings),
        "request": results.request,
        "keys": results.key_names,
        "measures": [asdict(measure) for measure in results.measures],
        "table": tables.to_columns(results.to_pandas()),
        "tables": {name: tables.to_columns(frame) for name, frame in results.tables.items()},
        "arrays": {name: tables.array_to_text(array) for name, array in results.arrays.items()},
    }
    further = {f"{name}.csv": tables.to_csv(frame) for name, frame in results.tables.items() if len(frame)}
    # The manifest marks the others as ours, so it is the first to come.
    texts = {files.MANIFEST: json.dumps(manifest) + "\n", files.TABLE: results.to_csv(), **further}
    if not replace and files.differs(folder, texts):
        files.set_aside(folder, dict.fromkeys([*_saved_tables(folder), *further]))
    for name, text in texts.items():
        write_atomically(folder / name, text, durable=True)


def load(folder: str | Path, build: type["Results"]) -> Any:
    """The results saved in `folder`, exactly as they were."""
    path = files.named(folder) / files.MANIFEST
    if not path.is_file():
        if path.with_name(files.FINISHED_CELLS).is_dir():
            raise InputError(f"The run in {folder} has not finished. Start it again and it will resume.")
        raise InputError(f"There is no {path}. Name a folder that --out or Results.save wrote.")
    try:
        if (saved := _manifest(path))["format_version"] == FORMAT_VERSION:
            table = pd.DataFrame(saved["table"], dtype=object)
            return build(
                table,
                tables={name: pd.DataFrame(frame, dtype=object) for name, frame in saved["tables"].items()},
                arrays={
                    name: tables.text_to_array(text).reshape(len(table), -1)
                    for name, text in saved["arrays"].items()
                },
                measures=None if saved["measures"] is None else list(map(_description, saved["measures"])),
                **{name: saved[name] for name in ("keys", "settings", "versions", "devices", "request")},
            )
    except _DAMAGE as error:
        raise InputError(
            f"{path} is damaged or cut short. Run the study again to rewrite it: "
            f"what {files.FINISHED_CELLS} holds is not measured twice."
        ) from error
    raise InputError(
        f"{path} has format {saved['format_version']}, and this manicap reads up to {FORMAT_VERSION}. "
        "Upgrade."
    )


def plain_settings(settings: Any) -> dict[str, Any]:
    """Settings as they will be after saving and loading: paths as text, arrays and tuples as lists."""

    def convert(value: Any) -> Any:
        return value.tolist() if hasattr(value, "tolist") else str(value)

    return json.loads(json.dumps(dict(settings), default=convert))


def _manifest(path: Path) -> dict[str, Any]:
    saved = json.loads(path.read_bytes())
    return _from_format_1(saved) if saved["format_version"] == 1 else saved


def _from_format_1(saved: dict[str, Any]) -> dict[str, Any]:
    """Format 1 had fixed keys and tables. It kept no replicates, so it gives no intervals and no tests."""
    further = {name: saved[name] for name in ("per_manifold", "curves")}
    absent: dict[str, Any] = {"keys": None, "measures": None, "request": None, "arrays": {}, "devices": []}
    return saved | absent | {"format_version": 2, "tables": further}


def _description(saved: dict[str, Any]) -> Description:
    values = tuple(Value(**value) for value in saved["values"])
    return Description(saved["name"], saved["version"], values, saved["method"], tuple(saved["references"]))


def _saved_tables(folder: Path) -> list[str]:
    """The files of the further tables that the results in `folder` have."""
    with suppress(FileNotFoundError, *_DAMAGE):
        return [f"{name}.csv" for name in _manifest(folder / files.MANIFEST)["tables"] if name.isidentifier()]
    return []
