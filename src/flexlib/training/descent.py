"""Fitting one member of the spring model by gradient descent, a protein a step."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import jax
import numpy as np
import optax

from flexlib.corpora.protein import Protein
from flexlib.corpora.simulated import as_resolved, as_simulated
from flexlib.elastic.threads import single_thread
from flexlib.models.springs.forward import Outputs
from flexlib.models.springs.graph import build_graph
from flexlib.structures.molecule import Molecule
from flexlib.training.augmentation import augment
from flexlib.training.gradient import loss_and_gradient
from flexlib.training.settings import Recipe

_WARM_UP = 1 / 30  # the share of steps over which the learning rate rises
_FINAL_RATE = 0.1  # as a share of the highest
_LARGEST_GRADIENT = 4.0
_INNER_GAIN, _OUTPUT_GAIN = 0.8, 0.1  # of the initial weights; outputs start near zero
_LONG_CHAIN_POWER = 1.5


def _layer_shapes(molecule: Molecule, recipe: Recipe) -> dict[str, tuple[int, int]]:
    """The linear maps of one member, by the names that the forward pass looks for."""
    graph, _ = build_graph(molecule, recipe.residue_inputs, recipe.edge_inputs)
    width, edge_width = recipe.width, recipe.edge_width
    shapes = {
        "node": (graph.nodes.shape[1], width),
        "edge": (graph.edges.shape[2], edge_width),
        "springs": (edge_width, 2),
        "profile": (2 if recipe.pooling else 1, width),
        "out": (width, len(Outputs._fields)),
    }
    before = [f"before{i}" for i in range(recipe.layers_before)]
    after = [f"after{i}" for i in range(recipe.layers_after)]
    for layer in before + after:
        shapes[f"{layer}.ends"] = width, 2 * edge_width
        shapes[f"{layer}.edge"] = edge_width, edge_width
        shapes[f"{layer}.mix"] = 3 * width + edge_width, width
        shapes[f"{layer}.out"] = width, width
        if recipe.pooling:
            shapes[f"{layer}.whole"] = width, width
    return shapes


def initial_weights(
    molecule: Molecule, recipe: Recipe, rng: np.random.Generator
) -> dict[str, np.ndarray]:
    """Random weights that leave the springs near their base. Any molecule gives the shapes."""
    weights = {}
    for name, (inputs, outputs) in _layer_shapes(molecule, recipe).items():
        gain = _OUTPUT_GAIN if name.endswith(("out", "springs", "whole")) else _INNER_GAIN
        weights[name] = rng.normal(0, gain / inputs**0.5, (inputs, outputs)).astype(np.float32)
        weights[f"{name}.bias"] = np.zeros(outputs, np.float32)
    return weights


def _optimiser(recipe: Recipe, steps: int) -> optax.GradientTransformation:
    warm_up = int(steps * _WARM_UP) + 1
    rate = optax.warmup_cosine_decay_schedule(
        0, recipe.rate, warm_up, steps + warm_up, recipe.rate * _FINAL_RATE
    )
    muon = optax.contrib.muon(rate, weight_decay=recipe.decay, consistent_rms=0.2, ns_steps=4)
    return optax.chain(optax.clip_by_global_norm(_LARGEST_GRADIENT), muon)


@partial(jax.jit, static_argnums=(0, 1))
def _update(
    recipe: Recipe, steps: int, weights: Any, average: Any, state: Any, gradient: Any
) -> Any:
    """One step of the weights, of their running average and of the optimiser's state."""
    change, state = _optimiser(recipe, steps).update(gradient, state, weights)
    weights = optax.apply_updates(weights, change)
    newest_share = min(1.0, 1 / (recipe.averaging * steps))
    return weights, optax.incremental_update(weights, average, newest_share), state


def fit_member(proteins: Sequence[Protein], recipe: Recipe, member: int) -> dict[str, np.ndarray]:
    """Fit one member on its own. Trained together they would lean on one another's springs."""
    rng = np.random.default_rng([recipe.seed, member])
    examples = list(map(as_simulated if recipe.context else as_resolved, proteins))
    # A long chain costs as much as many short ones, so it is visited less often.
    lengths = np.array([len(example.rmsf) for example in examples])
    odds = np.minimum(1, max(recipe.long_chain, lengths.min()) / lengths) ** _LONG_CHAIN_POWER
    steps = round(recipe.epochs * odds.sum())

    weights = average = initial_weights(examples[0].molecule, recipe, rng)
    state = _optimiser(recipe, steps).init(weights)
    with single_thread():
        for _ in range(recipe.epochs):
            visited = np.flatnonzero(rng.random(len(odds)) < odds)
            for index in rng.permutation(visited):
                example = augment(examples[index], recipe, rng)
                _, gradient = loss_and_gradient(weights, example, recipe, rng)
                weights, average, state = _update(recipe, steps, weights, average, state, gradient)
    return {name: np.asarray(value) for name, value in average.items()}
