"""What a collection's folder holds, in a form that compares with ==."""

import h5py


def contents(folder):
    found = {"pairs.txt": (folder / "pairs.txt").read_text(encoding="utf-8")}
    for name in ("features.h5", "matches.h5"):

        def keep(key, item, name=name):
            if isinstance(item, h5py.Dataset):
                found[f"{name}/{key}"] = item[()].tobytes()

        with h5py.File(folder / name) as file:
            file.visititems(keep)
    return found | {
        str(path.relative_to(folder)): path.read_bytes()
        for path in (*folder.glob("sparse/*/*"), *folder.glob("*.ply"))
    }
