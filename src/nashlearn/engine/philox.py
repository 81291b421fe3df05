"""Standard normals addressed by (seed, stream, replica, round, coordinate).

Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011) turns an address into four words, and the Box-Muller transform
turns those into the normals of four consecutive rounds. Nothing branches, so LLVM vectorises the whole loop.
The normals are float32, exactly symmetric about zero, and at most 6.77 in size.
"""

import math
from typing import Any

import numba
import numpy as np
from numpy import float32 as f32
from numpy import int32 as i32
from numpy import uint32 as u32
from numpy import uint64 as u64
from numpy.typing import NDArray

ROUNDS_PER_CALL = 4
LOW, HALF = u64(0xFFFFFFFF), u64(32)


@numba.njit(inline="always")
def philox(a: Any, b: Any, c: Any, d: Any, key0: Any, key1: Any) -> tuple[Any, Any, Any, Any]:
    """Words travel as uint64 with junk in their upper halves, which saves masking them in every round."""
    for _ in range(10):
        first, second = (a & LOW) * u64(0xD2511F53), (c & LOW) * u64(0xCD9E8D57)
        a, b, c, d = (second >> HALF) ^ b ^ key0, second, (first >> HALF) ^ d ^ key1, first
        key0, key1 = key0 + u64(0x9E3779B9), key1 + u64(0xBB67AE85)
    return u32(a), u32(b), u32(c), u32(d)


@numba.njit(inline="always")
def box_muller(radial: Any, angular: Any) -> tuple[Any, Any]:
    bits = f32((f32(radial) + f32(0.5)) * f32(2.0**-32)).view(i32)
    exponent = i32(i32(bits - i32(0x3F3504F3)) >> i32(23))  # leaves a mantissa between sqrt(1/2) and sqrt(2)
    mantissa = i32(bits - i32(exponent << i32(23))).view(f32)
    s = (mantissa - f32(1)) / (mantissa + f32(1))
    q = s * s
    log = f32(exponent) * f32(math.log(2)) + s * (f32(2) + q * (f32(2 / 3) + q * (f32(2 / 5) + q * f32(2 / 7))))
    radius = np.sqrt(-log)  # short of a factor sqrt(2), which cos -+ sin supplies

    # An angle of pi/4 + t in the first quadrant; the top two bits give the signs.
    t = (f32(i32(angular & u32(0x3FFFFFFF))) + f32(0.5)) * f32(math.pi / 2**31) - f32(math.pi / 4)
    q = t * t
    sin = t * (f32(1) + q * (f32(-1 / 6) + q * (f32(1 / 120) + q * f32(-1 / 5040))))
    cos = f32(1) + q * (f32(-1 / 2) + q * (f32(1 / 24) + q * (f32(-1 / 720) + q * f32(1 / 40320))))
    x, y = radius * (cos - sin), radius * (cos + sin)
    return -x if angular & u32(0x80000000) else x, -y if angular & u32(0x40000000) else y


@numba.njit(nogil=True, cache=True, fastmath={"contract"}, error_model="numpy")
def _fill(out: Any, seed: Any, stream: int, group: int, groups: int, replica: int) -> None:
    _, _, size, width = out.shape
    planes = out.reshape(ROUNDS_PER_CALL, -1)
    first, second, third, fourth = planes[0], planes[1], planes[2], planes[3]
    per_row, per_group = 1 / width, 1 / (width * size)
    for i in range(groups * size * width):
        # One flat loop vectorises for every shape. Integer division would not, so it is done in floats.
        centre = np.float64(i32(i)) + 0.5
        row, later = u64(u32(i32(centre * per_row))), u64(u32(i32(centre * per_group)))
        when = u64(group) + later
        a, b, c, d = philox(
            row - later * u64(u32(size)),
            when,
            u64(replica) + u64(i) - row * u64(u32(width)),
            (when >> HALF) + (u64(stream) << u64(24)),
            seed,
            seed >> HALF,
        )
        first[i], second[i] = box_muller(a, b)
        third[i], fourth[i] = box_muller(c, d)


def aligned(shape: tuple[int, ...], dtype: Any) -> NDArray[Any]:
    """An empty array on a 64-byte boundary, which JAX reads in place."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.empty(size + 64, np.uint8)
    return memory[-memory.ctypes.data % 64 :][:size].view(dtype).reshape(shape)


def empty_block(rounds: int, size: int, width: int) -> NDArray[f32]:
    """Room for `size` normals for each of `rounds` rounds and `width` replicas."""
    return aligned((ROUNDS_PER_CALL, rounds // ROUNDS_PER_CALL, size, width), f32)


def fill(block: NDArray[f32], seed: int, stream: int, first_round: int, rounds: int, first_replica: int) -> None:
    """Put round first_round + j at block[j % 4, j // 4], for j < rounds. first_round is a multiple of 4."""
    if block.size:
        _fill(block, u64(seed), stream, first_round // ROUNDS_PER_CALL, -(-rounds // ROUNDS_PER_CALL), first_replica)


def normals(seed: int, stream: int, first_round: int, rounds: int, size: int, replica: int = 0) -> NDArray[np.float64]:
    """One replica's normals, with shape (rounds, size)."""
    skipped = first_round % ROUNDS_PER_CALL
    length = -(-(skipped + rounds) // ROUNDS_PER_CALL) * ROUNDS_PER_CALL
    block = empty_block(length, size, 1)
    fill(block, seed, stream, first_round - skipped, length, replica)
    return block.swapaxes(0, 1).reshape(length, size)[skipped : skipped + rounds].astype(float)
