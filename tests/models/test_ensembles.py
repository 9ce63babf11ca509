import numpy as np
import pytest

from nichecraft import metrics
from nichecraft.metrics.discrimination import spearman
from nichecraft.models import DefaultEnsemble, Ensemble
from nichecraft.models.default import JointPart
from nichecraft.models.joint import fit_joint
from nichecraft.models.scorers.additive import VALUE, Additive, Term
from nichecraft.models.scorers.composite import Blend

MEMBERS = ["glm_lasso", "gam", "maxent_cloglog", "brt", "rf_down"]


def test_the_papers_rule_on_its_own_members(reference):
    columns = reference.predictions.select(MEMBERS).to_numpy()
    ensemble = Ensemble(members=[Ensemble()])
    readers = [Additive.of([Term(VALUE, at, 1.0)], 0, 5, "identity") for at in range(5)]
    ensemble.members_ = [type("Member", (), {"scorer_": reader}) for reader in readers]
    ensemble.scorer_, ensemble.class_labels_, ensemble.n_features_in_ = readers[0], {}, 5
    scores = ensemble.rescale_over(columns).predict_proba(columns)[:, 1]
    np.testing.assert_allclose(scores, reference.predictions["ensemble"], atol=1e-5)


def test_the_refitted_ensemble_follows_the_papers(reference):
    ensemble = Ensemble(categorical=reference.categorical).fit(reference.X, reference.y)
    stored = ensemble.predict_proba(reference.X_test)
    np.testing.assert_array_equal(ensemble.predict_proba(reference.X_test[:7]), stored[:7])
    scores = ensemble.rescale_over(reference.X_test).predict_proba(reference.X_test)[:, 1]
    assert np.abs(scores - reference.predictions["ensemble"].to_numpy()).mean() < 0.025


def test_blends():
    scores = np.array([[0.2, 0.9], [0.4, 0.1], [0.9, 0.5]])
    assert Blend(np.ones(3))(scores) == pytest.approx([0.5, 0.5])
    assert Blend(np.ones(3), median=True)(scores) == pytest.approx([0.4, 0.5])
    assert Blend(np.array([3.0, 1, 0]))(scores) == pytest.approx([0.25, 0.7])
    assert Blend(np.ones(3), np.full(3, 0.45))(scores) == pytest.approx([0.3, 1.4 / 3])


def community(seed, rare=6):
    """Nine common species that like one end of a hidden gradient or the other, and a rare one."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(3000, 10))
    gradient = X[:, :3].sum(axis=1) / 3**0.5
    slopes, counts = np.append(np.linspace(-2, 2, 9), 1.5), [300] * 9 + [rare]
    chances = np.exp(np.outer(slopes, gradient))
    sites = [rng.choice(3000, n, False, p / p.sum()) for p, n in zip(chances, counts, strict=True)]
    return X, gradient, np.concatenate(sites), np.repeat(np.arange(10), counts)


def test_a_rare_species_borrows_from_the_common_ones():
    gains = []
    for seed in range(4):
        X, gradient, site, species = community(seed)
        joint = fit_joint(
            X[site],
            site,
            species,
            np.ones(len(site)),
            np.zeros(10, bool),
            np.random.default_rng(0),
            (X, np.ones(len(X))),
        )
        rows, y = np.vstack([X[site[species == 9]], X]), np.repeat([1, 0], [6, len(X)])
        alone, together = DefaultEnsemble(), DefaultEnsemble()
        together.joint = JointPart(joint.of(9), True)
        gains.append(
            np.diff(
                [
                    spearman(m.fit(rows, y).predict_proba(X)[:, 1], gradient)
                    for m in (alone, together)
                ]
            )
        )
    assert np.mean(gains) > 0.1


def test_the_default_is_a_quarter_at_an_average_place_whatever_the_prevalence():
    rng = np.random.default_rng(0)
    land = rng.uniform(size=(4000, 3))
    for presences in (100, 1000):
        found = rng.uniform(size=(presences, 3))
        found[:, 0] = np.sqrt(found[:, 0])  # twice as dense at 1, and average at 0.5
        y = np.repeat([1, 0], [presences, len(land)])
        scores = DefaultEnsemble().fit(np.vstack([found, land]), y).predict_proba(land)[:, 1]
        assert scores[np.abs(land[:, 0] - 0.5) < 0.05].mean() == pytest.approx(0.25, abs=0.05)
        assert metrics.cor(land[:, 0] > 0.5, scores) > 0.5


def test_maxents_share_of_a_large_background_gives_the_same_niche(monkeypatch):
    rng = np.random.default_rng(0)
    land = rng.normal(size=(10_000, 3))
    density = np.exp(-(((land[:, :2] - 1) / 0.3) ** 2).sum(axis=1) / 2)
    found = land[rng.choice(len(land), 300, p=density / density.sum())]
    X, y = np.vstack([found, land]), np.repeat([1, 0], [300, len(land)])
    some = DefaultEnsemble().fit(X, y).scorer_.members[0]
    monkeypatch.setattr("nichecraft.models.maxent.rough._BACKGROUND", len(land))
    whole = DefaultEnsemble().fit(X, y).scorer_.members[0]
    np.testing.assert_array_equal(some.limits, whole.limits)
    assert 0 < np.abs(some(found.T) - whole(found.T)).mean() < 0.01


@pytest.mark.parametrize(("predictors", "classes"), [(60, 0), (6, 60)])
def test_boosted_trees_help_among_many_predictors_or_classes(monkeypatch, predictors, classes):
    rng = np.random.default_rng(0)
    land = rng.normal(size=(4000, predictors))
    log_density = -((land[:, 1] - 0.8) ** 2) / 2
    if classes:
        land[:, 0] = codes = rng.integers(classes, size=len(land))
        log_density += rng.normal(size=classes)[codes]
    density = np.exp(log_density)
    found = land[rng.choice(len(land), 200, p=density / density.sum())]
    X, y = np.vstack([found, land[:2000]]), np.repeat([1, 0], [200, 2000])

    def agreement():
        model = DefaultEnsemble(categorical=[0] if classes else None).fit(X, y)
        return spearman(model.predict_proba(land[2000:])[:, 1], density[2000:])

    with_them = agreement()
    monkeypatch.setattr("nichecraft.models.default._MANY_COLUMNS", 1000)
    assert with_them > agreement() + 0.03
