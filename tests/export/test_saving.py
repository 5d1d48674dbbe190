"""Files and pickles give back the whole model."""

import copy
import datetime
import enum
import io
import os
import pickle
import stat
import subprocess
import sys
from decimal import Decimal

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from sklearn.base import BaseEstimator, clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import Ridge

import gputree
from gputree.estimators.layouts import LAYOUTS
from tests.export.models import answers, assert_same, labels, table

X, Y = table()
NUMBERS = X[["x", "step"]].to_numpy()
UNSEEN = table(60, seed=1, n_shops=7)[0]


class Colour(enum.StrEnum):
    BLUE, RED = "blue", "red"


class Stump(gputree.DecisionTreeRegressor):
    def __init__(self, note="mine"):
        super().__init__(max_depth=1)
        self.note = note


def reloaded(model, path):
    model.save(path)
    return gputree.load(path)


def repickled(model, path=None):
    return pickle.loads(pickle.dumps(model))


def mapped(model, path):
    joblib.dump(model, path)
    return joblib.load(path, mmap_mode="r")


BOTH = pytest.mark.parametrize("restore", [reloaded, repickled])


def test_every_public_estimator_has_a_layout():
    public = (getattr(gputree, name) for name in gputree.__all__)
    kinds = {k.__name__ for k in public if isinstance(k, type) and issubclass(k, BaseEstimator)}
    assert kinds == set(LAYOUTS)


@pytest.mark.parametrize("restore", [reloaded, repickled, mapped])
def test_the_whole_model_comes_back(model, restore, path):
    expected, twin = answers(model, UNSEEN), restore(model, path)
    assert_same(twin, model)
    assert_same(answers(twin, UNSEEN), expected)
    assert_same(answers(twin, pl.from_pandas(UNSEEN[UNSEEN.columns[::-1]])), expected)


def test_the_same_model_gives_the_same_bytes(model, path):
    twin, first = reloaded(model, path), path.read_bytes()
    twin.save(str(path))
    assert path.read_bytes() == first


def test_a_pickle_names_only_the_public_class_and_numpy(model):
    named = set()

    class Recorder(pickle.Unpickler):
        def find_class(self, module, name):
            named.add((module, name))
            return super().find_class(module, name)

    getattr(model, "estimators_", None)
    Recorder(io.BytesIO(pickle.dumps(model))).load()
    assert ("gputree", type(model).__name__) in named
    assert all(module == "gputree" or module.startswith("numpy") for module, _ in named)
    assert model.__getstate__()["extras"] == {}, "add the attribute to the estimator's layout"


def test_a_newer_pickle_is_refused(models):
    state = models["DecisionTreeRegressor"].__getstate__() | {"version": 2}
    with pytest.raises(ValueError, match=r"pickled DecisionTreeRegressor is from a newer.*Upgrade"):
        gputree.DecisionTreeRegressor().__setstate__(state)


def test_a_parameter_that_the_state_lacks_takes_its_default(models):
    state, twin = models["DecisionTreeRegressor"].__getstate__(), Stump.__new__(Stump)
    del state["model"]["parameters"]["ccp_alpha"]
    twin.__setstate__(state)
    assert twin.ccp_alpha == 0.0


@BOTH
@pytest.mark.filterwarnings("ignore:.*drawn by every tree")
@pytest.mark.parametrize("name", [name for name in LAYOUTS if name[0] in "RG"])
def test_a_warm_start_goes_on_as_without_the_pause(models, name, restore, path):
    y = labels(Y) if "Classifier" in name else Y
    model = clone(models[name]).set_params(warm_start=True).fit(X, y)
    twin = restore(model, path)
    for each in (model, twin):
        each.set_params(n_estimators=15).fit(X, y)
    assert_same(twin, model)


@BOTH
def test_reports_rules_and_samples_survive(models, restore, path):
    tree, forest = models["DecisionTreeRegressor"], models["RandomForestRegressor"]
    assert gputree.export_text(restore(tree, path)) == gputree.export_text(tree)
    tree = clone(tree).fit(NUMBERS, Y)
    reports = [str(m.split_report(NUMBERS, Y, n_resamples=5)) for m in (restore(tree, path), tree)]
    assert reports[0] == reports[1]
    assert_same(restore(forest, path).estimators_samples_, forest.estimators_samples_)
    assert_same(restore(forest[3], path), forest[3])
    assert forest[3].__getstate__()["extras"] == {}


@BOTH
@pytest.mark.parametrize(
    "names",
    [
        np.array([40, -2, 7], np.int16),
        np.array([False, True]),
        np.array([1.0]),
        np.array([b"a", b"\xff"]),
        np.array(["a", "\U0001f333"], "T"),
        np.array(["nan", "\ud800"], object),
        np.array([2**70, 2**71], object),
        np.array(["2020-01-01", "2021-01-01"], "M8[D]"),
        np.array([datetime.date(2020, 1, 1), datetime.date(2021, 1, 1)]),
        np.array([Decimal("1.10"), Decimal("2")]),
    ],
    ids=lambda names: f"{names.dtype}-{type(names[0]).__name__}",
)
def test_labels_keep_their_type(names, restore, path):
    y = names[np.arange(len(Y)) % len(names)]
    for model in (
        gputree.DecisionTreeClassifier(),
        gputree.GradientBoostingClassifier(n_estimators=1),
    ):
        assert_same(restore(model.fit(NUMBERS, y), path), model)


@BOTH
def test_several_outputs(restore, path):
    words, values = np.c_[labels(Y), labels(-Y, ("a", "b"))], np.c_[Y, -Y, Y * Y]
    forest = {"n_estimators": 20, "max_depth": 2, "oob_score": True, "max_samples": 30}
    for model, y in [
        (gputree.RandomForestClassifier(**forest, class_weight=[{"low": 2}, {"a": 3}]), words),
        (gputree.RandomForestRegressor(**forest), values),
        (gputree.DetrendedRegressor(gputree.DecisionTreeRegressor(), ("x", "step")), values),
    ]:
        twin = restore(model.fit(X, y), path)
        assert_same(twin, model)
        assert_same(answers(twin, UNSEEN), answers(model, UNSEEN))


@BOTH
@pytest.mark.parametrize("scale", [0.0, 1e-300, 1e170])
@pytest.mark.parametrize("name", [name for name in LAYOUTS if name.endswith("Regressor")][:3])
def test_extreme_models_pass_the_checks(models, name, scale, restore, path):
    values = np.c_[NUMBERS, np.where(Y > 5, np.inf, -np.inf), np.full(len(Y), np.nan)]
    model = type(models[name])(max_bins=16, random_state=0)
    model.set_params(**{"n_estimators": 3} if hasattr(model, "n_estimators") else {})
    model.fit(values, Y * scale, np.geomspace(1e-9, 1e9, len(Y)))
    assert_same(restore(model, path), model)


@BOTH
def test_parameters_keep_their_types(restore, path):
    model = gputree.GradientBoostingRegressor(
        n_estimators=np.int64(2),
        learning_rate=np.float32(0.3),
        subsample=0.5,
        random_state=np.random.RandomState(4),
        monotonic_cst=np.array([0, 0, 0, 0, 1, -1]),
        categorical_features={"town", "shop"},
    )
    assert_same(restore(model.fit(X, Y), path), model)


def test_a_file_holds_other_collections_as_lists(path):
    model = gputree.DecisionTreeRegressor(categorical_features=X.columns[[1, 3]]).fit(X, Y)
    assert reloaded(model, path).categorical_features == ["town", "shop"]
    assert isinstance(repickled(model).categorical_features, pd.Index)


def test_zoned_labels_come_back_as_equal_times(path):
    times = pd.Series(pd.date_range("2020", periods=2, tz="Europe/Paris"))
    model = gputree.DecisionTreeClassifier().fit([[0], [1]], times)
    assert reloaded(model, path).predict([[0], [1]]).tolist() == times.tolist()


@pytest.mark.parametrize(
    ("model", "y", "complaint"),
    [
        (gputree.RandomForestRegressor(30, max_depth=1, oob_score=np.dot), Y, "oob_score=True"),
        (gputree.DetrendedRegressor(Ridge(), 0), Y, r"Ridge\(\), in parameters/estimator"),
        (gputree.DecisionTreeClassifier(), pd.Series([*Colour] * 60, dtype=object), "labels"),
        (Stump(), Y, "class Stump"),
    ],
)
def test_code_is_refused_by_a_file_and_kept_by_a_pickle(model, y, complaint, path):
    model = clone(model).fit(NUMBERS if hasattr(model, "kernels") else NUMBERS[:, 1:], y)
    with pytest.raises(ValueError, match=f"holds no code.*{complaint}.*ickle"):
        model.save(path)
    assert not os.listdir(path.parent)
    assert_same(repickled(model), model)


def test_a_pickle_keeps_what_others_attached():
    with sklearn.config_context(enable_metadata_routing=True):
        model = gputree.DecisionTreeRegressor().set_fit_request(sample_weight="w")
        model.owner = "sales"
        twin = repickled(model)
        assert twin.owner == "sales"
        assert twin.get_metadata_routing().fit.requests["sample_weight"] == "w"


def test_an_unfitted_model_pickles_but_does_not_save(model, path):
    blank = clone(model)
    assert_same(copy.deepcopy(blank), blank)
    with pytest.raises(NotFittedError):
        blank.save(path)


def test_a_model_from_a_gpu_predicts_without_cupy(path):
    model = gputree.RandomForestRegressor(3, kernels="portable", random_state=0).fit(NUMBERS, Y)
    expected = model.predict(NUMBERS[-3:]).tolist()
    model.device = model.device_ = "cuda:0"  # all that a fit on a card leaves different
    model.save(path)
    script = f"""
import pickle, sys
sys.modules["cupy"] = sys.modules["cupyx"] = None
import gputree
from math import nan
for model in gputree.load(sys.argv[1]), pickle.load(sys.stdin.buffer):
    assert model.predict({NUMBERS[-3:].tolist()}).tolist() == {expected}
"""
    subprocess.run([sys.executable, "-c", script, path], input=pickle.dumps(model), check=True)


@pytest.mark.parametrize("error", [OSError(28, "No space left on device"), KeyboardInterrupt()])
def test_a_failed_save_leaves_the_old_file(models, path, monkeypatch, error):
    def fail(descriptor):
        raise error

    path.write_bytes(b"old")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(type(error)):
        models["DecisionTreeRegressor"].save(path)
    assert path.read_bytes() == b"old"
    assert os.listdir(path.parent) == [path.name]


def test_saving_keeps_links_and_permissions(models, path):
    path.touch(0o600)
    link = path.with_name("latest")
    link.symlink_to(path)
    models["DecisionTreeRegressor"].save(link)
    assert link.is_symlink()
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert gputree.load(path).get_depth() == 5


def test_a_bad_path_is_named(models, path):
    with pytest.raises(FileNotFoundError, match=r"model\.gputree/inner"):
        models["DecisionTreeRegressor"].save(path / "inner")
    with pytest.raises(ValueError, match="not a regular file"):
        models["DecisionTreeRegressor"].save(path.parent)
    with pytest.raises(FileNotFoundError):
        gputree.load(path)
