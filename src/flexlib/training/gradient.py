"""The loss's gradient on one protein.

The solver and its gradient are NumPy's, so a step is three stages of compiled JAX around them.
"""

import os
from functools import partial
from itertools import count
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from flexlib.corpora.simulated import Simulated
from flexlib.models.springs.forward import (
    Array,
    Dropout,
    State,
    Weights,
    predict_stiffness,
    refine_rmsf,
)
from flexlib.models.springs.graph import Graph, build_graph
from flexlib.models.springs.topology import factor_network
from flexlib.training.loss import loss, make_targets
from flexlib.training.settings import Recipe

# Steps are too small to share among threads, and one thread adds in the same order everywhere.
os.environ.setdefault("PJRT_NPROC", "1")
os.environ.setdefault("JAX_PLATFORMS", "cpu")

_SMALLEST_PADDING = 80  # residues
_PADDING_GROWTH = 1.3


def _pad(values: np.ndarray, size: int, fill: float = 0) -> np.ndarray:
    padded = np.full((size, *values.shape[1:]), fill, values.dtype)
    padded[: len(values)] = values
    return padded


def _padded_size(n: int) -> int:
    """JAX compiles once per shape, so lengths are rounded up to a few."""
    size = _SMALLEST_PADDING
    while size < n:
        size = round(size * _PADDING_GROWTH / 16) * 16
    return size


def _dropout(rate: float, seed: Array) -> Dropout:
    key, calls = jax.random.key(seed, impl="rbg"), count()

    def drop(values: Array) -> Array:
        chance = jax.random.uniform(jax.random.fold_in(key, next(calls)), values.shape)
        return values * (chance >= rate) / (1 - rate)

    return drop


@partial(jax.jit, static_argnums=0)
def _before_solver(dropout: float, weights: Weights, graph: Graph, seed: Array) -> Any:
    """The stiffnesses and the state, and the function that carries their gradients back."""
    return jax.vjp(lambda w: predict_stiffness([w], graph, jnp, _dropout(dropout, seed)), weights)


@partial(jax.jit, static_argnums=0)
def _after_solver(recipe: Recipe, learned: Any, graph: Graph, targets: Array, seed: Array) -> Any:
    """The loss, and its gradients by the weights, the state and the variance."""

    def final_loss(weights: Weights, state: State, variance: Array) -> Array:
        outputs = refine_rmsf(weights, graph, state, variance, jnp, _dropout(recipe.dropout, seed))
        return loss(outputs, variance, targets, recipe)

    return jax.value_and_grad(final_loss, argnums=(0, 1, 2))(*learned)


@jax.jit
def _carry_back(pullback: Any, by_stiffness: Array, by_state: State, direct: Weights) -> Weights:
    (through_springs,) = pullback((by_stiffness, [by_state]))
    return jax.tree.map(jnp.add, direct, through_springs)


def loss_and_gradient(
    weights: Weights, example: Simulated, recipe: Recipe, rng: np.random.Generator
) -> tuple[Array, Weights]:
    """One member's loss on one protein, and its derivative by each weight."""
    graph, topology = build_graph(example.molecule, recipe.residue_inputs, recipe.edge_inputs)
    n = len(example.rmsf)
    size = _padded_size(n)
    graph = jax.device_put(Graph(*(_pad(part, size) for part in graph)))
    targets = _pad(make_targets(example, rng.random() < recipe.whole_chain), size, np.nan)
    first_seed, second_seed = rng.integers(2**31, size=2)

    (stiffness, (state,)), pullback = _before_solver(recipe.dropout, weights, graph, first_seed)
    variance = np.ones(size, np.float32)
    if recipe.solver:
        blocks = topology.blocks(np.asarray(stiffness)[:n])
        network = factor_network(topology.xyz, topology.pairs, blocks)
        variance[:n] = network.variance()
    learned = weights, state, variance
    value, gradients = _after_solver(recipe, learned, graph, targets, second_seed)
    by_weights, by_state, by_variance = gradients

    by_stiffness = np.zeros(stiffness.shape, np.float32)
    if recipe.solver:
        by_stiffness[:n] = topology.gradient(network, np.asarray(by_variance)[:n])
    return value, _carry_back(pullback, by_stiffness, by_state, by_weights)
