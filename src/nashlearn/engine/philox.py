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
CHUNK = 512  # counters at a time. Short passes over them run faster than one long chain of dependent operations.

kernel = numba.njit(nogil=True, cache=True, fastmath={"contract"}, error_model="numpy")


@kernel
def philox(a: Any, b: Any, c: Any, d: Any, key: Any) -> None:
    """In place. Words are uint64 with junk in their upper halves, which saves masking them in every round."""
    for done in range(0, 10, 2):
        for i in range(len(a)):
            w, x, y, z = a[i], b[i], c[i], d[i]
            for more in range(2):
                key0 = key + u64(done + more) * u64(0x9E3779B9)
                key1 = (key >> HALF) + u64(done + more) * u64(0xBB67AE85)
                first, second = (w & LOW) * u64(0xD2511F53), (y & LOW) * u64(0xCD9E8D57)
                w, x, y, z = (second >> HALF) ^ x ^ key0, second, (first >> HALF) ^ z ^ key1, first
            a[i], b[i], c[i], d[i] = w, x, y, z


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


@kernel
def _address(
    a: Any, b: Any, c: Any, d: Any, begin: int, size: int, width: int, group: int, replica: int, stream: int
) -> None:
    """The counters of a block's entries from `begin` on. One flat loop vectorises for every shape."""
    per_row, per_group = 1 / width, 1 / (width * size)
    for j in range(len(a)):
        centre = np.float64(i32(begin + j)) + 0.5  # integer division would not vectorise
        row, later = u64(u32(i32(centre * per_row))), u64(u32(i32(centre * per_group)))
        when = u64(group) + later
        a[j], c[j] = row - later * u64(u32(size)), u64(replica + begin + j) - row * u64(u32(width))
        b[j], d[j] = when, (when >> HALF) + (u64(stream) << u64(24))


@kernel
def _transform(radial: Any, angular: Any, first: Any, second: Any) -> None:
    for i in range(len(first)):  # narrowed first, so that the next loop fills its vectors with 32-bit numbers
        first[i], second[i] = u32(radial[i]).view(f32), u32(angular[i]).view(f32)
    for i in range(len(first)):
        first[i], second[i] = box_muller(f32(first[i]).view(u32), f32(second[i]).view(u32))


@kernel
def _fill(out: Any, seed: Any, stream: int, group: int, groups: int, replica: int) -> None:
    _, _, size, width = out.shape
    planes, count = out.reshape(ROUNDS_PER_CALL, -1), groups * size * width
    room = np.empty(4 * (CHUNK + 8) + 8, u64)
    words = room[8 - np.int64(room.ctypes.data) % 64 // 8 :][: 4 * (CHUNK + 8)].reshape(4, -1)
    for begin in range(0, count, CHUNK):
        end = min(count, begin + CHUNK)
        a, b, c, d = words[0, : end - begin], words[1], words[2], words[3]
        _address(a, b, c, d, begin, size, width, group, replica, stream)
        philox(a, b, c, d, seed)
        _transform(a, b, planes[0, begin:end], planes[1, begin:end])
        _transform(c, d, planes[2, begin:end], planes[3, begin:end])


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
