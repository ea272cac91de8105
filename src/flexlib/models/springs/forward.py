"""The default model's forward pass, written once for NumPy (prediction) and JAX (training).

A graph network gives every pair of neighbours a spring; the spring network is solved exactly; the
last layers correct the logarithm of that profile and say how unsure they are.
"""

from collections.abc import Callable, Mapping, Sequence
from types import ModuleType
from typing import Any

import numpy as np

from flexlib.models.springs.graph import NEIGHBOURS, Graph

Array = Any  # NumPy's or JAX's
Weights = Mapping[str, Array]
State = tuple[Array, Array]  # of residues and of edges
Dropout = Callable[[Array], Array]


def shapes(
    node_inputs: int, edge_inputs: int, width: int, edge_width: int, before: int, after: int
) -> dict[str, tuple[int, int]]:
    """The linear maps of one member, with `before` and `after` layers around the solver."""
    maps = {
        "node": (node_inputs, width),
        "edge": (edge_inputs, edge_width),
        "springs": (edge_width, 2),
        "profile": (2, width),
        "out": (width, 3),
    }
    for layer in [f"before{i}" for i in range(before)] + [f"after{i}" for i in range(after)]:
        maps[f"{layer}.ends"] = width, 2 * edge_width
        maps[f"{layer}.edge"] = edge_width, edge_width
        maps[f"{layer}.mix"] = 3 * width + edge_width, width
        maps[f"{layer}.whole"] = width, width
        maps[f"{layer}.out"] = width, width
    return maps


def _linear(weights: Weights, name: str, values: Array) -> Array:
    flat = values.reshape(-1, values.shape[-1]) @ weights[name]
    flat += weights[f"{name}.bias"]
    return flat.reshape(*values.shape[:-1], -1)


def _scaled(values: Array, xp: ModuleType) -> Array:
    return values / xp.sqrt(xp.mean(values * values, axis=1, keepdims=True) + 1e-3)


def _layers(
    weights: Weights, stage: str, state: State, graph: Graph, xp: ModuleType, dropout: Dropout
) -> State:
    """Each residue hears from its neighbours in space, those along the chain, and the whole."""
    nodes, edges = state
    for layer in sorted({name.split(".")[0] for name in weights if name.startswith(stage)}):
        now = dropout(_scaled(nodes, xp))
        own, other = xp.split(_linear(weights, f"{layer}.ends", now), 2, axis=1)
        messages = _linear(weights, f"{layer}.edge", edges)
        messages += own[:, None]
        messages += other[graph.neighbours]
        messages = xp.maximum(messages, 0)
        heard = (graph.fade[:, None] @ messages)[:, 0] * (2 / NEIGHBOURS)
        beside = now[graph.bonded].reshape(len(now), -1)
        mixed = _linear(weights, f"{layer}.mix", xp.concatenate([now, beside, heard], axis=1))
        mixed += _linear(weights, f"{layer}.whole", graph.share @ now)
        nodes = nodes + _linear(weights, f"{layer}.out", dropout(mixed * (1 + xp.tanh(mixed))))
        edges = edges + 0.5 * messages
    return nodes, edges


def predict_stiffness(
    members: Sequence[Weights], graph: Graph, xp: ModuleType = np, dropout: Dropout = lambda x: x
) -> tuple[Array, list[State]]:
    """Before the solver: the members agree on one set of springs, so that it runs once.

    Returns stiffnesses in kT/Å² of shape (n, k, 2), along each edge and in all directions,
    and each member's state.
    """
    states, votes = [], []
    for weights in members:
        edges = xp.maximum(_linear(weights, "edge", graph.edges), 0)
        state = _linear(weights, "node", graph.nodes), edges
        states.append(_layers(weights, "before", state, graph, xp, dropout))
        votes.append(_linear(weights, "springs", states[-1][1]))
    learned = 4 * xp.tanh(sum(votes) / (4 * len(members)))
    return graph.springs * xp.exp(learned), states


def refine_rmsf(
    members: Sequence[Weights],
    graph: Graph,
    states: Sequence[State],
    variance: Array,
    xp: ModuleType = np,
    dropout: Dropout = lambda x: x,
) -> Array:
    """After the solver: each member corrects the network's mean square fluctuations.

    Returns shape (members, n, 3): log RMSF, the log of its expected error, and the standardised
    log B-factor, which is only a second target for training.
    """
    profile = 0.5 * xp.log(variance)
    solved = xp.stack([profile, 2 * (profile - graph.share @ profile)], axis=1)
    outputs = []
    for weights, (nodes, edges) in zip(members, states, strict=True):
        state = nodes + _linear(weights, "profile", solved), edges
        nodes, _ = _layers(weights, "after", state, graph, xp, dropout)
        correction, error, bfactor = _linear(weights, "out", _scaled(nodes, xp)).T
        outputs.append(xp.stack([profile + correction, error - 1.7, bfactor], axis=1))
    return xp.stack(outputs)
