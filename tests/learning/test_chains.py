"""The learner's sums and gradients, against listing every path."""

from collections import Counter
from itertools import product

import numpy as np
import pytest

from edgegram.learning import linear
from edgegram.learning.kernels.chains import list_spans
from edgegram.learning.kernels.spelling import END, START
from edgegram.learning.linear import Linear, Sites
from edgegram.learning.words import Words


def random_model(rng, is_tagger, tracks, lengths):
    count, keys = sum(lengths), np.arange(1, 20, 2, dtype=np.int32)
    rows = Linear.rows_of(is_tagger, tracks, len(keys), 3)[-1]
    weights = rng.normal(0, 0.08, (rows, sum(tracks))).astype("f4")
    weights[0] = 0
    model = Linear(is_tagger, tracks, keys, np.array([[0] * 3, [2] * 3], "f4"), weights)
    features = rng.choice(np.arange(1, 26, 2, dtype=np.int32), 2 * count)
    states = rng.normal(size=(count, 3)).astype("f4")
    return model, Sites(features, 2 * np.arange(count + 1), np.cumsum([0, *lengths]), states)


@pytest.mark.parametrize("seed", range(3))
def test_a_span_has_the_probability_of_the_paths_that_hold_it(seed):
    model, sites = random_model(np.random.default_rng(seed), True, (5,), [4, 0, 1])
    ((_, paths, odds),) = linear._Inputs(model, sites).paths(model.weights)
    expected, total = Counter(), 0.0
    for tags in product(range(5), repeat=4):
        weight = np.prod([paths.moves[a, b] for a, b in zip((0, *tags), tags, strict=False)])
        total += (weight := weight * odds[range(4), tags].prod())
        for first in (at for at, tag in enumerate(tags) if tag % 2):
            last = first
            while last < 3 and tags[last + 1] == tags[first] + 1:
                last += 1
            expected[tags[first] // 2, first, last] += weight
    spans = np.empty((200, 5))
    count = list_spans(
        paths.odds, paths.moves, sites.chains, paths.before, paths.after, 1e-9, spans
    )
    found = {tuple(map(int, row[1:4])): row[4] for row in spans[:count] if row[0] == 0}
    assert found == pytest.approx({key: x / total for key, x in expected.items() if x}, abs=1e-6)


@pytest.mark.parametrize(("is_tagger", "lengths"), [(True, [4, 0, 3]), (False, [1] * 6)])
def test_the_gradient_is_the_slope_of_the_loss(is_tagger, lengths):
    rng = np.random.default_rng(0)
    model, sites = random_model(rng, is_tagger, (5, 3), lengths)
    allowed = rng.random((sum(lengths), 8)) < 0.4
    allowed[:, [0, 5]] = True
    inputs = linear._Inputs(model, sites)
    gradient = inputs.loss(model.weights, allowed)[1]
    for _ in range(5):
        way = rng.normal(0, 1e-3, model.weights.shape).astype("f4")
        higher, lower = (inputs.loss(model.weights + x, allowed)[0] for x in (way, -way))
        assert (higher - lower) / 2 == pytest.approx(np.vdot(gradient, way), abs=2e-4)


def test_words_are_cut_in_any_script():
    texts = ["Zoë's 250g,\r\n\u00a0Cafe\u0301", "", "東京へ ٣٤ 😀"]
    words = Words(texts)
    found = [[x[a:b] for a, b in words.of(n)[:, [START, END]]] for n, x in enumerate(texts)]
    assert found == [["Zoë", "'", "s", "250", "g", ",", "Cafe\u0301"], [], [*"東京へ", "٣٤", "😀"]]
