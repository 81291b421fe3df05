"""Read the gains, noise and budgets of a radio network."""

import os
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from nashlearn.applications.tables import read_matrix, read_vector
from nashlearn.core.checks import floats, vector, whole
from nashlearn.core.errors import InputError
from nashlearn.core.files import PathLike
from nashlearn.core.types import Floats
from nashlearn.games.matrices import is_sparse
from nashlearn.numerics.operators import FormedMatrix

if TYPE_CHECKING:
    from scipy.sparse import sparray

MAX_GAINS = 25_000_000  # links x links x channels: 200 MB, all of which every round reads
MAX_CHANNELS = 4096  # the subcarriers of the widest 5G and Wi-Fi carriers
DECIBELS_HINT = "For values in dB and dBm, set decibels to true."

ArraySource = ArrayLike | PathLike | Sequence[PathLike]
"""Numbers, a file that holds them, or a list of such files."""


class Radio(NamedTuple):
    """A radio network, in linear units.

    Attributes:
        gains: Power gains, with shape (channels, receivers, transmitters).
        noise: Noise powers, with shape (links, channels).
        budgets: Each link's total power.
    """

    gains: Floats
    noise: Floats
    budgets: Floats


def read_radio(
    gains: ArraySource, noise: ArraySource, budgets: ArraySource, channels: int | None, decibels: bool
) -> Radio:
    """The arguments are those of `PowerControl`."""
    radio = _broadcast(
        _read_array(gains, "gains", read_matrix),
        _read_array(noise, "noise", read_matrix),
        _read_array(budgets, "budgets", read_vector),
        channels,
    )
    if decibels:
        radio = Radio(
            gains=floats(10 ** (radio.gains / 10), "gains"),
            noise=floats(_dbm_to_watts(radio.noise), "noise"),
            budgets=floats(_dbm_to_watts(radio.budgets), "budgets"),
        )
    _check_gains(radio.gains)
    _check_positive(radio.noise.min(axis=1), "noise")
    _check_positive(radio.budgets, "budget")
    return radio


def _read_array(source: ArraySource, name: str, read_file: Callable[[PathLike], FormedMatrix]) -> Floats:
    if isinstance(source, str | os.PathLike):
        source = read_file(source)
    elif isinstance(source, list | tuple) and any(isinstance(each, str | os.PathLike) for each in source):
        source = [_read_array(each, name, read_file) for each in source]
    if is_sparse(source):
        source = _dense(source, name)
    return floats(source, name)


def _dense(matrix: "sparray", name: str) -> Floats:
    rows, columns = matrix.shape
    if rows * columns > MAX_GAINS:
        raise InputError(f"{name} has more than the limit of {MAX_GAINS:,} entries. Use fewer links.")
    return matrix.toarray()


def _broadcast(gains: Floats, noise: Floats, budgets: Floats, stated_channels: int | None) -> Radio:
    """Repeat what was given once for all links or all channels."""
    if gains.ndim not in (2, 3) or gains.shape[-1] != gains.shape[-2] or not gains.size:
        raise InputError(f"gains has shape {gains.shape}. Give a square matrix, or a list with one a channel.")
    links = gains.shape[-1]
    if noise.shape in ((), (links,), (1, links)):
        noise = noise.reshape(-1, 1)
    if noise.ndim != 2 or (len(noise) != links and noise.size != 1):
        raise InputError(f"noise has shape {noise.shape}. Give one number, or a row for each of the {links} links.")
    channels = _count_channels(stated_channels, gains, noise)
    if links * links * channels > MAX_GAINS:
        raise InputError(f"Links x links x channels is above the limit of {MAX_GAINS:,}. Use fewer.")
    return Radio(
        gains=np.broadcast_to(gains, (channels, links, links)),
        noise=np.broadcast_to(noise, (links, channels)),
        budgets=vector(budgets.squeeze(), "budgets", links),
    )


def _count_channels(stated: int | None, gains: Floats, noise: Floats) -> int:
    counts = {}
    if stated is not None:
        counts["channels"] = whole(stated, "channels", at_least=1)
    if gains.ndim == 3:
        counts["gains"] = len(gains)
    if noise.shape[1] > 1:
        counts["noise"] = noise.shape[1]
    if not counts:
        raise InputError("The number of channels is missing. Give channels, or gains or noise for each channel.")
    distinct = set(counts.values())
    if len(distinct) > 1:
        given = " and ".join(f"{name} gives {count}" for name, count in counts.items())
        raise InputError(f"The numbers of channels differ: {given}. Make them agree.")
    return whole(distinct.pop(), "The number of channels", at_most=MAX_CHANNELS)


def _dbm_to_watts(power: Floats) -> Floats:
    return 10 ** (power / 10 - 3)


def _check_gains(gains: Floats) -> None:
    own = np.eye(gains.shape[-1], dtype=bool)
    wrong = (gains < 0) | (own & (gains == 0))
    if wrong.any():
        channel, row, column = np.argwhere(wrong)[0]
        raise InputError(
            f"gains has {gains[channel, row, column]:g} in row {row + 1}, column {column + 1} of channel "
            f"{channel + 1}. No gain may be negative, and a link's own must be above 0. {DECIBELS_HINT}"
        )


def _check_positive(by_link: Floats, name: str) -> None:
    wrong = by_link <= 0
    if wrong.any():
        link = wrong.argmax()
        raise InputError(f"The {name} of link {link + 1} is {by_link[link]:g}, but must be above 0. {DECIBELS_HINT}")
