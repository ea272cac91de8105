"""The default model's forward pass, written once for NumPy (prediction) and JAX (training).

A graph network gives every pair of neighbours a spring; the spring network is solved exactly; the
last layers correct the logarithm of that profile and say how unsure they are. A model's weights
say which layers it has.
"""

from collections.abc import Callable, Mapping, Sequence
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from flexlib.models.springs.graph import Graph
from flexlib.models.springs.neighbourhood import NEIGHBOURS

Array = Any  # NumPy's or JAX's
Weights = Mapping[str, Array]
Dropout = Callable[[Array], Array]

_MOST_LOG_STIFFENING = 4  # learning moves a spring from its base by at most e to this power
_TYPICAL_LOG_ERROR = -1.7  # so that an untrained model expects to be 18% off


class State(NamedTuple):
    """What one member has worked out so far."""

    nodes: Array  # (n, width)
    edges: Array  # (n, k, edge width)


class Outputs(NamedTuple):
    """One member's answers, each of shape (n,)."""

    log_rmsf: Array
    log_error: Array  # the log of the expected error of `log_rmsf`
    log_bfactor: Array  # standardised; only a second target for training


def _keep_all(values: Array) -> Array:
    return values


def _linear(weights: Weights, name: str, values: Array) -> Array:
    flat = values.reshape(-1, values.shape[-1]) @ weights[name]
    flat += weights[f"{name}.bias"]
    return flat.reshape(*values.shape[:-1], -1)


def _rms_norm(values: Array, xp: ModuleType) -> Array:
    return values / xp.sqrt(xp.mean(values * values, axis=1, keepdims=True) + 1e-3)


def _pass_messages(
    weights: Weights, layer: str, state: State, graph: Graph, xp: ModuleType, dropout: Dropout
) -> State:
    """One layer: each residue hears from its neighbours in space and along the chain."""
    nodes = dropout(_rms_norm(state.nodes, xp))
    from_own_end, from_far_end = xp.split(_linear(weights, f"{layer}.ends", nodes), 2, axis=1)
    messages = _linear(weights, f"{layer}.edge", state.edges)
    messages += from_own_end[:, None]
    messages += from_far_end.take(graph.neighbours, axis=0)
    messages = xp.maximum(messages, 0)

    from_space = (graph.fade[:, None] @ messages)[:, 0] * (2 / NEIGHBOURS)
    from_chain = nodes.take(graph.bonded, axis=0).reshape(len(nodes), -1)
    heard = xp.concatenate([nodes, from_chain, from_space], axis=1)
    mixed = _linear(weights, f"{layer}.mix", heard)
    if f"{layer}.whole" in weights:
        mixed += _linear(weights, f"{layer}.whole", graph.share @ nodes)
    activated = mixed * (1 + xp.tanh(mixed))
    change = _linear(weights, f"{layer}.out", dropout(activated))
    return State(state.nodes + change, state.edges + 0.5 * messages)


def _run_stage(
    weights: Weights, stage: str, state: State, graph: Graph, xp: ModuleType, dropout: Dropout
) -> State:
    layers = {name.split(".")[0] for name in weights if name.startswith(stage)}
    for layer in sorted(layers):
        state = _pass_messages(weights, layer, state, graph, xp, dropout)
    return state


def predict_stiffness(
    members: Sequence[Weights], graph: Graph, xp: ModuleType = np, dropout: Dropout = _keep_all
) -> tuple[Array, list[State]]:
    """Before the solver: the members agree on one set of springs, so that it runs once.

    Returns stiffnesses in kT/Å² of shape (n, k, 2), along each edge and in all directions,
    and each member's state.
    """
    states, votes = [], []
    for weights in members:
        nodes = _linear(weights, "node", graph.nodes)
        edges = xp.maximum(_linear(weights, "edge", graph.edges), 0)
        state = _run_stage(weights, "before", State(nodes, edges), graph, xp, dropout)
        states.append(state)
        votes.append(_linear(weights, "springs", state.edges))
    mean_vote = sum(votes) / len(members)
    log_stiffening = _MOST_LOG_STIFFENING * xp.tanh(mean_vote / _MOST_LOG_STIFFENING)
    return graph.base_stiffness * xp.exp(log_stiffening), states


def refine_rmsf(
    weights: Weights,
    graph: Graph,
    state: State,
    variance: Array,
    xp: ModuleType = np,
    dropout: Dropout = _keep_all,
) -> Outputs:
    """After the solver: one member corrects the network's mean square fluctuations."""
    log_rmsf = 0.5 * xp.log(variance)
    about_mean = 2 * (log_rmsf - graph.share @ log_rmsf)
    # A model with local inputs reads only the first of the two.
    profile = xp.stack([log_rmsf, about_mean], axis=1)[:, : len(weights["profile"])]
    state = State(state.nodes + _linear(weights, "profile", profile), state.edges)
    state = _run_stage(weights, "after", state, graph, xp, dropout)
    correction, log_error, log_bfactor = _linear(weights, "out", _rms_norm(state.nodes, xp)).T
    return Outputs(log_rmsf + correction, log_error + _TYPICAL_LOG_ERROR, log_bfactor)
