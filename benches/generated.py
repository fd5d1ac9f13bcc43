"""Seeded problems that can be learned, but whose classes overlap as real ones do."""

from __future__ import annotations

import os
from typing import Any

import numpy as np
import scipy.sparse
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import OneHotEncoder

from workloads import Split, standardized

QUERIES = 5000
LATENT = 20


def _random(stream: int) -> np.random.Generator:
    """`SEED` in the environment gives other data of the same shapes."""
    return np.random.default_rng([int(os.environ.get("SEED", "0")), stream])


def _split(x: Any, y: np.ndarray, rows: int) -> Split:
    return x[:rows], y[:rows].astype(float), x[rows:]


def dense(
    rows: int, features: int = 20, classes: int = 2, clusters: int = 8, distance: float = 5.6
) -> Split:
    """Each class is a mixture of Gaussians, with centres about `distance` deviations apart."""
    random, total, latent = _random(0), rows + QUERIES, min(features, LATENT)
    centres = random.normal(0, distance / np.sqrt(2 * latent), (classes * clusters, latent))
    cluster = random.permutation(total) % len(centres)
    x = centres[cluster] + random.normal(size=(total, latent))
    if features > latent:
        x = x @ random.normal(0, latent**-0.5, (latent, features))
        x += random.normal(0, 0.5, x.shape)
    x, y, queries = standardized(*_split(x, cluster % classes, rows))
    # Four decimals keep the text formats at a usual length.
    return x.round(4), y, queries.round(4)


def linear(rows: int) -> Split:
    return dense(rows, clusters=1, distance=3.5)


def regression(rows: int) -> Split:
    random = _random(1)
    x = random.normal(size=(rows + QUERIES, LATENT)).round(4)
    y = np.sin(x @ random.normal(0, LATENT**-0.5, (LATENT, 3))).sum(axis=1)
    return _split(x, y + random.normal(0, 0.1, len(y)), rows)


def gram(rows: int) -> Split:
    x, y, queries = dense(rows)
    return rbf_kernel(x), y, rbf_kernel(queries, x)


def one_hot(rows: int, features: int, columns: int = 15) -> Split:
    """Category columns with a few common levels and many rare ones."""
    random, levels = _random(2), features // columns
    cells = (levels * random.random((rows + QUERIES, columns)) ** 3).astype(int)
    x = OneHotEncoder(categories=[np.arange(levels)] * columns).fit_transform(cells)
    score = x @ random.normal(size=x.shape[1]) + random.normal(size=len(cells))
    return _split(x, score > np.median(score), rows)


def text(rows: int, features: int, words: int = 80) -> Split:
    """TF-IDF of documents whose words follow Zipf's law, a tenth of them in the topic's order."""
    random, total = _random(3), rows + QUERIES
    y = random.integers(2, size=total)
    ranks = (features ** random.random((total, words))).astype(int)
    topics = np.array([random.permutation(features) for _ in range(2)])
    drawn = np.where(random.random(ranks.shape) < 0.1, topics[y[:, None], ranks], ranks)
    cells = (np.arange(total).repeat(words), drawn.ravel())
    counts = scipy.sparse.csr_matrix((np.ones(drawn.size), cells), (total, features))
    return _split(TfidfTransformer(sublinear_tf=True).fit_transform(counts), y, rows)
