"""Arrays that are already on a card, with the strict namespace as the card."""

import pickle
import weakref

import numpy as np
import pyarrow
import pytest

from gputree import DecisionTreeRegressor
from gputree.kernels import cuda
from tests.cuda.cases import table
from tests.equality import assert_same_bits, assert_same_tree
from tests.strict import OnCard, download, strict

X, Y = table(300, missing=0.1)
WEIGHTS = np.linspace(0, 2, 300)


@pytest.fixture(autouse=True)
def space():
    with strict() as space:
        yield space


def tree(**parameters):
    return DecisionTreeRegressor(max_depth=3, **parameters)


@pytest.fixture
def expected():
    return tree(device="cpu").fit(X, Y, WEIGHTS)


def test_training_data_stays_on_the_card(space, expected):
    model = tree().fit(OnCard(X), OnCard(Y), OnCard(WEIGHTS))
    assert model.device_ == space.name
    assert set(space.uploads) <= {(1,)}
    assert space.largest_download <= model.tree_.node_count
    assert_same_tree(model, expected)


def test_host_input_is_uploaded_once(space):
    tree(device="cuda").fit(X, Y, WEIGHTS)
    assert sorted(shape for shape in space.uploads if shape != (1,)) == [(300,), (300, 1), (300, 4)]


@pytest.mark.parametrize("on_card", range(3))
@pytest.mark.parametrize(("device", "chosen"), [("auto", "strict"), ("cpu", "cpu")])
def test_inputs_may_live_apart(on_card, device, chosen, expected):
    inputs = [X, Y.tolist(), WEIGHTS]
    inputs[on_card] = OnCard(inputs[on_card])
    model = tree(device=device).fit(*inputs)
    assert model.device_ == chosen
    assert_same_tree(model, expected)


@pytest.mark.parametrize("device", ["auto", "cpu", "cuda"])
@pytest.mark.parametrize("method", ["predict", "apply"])
def test_the_answer_is_where_the_rows_are(device, method, expected):
    answer = getattr(tree(device=device).fit(X, Y, WEIGHTS), method)
    assert type(answer(X)) is np.ndarray
    assert_same_bits(answer(X), getattr(expected, method)(X))
    assert_same_bits(download(answer(OnCard(X))), answer(X))


def test_score_and_decision_path(expected):
    assert expected.score(OnCard(X), OnCard(Y), OnCard(WEIGHTS)) == expected.score(X, Y, WEIGHTS)
    assert (expected.decision_path(OnCard(X)) != expected.decision_path(X)).nnz == 0


def test_a_pickle_holds_no_device_array():
    model = tree().fit(OnCard(X), OnCard(Y))
    model.predict(OnCard(X))
    assert b"array_api_strict" not in pickle.dumps(model)


@pytest.mark.parametrize(
    ("dtype", "offset"), [(bool, 0), (np.int8, 0), (np.int32, 2**30), (np.uint64, 2**52)]
)
def test_integers_keep_their_precision(dtype, offset):
    values = (np.random.default_rng(0).integers(0, 4, X.shape) + offset).astype(dtype)
    y = Y.round().astype(np.int16)
    assert_same_tree(tree().fit(OnCard(values), OnCard(y), OnCard(2)), tree().fit(values, y, 2))


def spoiled(values, value):
    return np.where(np.arange(300) == 7, value, values)


@pytest.mark.parametrize(
    "inputs",
    [
        (X[:, 0], Y),
        (X[:0], Y[:0]),
        (X.astype(complex), Y),
        (2**53 + np.arange(600).reshape(300, 2) // 2 % 2, Y),
        (X, Y[1:]),
        (X, Y.reshape(300, 1, 1)),
        (X, Y.astype(complex)),
        (X, spoiled(Y, np.nan)),
        (X, np.c_[Y, spoiled(Y, -np.inf)]),
        (X, Y, spoiled(WEIGHTS, -1)),
        (X, Y, 0 * WEIGHTS),
        (X, Y, WEIGHTS[:, None]),
    ],
)
def test_bad_input_gets_the_hosts_error(inputs):
    with pytest.raises(ValueError) as on_host:
        tree().fit(*inputs)
    with pytest.raises(ValueError) as on_card:
        tree().fit(*map(OnCard, inputs))
    assert sorted(str(on_card.value).split()) == sorted(str(on_host.value).split())


@pytest.mark.parametrize("method", ["fit", "score"])
def test_a_memory_error_does_not_keep_a_converted_copy(method, space, expected):
    copies = []

    def convert_then_fail(function, *args):
        if copies:
            raise MemoryError
        matrix = function(*args)
        copies.append(weakref.ref(matrix))
        return matrix

    space.call = convert_then_fail
    with pytest.raises(MemoryError) as caught:
        getattr(expected.set_params(device="auto"), method)(OnCard(np.ones(X.shape, np.int32)), Y)
    assert caught.tb is not None and copies[0]() is None


def test_the_wrong_width_is_refused(expected):
    with pytest.raises(ValueError, match="X has 3 features"):
        expected.predict(OnCard(X[:, :3]))


@pytest.mark.parametrize("value", [pyarrow.array([1, None]), pyarrow.array([1]), np.ma.array([1])])
def test_host_arrays_that_speak_dlpack_are_on_no_card(value):
    assert cuda.card_of(value) is None
