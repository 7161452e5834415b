"""A mix's rows: made from its seed, and written in its form.

`a`, `b`, `c` and `colour` are features, `t` is a trend, `site` a group, `name` an id and `parent`
another row's. `y`, `z` and `label` are targets, and `w`, `noise` and `fold` go with them.
"""

import gzip
from dataclasses import dataclass

import h5py
import numpy as np
import pandas as pd
from mixes.mix import CODE
from scipy.spatial.distance import cdist

SPARSE_INDICES = (1, 300, 700)
TWINS = {5: 4, 17: 9, 18: 9, 29: 12}  # the row that each repeats


@dataclass
class Tables:
    """`observations` has a line for each record of each row, or one for a row without any."""

    observations: pd.DataFrame
    matrix: np.ndarray  # DATA as a kernel, between the `entry` of all rows
    further: np.ndarray  # the same for precomputed(file=)

    def rows(self, part):
        """The first observation of each row of "train" or "test"."""
        return self.observations[self.observations.part == part].drop_duplicates("entry")


def levels(mix, rng, words, count):
    """Each level about equally often, so that a subset of the rows still has them all."""
    values = np.array(words, dtype=object) if mix.form.words else np.arange(1.0, len(words) + 1)
    return values[rng.permutation(count) % len(words)]


def make_rows(mix, rng, train_count, count):
    rows = pd.DataFrame(rng.normal(size=(count, 4)), columns=["a", "b", "t", "junk"])
    rows["c"] = rng.uniform(0.2, 3, count)
    rows["colour"] = levels(mix, rng, ["red", "Red" if mix.alike else "grün"], count)
    rows["site"] = levels(mix, rng, ["north", "east", "west"], count)
    rows.loc[count - 1, "site"] = "new" if mix.form.words else 4
    numbers = 1000 + rng.choice(8000, count, replace=False)
    rows["name"] = [f"pièce{number}" for number in numbers] if mix.form.words else numbers
    rows["entry"] = np.arange(count)
    rows["parent_entry"] = rng.integers(0, count, count)
    rows["parent"] = rows.name.to_numpy()[rows.parent_entry]
    rows["part"] = np.where(rows.entry < train_count, "train", "test")
    rows["counter"] = np.where(rows.entry < train_count, rows.entry, rows.entry - train_count) + 1
    return rows


def add_records(mix, rng, rows, train_count):
    copies = np.ones(len(rows), dtype=int)
    absent = []
    if mix.repeats:
        copies[[1, 8, 20, train_count + 1]] = [2, 3, 2, 2]
        absent = [3, 25, train_count + 2]
    table = rows.loc[rows.index.repeat(copies)].reset_index(drop=True)
    count = len(table)
    signal = np.sin(1.5 * table.a) + 0.7 * table.b
    table["y"] = (1 + signal + 0.5 * table.t + 0.4 * rng.normal(size=count)) * mix.target_scale
    table["z"] = (table.c - 0.5 * signal + 0.4 * rng.normal(size=count)) * mix.target_scale
    labels = [-1.0, 1.0, 4.0]
    if mix.form.words:
        labels = ["low", "Low" if mix.alike else "mid", "high"]
    ranks = (signal + 0.5 * rng.normal(size=count)).rank().to_numpy(dtype=int) - 1
    table["label"] = np.array(labels, dtype=object)[ranks * max(mix.classes, 1) // count]
    table["w"] = rng.uniform(0.4, 2, count)
    table.loc[table.entry == 14, "w"] = 0
    table["noise"] = rng.uniform(0.1, 0.4, count)
    folds = levels(mix, rng, ["k", "l", "m", "n", "o", "p"], len(rows))
    table["fold"] = folds[table.entry]
    if "site" in mix.record_columns:  # a row's later records are from another site
        table.loc[table.duplicated("entry"), "site"] = table.site[0]
    table["recorded"] = ~table.entry.isin(absent)
    unknown = [name for name in mix.record_columns if name != "name"]
    table.loc[~table.recorded, unknown] = np.nan
    if "noise" in unknown and not mix.test_has_records:
        table.loc[table.part == "test", "noise"] = np.nan
    return table


def add_twins(mix, table):
    """`point` is equal for the observations that must be held out together."""
    table["point"] = table.entry
    has_own_entry = "further.txt)" in mix.kernel
    own = ["name", "entry", "counter", "junk", "w", "noise"] + ["point"] * has_own_entry
    for twin, original in TWINS.items() if mix.twins else ():
        for name in table.columns.difference(own):
            table.loc[table.entry == twin, name] = table[name][table.entry == original].iloc[0]


def add_gaps(mix, table, train_count):
    gaps = {"y": [6, train_count + 3], "label": [6, train_count + 3], "z": [6, 11, 22]}
    if mix.form.holds == "table":
        gaps |= {"b": [2, 19, train_count], "t": [7], "colour": [23]}
    if "site" in mix.data_columns:
        gaps["site"] = [10, 27]
    for name, entries in gaps.items():
        table.loc[table.entry.isin(entries), name] = np.nan


def make_tables(mix):
    rng = np.random.default_rng(mix.seed)
    train_count = int(rng.integers(42, 54))
    count = train_count + int(rng.integers(5, 10))
    rows = make_rows(mix, rng, train_count, count)
    points = rows[["a", "b", "c"]].to_numpy()
    matrix = np.exp(-cdist(points, points) / 2) + 0.1 * np.outer(rows.c, rows.c)
    markers = rng.random((count, 90)) < 0.3
    further = markers.astype(float) @ markers.T / 27
    table = add_records(mix, rng, rows, train_count)
    if mix.wide_feature:
        table["a"] *= 300
    add_twins(mix, table)
    table["is_empty"] = mix.empty_row & (table.entry == count - 2)
    if mix.gaps:
        add_gaps(mix, table, train_count)
    if mix.form_name == "grm matrix":
        matrix = matrix.astype(np.float32).astype(float)
    return Tables(table, matrix, further)


def with_codes(mix, table):
    return table.fillna(CODE) if mix.gaps == "code" else table


def write_delimited(mix, path, table, header=True):
    form = mix.form

    def spell(cell):
        if isinstance(cell, str):
            return cell
        if pd.isna(cell):
            return "NA" if form.delimiter == " " or table.shape[1] == 1 else ""
        return f"{cell:.17g}".replace(".", form.decimal)

    lines = [list(table.columns)] if header else []
    lines += [map(spell, cells) for cells in table.to_numpy(dtype=object)]
    text = "".join(form.delimiter.join(cells) + "\n" for cells in lines).encode(form.encoding)
    path.write_bytes(gzip.compress(text) if path.suffix == ".gz" else text)


def write_arff(path, table):
    lines = ["@relation rows"]
    for name in table:
        words = sorted({cell for cell in table[name] if isinstance(cell, str)})
        lines.append(f"@attribute {name} {'string' if words else 'numeric'}")
    cells = table.to_csv(header=False, index=False, na_rep="?")
    path.write_text("\n".join([*lines, "@data", cells]))


def write_table(mix, path, table):
    if mix.form_name == "arff":
        write_arff(path, table)
    elif mix.form_name == "gslib":
        numbers = table.astype(float).fillna(1e21)
        cells = numbers.to_csv(sep=" ", header=False, index=False, float_format="%.17g")
        path.write_text("\n".join(["Seeded rows", str(table.shape[1]), *table.columns, cells]))
    elif path.suffix in (".npy", ".h5"):
        array = table.to_numpy(dtype=float)
        array = array.T if "--transpose" in mix.form.needs else array
        if path.suffix == ".npy":
            np.save(path, array)
        else:
            with h5py.File(path, "w") as file:
                file["rows"] = array
    else:
        write_delimited(mix, path, table, mix.form.named)


def write_libsvm(path, labels, indices, values):
    with path.open("w") as file:
        for label, row in zip(labels, values, strict=True):
            pairs = [f"{index}:{value:.17g}" for index, value in zip(indices, row, strict=True)]
            print(f"{label:.17g}", *pairs, file=file)


def labelled(matrix, row_names, column_names):
    table = pd.DataFrame(matrix, columns=list(column_names))
    table.insert(0, "", list(row_names))
    return table


def write_matrix(mix, path, rows, train, matrix, labels):
    block = matrix[np.ix_(rows.entry, train.entry)]
    if path.suffix == ".npy":
        np.save(path, block)
    elif path.suffix == ".libsvm":
        values = np.column_stack([np.arange(len(rows)) + 1, block])
        write_libsvm(path, labels, range(values.shape[1]), values)
    elif path.suffix == ".bin":
        block[np.tril_indices(len(block))].astype(np.float32).tofile(path)
        path.with_suffix(".id").write_text("".join(f"{name}\t{name}\n" for name in rows.name))
    else:
        write_delimited(mix, path, labelled(block, rows.name, train.name))


def file_name(mix, part):
    if part == "test" and mix.form_name == "grm matrix":  # the format holds only square matrices
        return "test.csv"
    return part + mix.form.suffix


def without_targets(mix, columns):
    return [name for name in columns if mix.test_has_targets or name not in mix.targets]


def write_part(mix, tables, folder, part):
    rows, path = tables.rows(part), folder / file_name(mix, part)
    data_columns, record_columns = mix.data_columns, mix.record_columns
    if part == "test":
        data_columns = without_targets(mix, data_columns)
        if mix.form.named and mix.seed % 2:  # names match in any order
            data_columns = data_columns[::-1]
    labels = np.zeros(len(rows)) if mix.link or not mix.targets else rows[mix.targets[0]]
    if mix.form.holds == "table":
        cells = with_codes(mix, rows[data_columns]).astype(object)
        cells[rows.is_empty] = np.nan
        write_table(mix, path, cells)
    elif mix.form.holds == "libsvm":
        indices = SPARSE_INDICES if mix.form_name == "sparse libsvm" else (1, 2, 3)
        write_libsvm(path, labels, indices, rows[["a", "b", "c"]].to_numpy())
    else:
        write_matrix(mix, path, rows, tables.rows("train"), tables.matrix, labels)
    if not mix.link:
        return

    records = tables.observations.query("part == @part and recorded")
    if mix.link == "id":  # in another order, but for that among a row's own records
        records = records.sort_values("name", kind="stable")
    name = "records.txt" if part == "train" else "test_records.txt"
    write_delimited(mix, folder / name, with_codes(mix, records[record_columns]))


def write_files(mix, tables, folder):
    write_part(mix, tables, folder, "train")
    write_part(mix, tables, folder, "test")
    if mix.form.holds == "matrix":
        np.save(folder / "diagonal.npy", tables.matrix.diagonal()[tables.rows("test").entry])
    if "further.txt" in mix.kernel:
        rows = tables.observations.drop_duplicates("entry").sort_values("name", ascending=False)
        block = tables.further[np.ix_(rows.entry, rows.entry)]
        write_delimited(mix, folder / "further.txt", labelled(block, rows.name, rows.name))
