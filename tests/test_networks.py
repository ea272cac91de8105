from concurrent.futures import ThreadPoolExecutor
from threading import Event

import numpy as np
import pytest
from helpers import CHAIN, STORED
from hypothesis import given
from hypothesis import strategies as st
from threadpoolctl import threadpool_info, threadpool_limits

from flexlib.elastic.classic import STIFFNESS, anm, gnm, kirchhoff
from flexlib.elastic.modes import cross_correlation, slowest_modes
from flexlib.elastic.solver import GROUND, Network, breadth_first_levels
from flexlib.elastic.superposition import Fit
from flexlib.elastic.threads import single_thread
from flexlib.structures.geometry import close_pairs, superpose


def random_network(seed, n):
    rng = np.random.default_rng(seed)
    xyz = np.cumsum(rng.normal(0.5, 2, (n, 3)), axis=0)
    pairs = np.stack(close_pairs(xyz, 8)[:2], axis=1)
    roots = rng.normal(size=(len(pairs), 3, 3))
    return xyz, pairs, roots @ roots.transpose(0, 2, 1), breadth_first_levels(n, pairs)


def random_fit(seed, n, groups):
    rng = np.random.default_rng(seed)
    group, fitted = np.arange(n) % groups, rng.random(n) < 0.5
    fitted[: 4 * groups] = True
    order = rng.permutation(n)
    return Fit(7 * group[order] - 3, fitted[order])


def dense_projection(xyz, fit):
    """Subtract from each group the shift and turn that fit its fitted nodes by least squares."""
    turns = np.stack([np.cross(axis, xyz) for axis in np.eye(3)], axis=2)
    motions = np.concatenate([np.tile(np.eye(3), (len(xyz), 1, 1)), turns], axis=2).reshape(-1, 6)
    projection = np.eye(len(motions))
    for group in set(fit.group):
        moved = np.flatnonzero(np.repeat(fit.group == group, 3))
        fitted = np.flatnonzero(np.repeat((fit.group == group) & fit.fitted, 3))
        projection[np.ix_(moved, fitted)] -= motions[moved] @ np.linalg.pinv(motions[fitted])
    return projection


def dense_inverse(xyz, pairs, springs, _):
    hessian = np.zeros((len(xyz), 3, len(xyz), 3))
    for (i, j), block in zip(pairs, springs, strict=True):
        for a, b, sign in (i, i, 1), (j, j, 1), (i, j, -1), (j, i, -1):
            hessian[a, :, b] += sign * block
    identity = np.eye(3 * len(xyz))
    return np.linalg.inv(hessian.reshape(identity.shape) + GROUND * identity)


def dense_covariance(xyz, *rest, fit=None):
    projection = dense_projection(xyz, fit or Fit.on(np.ones(len(xyz), bool)))
    return projection @ dense_inverse(xyz, *rest) @ projection.T


def per_node(covariance):
    return covariance.diagonal().reshape(-1, 3).sum(axis=1)


@given(st.integers(0, 999), st.integers(8, 200))
def test_the_level_solver_equals_a_dense_inverse(seed, n):
    parts = random_network(seed, n)
    network, dense = Network(*parts), dense_covariance(*parts)
    np.testing.assert_allclose(network.variance(), per_node(dense), rtol=1e-6)
    np.testing.assert_allclose(network.respond(np.eye(3 * n)), dense, atol=1e-7)


@given(st.integers(0, 999), st.integers(1, 40), st.integers(0, 5))
def test_any_fit_equals_a_dense_projection(seed, groups, outside):
    n = 4 * groups + 30
    parts, fit = random_network(seed, n + outside), random_fit(seed, n, groups)
    network, dense = Network(*parts).superposed(fit), dense_covariance(*parts, fit=fit)
    np.testing.assert_allclose(network.variance(), per_node(dense), rtol=1e-5)
    np.testing.assert_allclose(network.respond(np.eye(len(dense))), dense, rtol=1e-6, atol=1e-6)


def test_a_fit_gives_what_superposing_sampled_frames_gives():
    xyz, pairs, springs, level = random_network(5, 40)
    parts = xyz, pairs, 100 * springs, level
    whole = dense_covariance(*parts)
    moves = np.random.default_rng(0).multivariate_normal(np.zeros(120), whole, 20_000)
    frames = xyz + moves.reshape(-1, 40, 3)
    fit = Fit(np.arange(40) // 20, np.ones(40, bool))
    halves = [superpose(frames[:, fit.group == k], xyz[fit.group == k]) for k in (0, 1)]
    sampled = np.concatenate(halves, axis=1).var(axis=0).sum(axis=1)
    network = Network(*parts)
    np.testing.assert_allclose(network.superposed(fit).variance(), sampled, rtol=0.05)
    np.testing.assert_allclose(network.variance(), per_node(whole), rtol=1e-4)  # left as it was


def test_single_precision_holds_for_domains_on_a_long_linker():
    linker = CHAIN.ca[-1] + np.arange(1, 201)[:, None] * [3.8, 0, 0]
    xyz = np.vstack([CHAIN.ca, linker, CHAIN.ca - CHAIN.ca[0] + linker[-1] + [3.8, 0, 0]])
    i, j, distance = close_pairs(xyz, 10)
    in_linker = (np.arange(len(xyz)) >= 76) & (np.arange(len(xyz)) < 276)
    stiffness = np.where(in_linker[i] | in_linker[j], 0.05, (8 / distance) ** 4)
    axis = (xyz[i] - xyz[j]) / distance[:, None]
    springs = stiffness[:, None, None] * (axis[:, :, None] * axis[:, None] + 0.04 * np.eye(3))
    pairs = np.stack([i, j], axis=1)
    level, fit = breadth_first_levels(len(xyz), pairs), Fit(np.arange(352) // 176, ~in_linker)
    single = Network(xyz, pairs, springs.astype(np.float32), level).superposed(fit).variance()
    exact = per_node(dense_covariance(xyz, pairs, springs, level, fit=fit))
    np.testing.assert_allclose(single[~in_linker], exact[~in_linker], rtol=0.01)
    np.testing.assert_allclose(single, exact, rtol=0.02)


@pytest.mark.parametrize("fit", [Fit.on(np.ones(150, bool)), random_fit(0, 150, 3)])
def test_the_gradient_equals_finite_differences(fit):
    xyz, pairs, springs, level = random_network(0, 150)
    weights, step = np.random.default_rng(1).normal(size=150), springs[::-1] * 1e-6
    up, down, here = (
        Network(xyz, pairs, springs + change, level).superposed(fit) for change in (step, -step, 0)
    )
    expected = weights @ (up.variance() - down.variance()) / 2
    assert (here.gradient(weights) * step).sum() == pytest.approx(expected, rel=1e-4)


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


def test_modes_of_some_nodes_are_those_of_their_block_of_the_covariance():
    parts, fit = random_network(3, 90), Fit.on(np.arange(90) < 60)
    dense = dense_covariance(*parts, fit=fit)
    values, vectors = np.linalg.eigh(dense[:180, :180])
    (variance,), (mode,) = slowest_modes(Network(*parts).superposed(fit), 1, np.arange(60))
    assert variance == pytest.approx(values[-1], rel=1e-5)
    following = dense[:, :180] @ vectors[:, -1] / values[-1]
    following *= np.sign(following @ mode.ravel())
    np.testing.assert_allclose(mode.ravel(), following, atol=1e-5)


def test_threads_that_overlap_leave_blas_as_it_was():
    def blas_threads():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    entered, first_left = Event(), Event()

    def second():
        with single_thread():
            entered.set()
            first_left.wait(60)

    with threadpool_limits(2, "blas"), ThreadPoolExecutor() as pool:
        with single_thread():
            inside = pool.submit(second)
            entered.wait(60)
            assert blas_threads() == {1}
        first_left.set()
        inside.result()
        assert blas_threads() == {2}
