import numpy as np
import pytest
from helpers import CHAIN, STORED
from hypothesis import given
from hypothesis import strategies as st

from flexlib.elastic.classic import STIFFNESS, anm, gnm, kirchhoff
from flexlib.elastic.modes import cross_correlation, slowest_modes
from flexlib.elastic.solver import GROUND, Network, breadth_first_levels, rigid_motions
from flexlib.structures.geometry import close_pairs


def random_network(seed, n):
    rng = np.random.default_rng(seed)
    xyz = np.cumsum(rng.normal(0.5, 2, (n, 3)), axis=0)
    pairs = np.stack(close_pairs(xyz, 8)[:2], axis=1)
    roots = rng.normal(size=(len(pairs), 3, 3))
    return xyz, pairs, roots @ roots.transpose(0, 2, 1), breadth_first_levels(n, pairs)


def dense_covariance(xyz, pairs, springs, _):
    hessian = np.zeros((len(xyz), 3, len(xyz), 3))
    for (i, j), block in zip(pairs, springs, strict=True):
        for a, b, sign in (i, i, 1), (j, j, 1), (i, j, -1), (j, i, -1):
            hessian[a, :, b] += sign * block
    identity, rigid = np.eye(3 * len(xyz)), rigid_motions(xyz)
    inverse = np.linalg.inv(hessian.reshape(identity.shape) + GROUND * identity)
    return (identity - rigid @ rigid.T) @ inverse @ (identity - rigid @ rigid.T)


@given(st.integers(0, 999), st.integers(8, 200))
def test_the_level_solver_equals_a_dense_inverse(seed, n):
    parts = random_network(seed, n)
    network, dense = Network(*parts), dense_covariance(*parts)
    np.testing.assert_allclose(
        network.variance(), dense.diagonal().reshape(n, 3).sum(axis=1), rtol=1e-6
    )
    np.testing.assert_allclose(network.respond(np.eye(3 * n)), dense, atol=1e-7)


def test_its_gradient_equals_finite_differences():
    xyz, pairs, springs, level = random_network(0, 150)
    weights, step = (
        np.random.default_rng(1).normal(size=150),
        random_network(0, 150)[2][::-1] * 1e-6,
    )
    ends = [weights @ Network(xyz, pairs, springs + s, level).variance() for s in (step, -step)]
    slope = Network(xyz, pairs, springs, level).gradient(weights)
    assert (slope * step).sum() == pytest.approx((ends[0] - ends[1]) / 2, rel=1e-4)


def test_anm_equals_prody():
    np.testing.assert_allclose(anm(CHAIN.ca).variance() * STIFFNESS, STORED.anm, rtol=1e-3)


def test_modes_and_correlations_equal_the_dense_ones():
    parts = random_network(3, 90)
    dense, network = dense_covariance(*parts), Network(*parts)
    values, vectors = np.linalg.eigh(dense)
    variances, modes = slowest_modes(network, 2)
    np.testing.assert_allclose(variances, values[:-3:-1], rtol=1e-5)
    assert abs(modes[0].ravel() @ vectors[:, -1]) == pytest.approx(1)
    traces = np.einsum("iaja->ij", dense.reshape(90, 3, 90, 3))
    expected = traces / np.sqrt(np.outer(traces.diagonal(), traces.diagonal()))
    np.testing.assert_allclose(
        cross_correlation(network, np.arange(0, 90, 2)), expected[::2, ::2], atol=1e-8
    )


def test_gnm_of_unconnected_pieces_is_the_pseudo_inverse():
    xyz = np.vstack([CHAIN.ca, CHAIN.ca[:30] + 100])
    expected = np.linalg.pinv(kirchhoff(xyz, 16), hermitian=True, rtol=1e-10).diagonal()
    np.testing.assert_allclose(gnm(xyz, 16), expected, atol=1e-10)
