"""Weighted means of models. They accumulate in float64, in the order given."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from fedorbit.state import Array, State, Weights


def weighted_mean(
    arrays: Sequence[Array],
    weights: Sequence[ArrayLike] | Array,
    fallback: Sequence[float] | Array | None = None,
) -> Array:
    """The mean of `arrays`, in their own type; integers are rounded.

    Each weight is a number, one number for each row, or one for each element. Where the weights
    sum to zero, the numbers in `fallback` stand in for them, or else equal ones.
    """
    shape, dtype = arrays[0].shape, arrays[0].dtype
    mean, term = np.zeros(shape), np.empty(shape)
    total = np.zeros(())
    for array, given in zip(arrays, weights, strict=True):
        weight = np.asarray(given, np.float64)
        weight = weight.reshape(weight.shape + (1,) * (len(shape) - weight.ndim))
        mean += np.multiply(array, weight, out=term)
        total = total + weight
    unweighted = total == 0
    mean /= total + unweighted
    if unweighted.any():
        places = np.broadcast_to(unweighted, shape)
        stand_ins = fallback if fallback is not None and any(fallback) else [1.0] * len(arrays)
        mean[places] = weighted_mean([array[places] for array in arrays], stand_ins)
    return np.asarray(mean if dtype.kind == "f" else np.rint(mean), dtype)


def weighted_sum(arrays: Sequence[Array], factors: Sequence[float]) -> Array:
    """`Σ factor · array`, for floats. What overflows is infinite, and the node refuses it."""
    total = np.zeros(arrays[0].shape)
    with np.errstate(over="ignore", invalid="ignore"):
        for array, factor in zip(arrays, factors, strict=True):
            total += array * np.float64(factor)
        return total.astype(arrays[0].dtype)


def mean_by_movement(arrays: Sequence[Array], before: Array, samples: Sequence[int]) -> Array:
    """Equation (10): each element by how far it moved, or by sample count where none did."""
    with np.errstate(over="ignore", invalid="ignore"):
        return weighted_mean(arrays, [np.abs(array - before) for array in arrays], samples)


def discounted(weights: Array, ages: Array, rho: float) -> Array:
    """`weights · ρ^ages` over the first axis, scaled so that the youngest cannot underflow."""
    youngest = np.where(weights > 0, ages, np.inf).min(axis=0)
    return np.asarray(weights * rho ** np.maximum(ages - youngest, 0))


def mean_model(models: Sequence[Weights], weights: Sequence[float] | Array) -> dict[str, Array]:
    """The mean of whole models, with one weight for each: equations (3) and (4)."""
    return {name: weighted_mean([model[name] for model in models], weights) for name in models[0]}


def mean_state(states: Sequence[State], weights: Sequence[float] | Array) -> State:
    """The mean of the models, of each extra and of each number."""
    first = states[0]
    numbers = mean_model(
        [{k: np.array(v, np.float64) for k, v in s.numbers.items()} for s in states], weights
    )
    return State(
        mean_model([state.model for state in states], weights),
        {name: mean_model([s.extras[name] for s in states], weights) for name in first.extras},
        {name: float(number) for name, number in numbers.items()},
    )


def blended(old: Weights, new: Weights, old_share: float) -> dict[str, Array]:
    """A running mean's next value. An array that `old` lacks starts afresh."""
    return {
        name: weighted_mean([old[name], array], [old_share, 1 - old_share])
        if name in old and np.shape(old[name]) == np.shape(array)
        else array
        for name, array in new.items()
    }


def position_decayed(state: State, maps: Mapping[str, int], decay: float, epochs: int) -> State:
    """Each dense layer that reads so many `maps`, moved toward its mean over their positions."""
    kept, model = (1 - decay) ** epochs, dict(state.model)
    for name in maps.keys() & model.keys() if decay else ():
        by_position = model[name].reshape(len(model[name]), maps[name], -1)
        mean = by_position.mean(axis=2, keepdims=True, dtype=np.float64)
        model[name] = weighted_sum([by_position, mean], [kept, 1 - kept]).reshape(model[name].shape)
    return replace(state, model=model)
