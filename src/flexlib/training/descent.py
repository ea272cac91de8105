"""Fitting the spring network by gradient descent. The only module that needs JAX."""

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import count
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

from flexlib.corpora.corpus import Protein
from flexlib.models.springs.forward import (
    Array,
    Dropout,
    Weights,
    predict_stiffness,
    refine_rmsf,
    shapes,
)
from flexlib.models.springs.graph import Graph, build_graph
from flexlib.structures.chain import Chain
from flexlib.structures.residues import OXYGEN
from flexlib.training.settings import Recipe

# Steps are too small to share among threads, and one thread adds in the same order everywhere.
os.environ.setdefault("PJRT_NPROC", "1")


def _pad(values: np.ndarray, size: int, fill: float = 0) -> np.ndarray:
    padded = np.full((size, *values.shape[1:]), fill, values.dtype)
    padded[: len(values)] = values
    return padded


def _padded_size(n: int) -> int:
    """JAX compiles once per shape, so lengths are rounded up to a few."""
    size = 80
    while size < n:
        size = round(size * 1.4 / 16) * 16
    return size


def _augment(chain: Chain, recipe: Recipe, rng: np.random.Generator) -> Chain:
    """Hide atoms and shake the rest, as in the files that users bring."""
    atoms, draw = chain.atoms.copy(), rng.random()
    if draw < recipe.hide_atoms:
        atoms = chain.trace().atoms
    elif draw < 1.25 * recipe.hide_atoms:  # some side chains, or all
        atoms[rng.random(len(atoms)) < rng.choice([0.1, 1]), OXYGEN + rng.integers(3) :] = np.nan
    return replace(chain, atoms=atoms + rng.normal(size=atoms.shape) * recipe.noise * rng.random())


def _targets(protein: Protein) -> np.ndarray:
    """RMSF and the standardised log B-factor; NaN where unknown."""
    b = np.full(len(protein.chain), np.nan)
    if protein.chain.crystallographic:
        b = np.log(protein.chain.bcolumn.clip(1))
        b = (b - b.mean()) / (b.std() + 1e-6)
    return np.stack([protein.rmsf.clip(0.05), b], axis=1).astype(np.float32)


def _loss(output: Array, variance: Array, targets: Array, recipe: Recipe) -> Array:
    known = jnp.isfinite(targets)
    weight, b_weight = (known / jnp.maximum(known.sum(axis=0), 1)).T
    rmsf, b = jnp.where(known, targets, 1).T

    def misfit(log_rmsf: Array) -> Array:
        predicted = jnp.exp(log_rmsf)
        x, y = predicted - weight @ predicted, rmsf - weight @ rmsf
        r = weight @ (x * y) / jnp.sqrt((weight @ x**2) * (weight @ y**2) + 1e-9)
        huber = weight @ optax.huber_loss(log_rmsf, jnp.log(rmsf), delta=0.2) / 0.2
        rms = jnp.sqrt(weight @ (predicted - rmsf) ** 2 + 1e-6)
        return (1 - r) + recipe.log_weight * huber + recipe.rms_weight * rms

    log_rmsf, log_error, log_b = output.T
    error = jnp.abs(jax.lax.stop_gradient(log_rmsf) - jnp.log(rmsf))
    return (
        misfit(log_rmsf)
        + recipe.spring_weight * misfit(0.5 * jnp.log(variance))
        + recipe.bfactor_weight * b_weight @ optax.huber_loss(log_b, b)
        + 0.05 * weight @ (error * jnp.exp(-log_error) + log_error)  # Laplace likelihood
    )


def _dropout(rate: float, seed: Array) -> Dropout:
    key, calls = jax.random.key(seed, impl="rbg"), count()

    def drop(values: Array) -> Array:
        chance = jax.random.uniform(jax.random.fold_in(key, next(calls)), values.shape)
        return values * (chance >= rate) / (1 - rate)

    return drop


# The solver and its gradient are NumPy's, so a step is three compiled stages around them.
@partial(jax.jit, static_argnums=0)
def _before(dropout: float, weights: Weights, graph: Graph, seed: Array) -> Any:
    return jax.vjp(lambda w: predict_stiffness([w], graph, jnp, _dropout(dropout, seed)), weights)


@partial(jax.jit, static_argnums=0)
def _after(recipe: Recipe, learned: Any, graph: Graph, targets: Array, seed: Array) -> Any:
    def loss(weights: Weights, states: Any, variance: Array) -> Array:
        outputs = refine_rmsf(
            [weights], graph, states, variance, jnp, _dropout(recipe.dropout, seed)
        )
        return _loss(outputs[0], variance, targets, recipe)

    return jax.grad(loss, argnums=(0, 1, 2))(*learned)


@jax.jit
def _back(pullback: Any, by_stiffness: Array, by_states: Any, slope: Weights) -> Weights:
    return jax.tree.map(jnp.add, slope, pullback((by_stiffness, by_states))[0])


def gradient(
    weights: Weights, protein: Protein, recipe: Recipe, rng: np.random.Generator
) -> Weights:
    """The loss's gradient on one randomly altered protein."""
    graph, frame = build_graph(_augment(protein.chain, recipe, rng))
    n, size = len(protein.chain), _padded_size(len(protein.chain))
    graph = jax.device_put(Graph(*(_pad(part, size) for part in graph)))
    (stiffness, states), pullback = _before(recipe.dropout, weights, graph, rng.integers(2**31))
    network = frame.network(np.asarray(stiffness)[:n]) if recipe.solver else None
    variance = _pad(network.variance(), size, 1) if network else np.ones(size, np.float32)
    learned, targets = (weights, states, variance), _pad(_targets(protein), size, np.nan)
    slope, by_states, by_variance = _after(recipe, learned, graph, targets, rng.integers(2**31))
    by_stiffness = np.zeros(stiffness.shape, np.float32)
    if network:
        by_stiffness[:n] = frame.gradient(network, np.asarray(by_variance)[:n])
    return _back(pullback, by_stiffness, by_states, slope)


def _initial(chain: Chain, recipe: Recipe, rng: np.random.Generator) -> Weights:
    graph, weights = build_graph(chain)[0], {}
    sizes = recipe.width, recipe.edge_width, recipe.layers_before, recipe.layers_after
    for name, shape in shapes(graph.nodes.shape[1], graph.edges.shape[2], *sizes).items():
        gain = 0.1 if name.endswith(("out", "springs", "whole")) else 0.8
        weights[name] = (rng.normal(size=shape) * gain / shape[0] ** 0.5).astype(np.float32)
        weights[f"{name}.bias"] = np.zeros(shape[1], np.float32)
    return weights


def fit_ensemble(proteins: Sequence[Protein], recipe: Recipe) -> list[dict[str, np.ndarray]]:
    """Fit each member on its own. Trained together they would lean on one another's springs."""
    # A long chain costs as much as many short ones, so it is visited less often.
    lengths = np.array([len(protein.chain) for protein in proteins])
    odds = np.minimum(1, (max(recipe.long_chain, lengths.min()) / lengths) ** 1.5)
    steps = round(recipe.epochs * odds.sum())
    warm = steps // 30 + 1
    rate = optax.warmup_cosine_decay_schedule(0, recipe.rate, warm, steps + warm, recipe.rate / 10)
    muon = optax.contrib.muon(rate, weight_decay=recipe.decay, consistent_rms=0.2, ns_steps=4)
    optimiser = optax.chain(optax.clip_by_global_norm(4.0), muon)
    novelty = min(1.0, 1 / (recipe.averaging * steps))

    @jax.jit
    def update(weights: Any, average: Any, state: Any, slope: Any) -> Any:
        change, state = optimiser.update(slope, state, weights)
        weights = optax.apply_updates(weights, change)
        return weights, optax.incremental_update(weights, average, novelty), state

    members = []
    for rng in np.random.default_rng(recipe.seed).spawn(recipe.members):
        weights = average = _initial(proteins[0].chain, recipe, rng)
        state = optimiser.init(weights)
        for _ in range(recipe.epochs):
            for index in rng.permutation(np.flatnonzero(rng.random(len(odds)) < odds)):
                slope = gradient(weights, proteins[index], recipe, rng)
                weights, average, state = update(weights, average, state, slope)
        members.append({name: np.asarray(value) for name, value in average.items()})
    return members
