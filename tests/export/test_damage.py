"""A file that is not as it was saved gets a ValueError that says why, and reaches no kernel."""

import copy
import json
import pickle
import re
import zlib

import numpy as np
import pytest

import gputree
from gputree.export import container
from tests.export.models import answers, table

X = table(20, seed=1, n_shops=7)[0]
FAULTS = r"is (truncated|damaged|oversized|from a newer gputree|not a gputree model)"
ODD_VALUES = [
    *(None, True, -1, 0, 1, 7, 2**31, 2**70, 0.5, "", "x", "cuda:0", [], [[]], {}),
    *({"array": "trees/value"}, {"float": "nan"}, {"tuple": 1}, {"dict": [[[], 1]]}),
    *({"estimator": None}, {"python": "os.system"}, {"decimal": "x"}, {"strings": [None, []]}),
]


def refusal(path, content):
    path.write_bytes(content)
    with pytest.raises(ValueError, match=re.escape(path.name)) as caught:
        gputree.load(path)
    return str(caught.value)


def with_header(content, edit=None, version=1):
    """The file with another header or version, and checksums that vouch for it."""
    n_header = container.PREAMBLE.unpack_from(content)[2]
    end = container.HEADER_START + n_header
    text, data = content[container.HEADER_START : end], content[end + -end % 64 : -4]
    text = edit(text) if edit else text
    rest = text + bytes(-(container.HEADER_START + len(text)) % 64) + data
    size = container.HEADER_START + len(rest) + 4
    start = container.PREAMBLE.pack(container.MAGIC, version, len(text), size)
    body = start + container.CHECKSUM.pack(zlib.crc32(start)) + rest
    return body + container.CHECKSUM.pack(zlib.crc32(body))


def places(data):
    """Each (holder, key) in some JSON."""
    keys = data if type(data) is dict else range(len(data)) if type(data) is list else ()
    for key in keys:
        yield data, key
        yield from places(data[key])


def is_refused(path):
    """A change may leave a valid model. That one must answer, within its arrays' bounds."""
    try:
        model = gputree.load(path)
    except ValueError as error:
        assert re.search(FAULTS, str(error)), error
        return True
    inner = getattr(model, "estimator_", model)
    inner.set_params(kernels="portable", device="cpu")  # where NumPy checks every index
    try:
        with np.errstate(all="ignore"):
            answers(model, X)
    except ValueError as error:  # its columns have changed
        assert re.search(r"\bX\b", str(error)), error
    return False


@pytest.fixture
def content(model, path):
    model.save(path)
    return path.read_bytes()


@pytest.fixture(autouse=True)
def _no_flushes(monkeypatch):
    monkeypatch.setattr("os.fsync", lambda descriptor: None)


def test_every_cut_is_called_truncated(content, path):
    for size in [*range(40), *np.random.default_rng(0).integers(len(content), size=40)]:
        assert "is truncated" in refusal(path, content[:size])


def test_every_flipped_bit_is_called_damaged(content, path):
    rng = np.random.default_rng(0)
    for at in [*range(40), *rng.integers(len(content), size=100), len(content) - 1]:
        changed = bytearray(content)
        changed[at] ^= 1 << rng.integers(8)
        assert "damaged" in refusal(path, changed)


def test_sizes_and_versions_are_judged_before_the_content(content, path):
    assert "is oversized" in refusal(path, content + b"\n")
    assert "is from a newer gputree: its format is version 2" in refusal(
        path, with_header(content, version=2)
    )
    huge = with_header(content, lambda text: text.replace(b'"shape": [2', b'"shape": [2000000'))
    assert "is oversized: the array" in refusal(path, huge)
    path.write_bytes(content)
    with open(path, "ab") as file:
        file.truncate(2**36)  # sparse: it takes no room, but would take long to read
    with pytest.raises(ValueError, match="is oversized"):
        gputree.load(path)


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        (b'"DecisionTreeRegressor"', b'"os.system"', "newer gputree: it holds a 'os.system'"),
        (b'"ccp_alpha"', b'"novelty"', "newer gputree: this release knows no 'novelty'"),
        (b'"<f8"', b'"|O"', "forbidden dtype"),
        (b'"auto"', b'{"python": []}', "unknown type 'python'"),
        (b'"auto"', b"[" * 10**5 + b"]" * 10**5, "damaged"),
    ],
    ids=["class", "parameter", "dtype", "tag", "nesting"],
)
def test_a_header_cannot_name_code(models, path, old, new, complaint):
    models["DecisionTreeRegressor"].save(path)
    changed = with_header(path.read_bytes(), lambda text: text.replace(old, new))
    assert complaint in refusal(path, changed)


def test_a_pickle_is_not_opened(model, path):
    assert "not a gputree model" in refusal(path, pickle.dumps(model))


@pytest.mark.parametrize(
    ("name", "at", "value", "complaint"),
    [
        ("feature", 0, 6, "a feature that the model does not have"),
        ("feature", 0, -1, "a feature that the model does not have"),
        ("is_split", -1, True, "splits do not match"),
        ("is_split", [0, -1], [False, True], "no path from its root"),
        ("n_nodes", 0, 2**40 + 1, "size is out of range"),
        ("n_rows", 0, 1, "rows are not those of its children"),
        ("listed_split", -1, 999, "a split that does not exist"),
        ("listed_level", -1, 65535, "a level that does not exist"),
    ],
)
def test_trees_are_checked(models, path, name, at, value, complaint):
    models["DecisionTreeRegressor"].save(path)
    header, arrays = container.read(path)
    arrays[f"trees/{name}"][at] = value
    container.write(path, header, {name: [array] for name, array in arrays.items()})
    assert complaint in refusal(path, path.read_bytes())


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_mutated_headers_with_right_checksums(content, path, seed=0, n_trials=150):
    rng, n_refused = np.random.default_rng(seed), 0

    def mutate(text):
        header = json.loads(text)
        choices = list(places(header))
        holder, key = choices[rng.integers(len(choices))]
        if rng.random() < 0.2:
            del holder[key]
        else:
            holder[key] = copy.deepcopy(ODD_VALUES[rng.integers(len(ODD_VALUES))])
        return json.dumps(header).encode()

    for _ in range(n_trials):
        path.write_bytes(with_header(content, mutate))
        n_refused += is_refused(path)
    assert n_refused > n_trials / 2


def test_mutated_arrays_with_right_checksums(content, path, seed=0, n_trials=60):
    rng, n_refused, (header, arrays) = np.random.default_rng(seed), 0, container.read(path)
    for name in rng.choice([name for name, array in arrays.items() if array.size], n_trials):
        array = arrays[name].copy()
        cells, at = array.reshape(-1), rng.integers(array.size)
        way = rng.integers(4)
        if way == 0:
            array = array[1:] if array.ndim else array[None]
        elif way == 1 and array.dtype.kind in "fi":
            cells[at] = rng.choice(
                [np.nan, np.inf, -np.inf] if array.dtype.kind == "f" else [-1, 0]
            )
        elif way == 2:
            cells[[at, 0]] = cells[[0, at]]
        else:
            cells[at : at + 1].view(np.uint8)[rng.integers(array.itemsize)] ^= 1
        container.write(path, header, {k: [v] for k, v in (arrays | {name: array}).items()})
        n_refused += is_refused(path)
    assert n_refused > n_trials / 5
