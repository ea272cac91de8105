"""What training minimises, for one protein."""

import jax
import jax.numpy as jnp
import numpy as np
import optax

from flexlib.corpora.simulated import Simulated
from flexlib.models.intervals import LEAST_RMSF
from flexlib.models.springs.forward import Array, Outputs
from flexlib.training.settings import Recipe

_HUBER_WIDTH = 0.2  # errors of log RMSF past this count by size, not by square
_LEAST_BFACTOR = 1  # Å²


def make_targets(example: Simulated, whole_chain: bool) -> np.ndarray:
    """RMSF and the standardised log B-factor, shape (n, 2); NaN where there is none to learn."""
    chain = example.molecule.chain
    rmsf = np.where(example.resolved | whole_chain, example.rmsf.clip(LEAST_RMSF), np.nan)
    log_b = np.full(len(chain), np.nan)
    if chain.crystallographic:
        log_b = np.log(chain.bcolumn.clip(_LEAST_BFACTOR))
        log_b = (log_b - np.nanmean(log_b)) / (np.nanstd(log_b) + 1e-6)
    return np.column_stack([rmsf, log_b]).astype(np.float32)


def _misfit(log_rmsf: Array, truth: Array, weight: Array, recipe: Recipe) -> Array:
    """One minus Pearson's r, plus the error on a log scale and in Å."""
    predicted = jnp.exp(log_rmsf)
    x = predicted - weight @ predicted
    y = truth - weight @ truth
    r = weight @ (x * y) / jnp.sqrt((weight @ x**2) * (weight @ y**2) + 1e-9)
    huber = weight @ optax.huber_loss(log_rmsf, jnp.log(truth), delta=_HUBER_WIDTH) / _HUBER_WIDTH
    rms = jnp.sqrt(weight @ (predicted - truth) ** 2 + 1e-6)
    return (1 - r) + recipe.log_weight * huber + recipe.rms_weight * rms


def loss(outputs: Outputs, variance: Array, targets: Array, recipe: Recipe) -> Array:
    """The misfit of the final profile and of the springs' own, and of the two side outputs."""
    known = jnp.isfinite(targets)
    weight, b_weight = (known / jnp.maximum(known.sum(axis=0), 1)).T
    truth, log_b = jnp.where(known, targets, 1).T

    error = jnp.abs(jax.lax.stop_gradient(outputs.log_rmsf) - jnp.log(truth))
    laplace = error * jnp.exp(-outputs.log_error) + outputs.log_error  # minus the log likelihood
    return (
        _misfit(outputs.log_rmsf, truth, weight, recipe)
        + recipe.spring_weight * _misfit(0.5 * jnp.log(variance), truth, weight, recipe)
        + recipe.bfactor_weight * b_weight @ optax.huber_loss(outputs.log_bfactor, log_b)
        + recipe.error_weight * weight @ laplace
    )
