"""The compiled loop: game, feedback, learner and records meet here, for one tile and one block of rounds."""

import functools
import math
import threading
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.experimental.xla_metadata import set_xla_metadata
from jaxlib.xla_client import make_cpu_client

from nashlearn.compiler.programs import Program
from nashlearn.compiler.tracing import survey
from nashlearn.compiler.vectorise import ELEMENTWISE, across_replicas, is_long_product
from nashlearn.core.pytree import Pytree, is_key
from nashlearn.engine import trail
from nashlearn.engine.philox import ROUNDS_PER_CALL
from nashlearn.engine.records import Record, Residual
from nashlearn.games.game import Game
from nashlearn.games.noise import Feedback
from nashlearn.learners.learner import Learner, Turn

ITERATES = "the iterates"  # no record can have this name
LIMIT = 1e100  # an action beyond this has diverged; its square still fits a float

# XLA's CPU settings: wide vectors, and no library call for small sums.
CPU_OPTIONS = {"xla_cpu_prefer_vector_width": 512, "xla_cpu_experimental_ynn_fusion_type": ""}
# A small round made only of these compiles, loop and all, to one function. That saves about 40 ns a round.
PLAIN = ELEMENTWISE | set(
    """abs broadcast_in_dim concatenate convert_element_type custom_jvp_call dot_general integer_pow iota jit neg not
    pad reduce_max reduce_min reduce_sum reshape rsqrt sign slice split sqrt square squeeze stack stop_gradient
    transpose unstack""".split()  # noqa: SIM905
)
TRANSCENDENTAL = {"exp", "expm1", "log", "log1p", "logistic", "pow", "tanh"}
JOINS = {"concatenate", "stack"}  # in a fused loop, they keep transcendental functions from vectorising
FUSED_WORK = 100_000
OPAQUE = {"pure_callback", "io_callback", "scan"}  # their cost cannot be read from their shapes


class Carry(NamedTuple):
    """All that a replica remembers."""

    state: Any
    totals: dict[str, Any]


@dataclass(frozen=True)
class Profile:
    """What one replica's round costs, read from its trace."""

    largest: int  # elements in its largest array
    work: float  # operations, roughly
    operations: set[str]
    uses_blas: bool
    shapes: dict[str, tuple[int, ...]]  # of each record
    programs: tuple[Program, ...]  # that start a replica, play a round and read the records

    def suits_fusing(self, width: int) -> bool:
        if width > 1 and (self.uses_blas or (self.operations & TRANSCENDENTAL and self.operations & JOINS)):
            return False
        return self.operations <= PLAIN | TRANSCENDENTAL and self.work * width <= FUSED_WORK


class Setup(Pytree):
    game: Game
    feedback: Feedback
    learner: Learner
    records: dict[str, Record]

    @property
    def draws(self) -> tuple[int, int]:
        """The normals that each stream gives a round: the feedback's, then the learner's."""
        return self.feedback.draws(self.game), self.learner.draws(self.game.space)

    @property
    def residual(self) -> Residual:
        residual = self.records["squared_residual"]
        assert isinstance(residual, Residual)
        return residual

    def start(self, x0: Array) -> Carry:
        state = self.learner.init(x0, self.game.space)
        carry = Carry(state, {name: record.start(x0) for name, record in self.records.items()})
        return jax.tree.map(jnp.asarray, carry)

    def iterate(self, carry: Carry) -> Array:
        return self.learner.iterate(carry.state, self.game.space)

    def play(self, carry: Carry, k: Array, rates: Any, normals: Any, key_data: Array | None) -> Carry:
        """One round of one replica. Without `normals`, they are drawn from the replica's key."""
        key: Any = None
        if key_data is not None:
            key = jax.random.wrap_key_data(key_data, impl="threefry2x32")
            key = jax.random.fold_in(jax.random.fold_in(key, k >> 32), k & 0xFFFFFFFF)
        if normals is None:
            streams = enumerate(self.draws, start=1)
            normals = [jax.random.normal(jax.random.fold_in(key, s), (size,), jnp.float32) for s, size in streams]
        noise, own = (jnp.zeros(0) if each is None else each.astype(float) for each in normals)
        turn = Turn(k, rates, self.game.space, own)
        played = self.learner.ask(carry.state, turn)
        observed = self.feedback.observe(
            self.game, played, noise, jax.random.fold_in(key, 0) if self.game.random else None
        )
        x = self.iterate(carry)
        totals = {name: record.add(carry.totals[name], self.game, x) for name, record in self.records.items()}
        return Carry(self.learner.tell(carry.state, observed, turn), totals)

    def read(self, carry: Carry, k: Array) -> dict[str, Array]:
        x = self.iterate(carry)
        return {name: record.read(carry.totals[name], self.game, x, k) for name, record in self.records.items()}


start = jax.jit(Setup.start)


def example_round(setup: Setup, rates: Any) -> tuple[Any, ...]:
    """Arguments on which to trace `Setup.play`."""
    carry = jax.eval_shape(start, setup, jax.ShapeDtypeStruct((setup.game.dimension,), float))
    normals = [jax.ShapeDtypeStruct((count,), np.float32) for count in setup.draws]
    return carry, np.int64(0), rates, normals, np.zeros(2, np.uint32) if setup.game.random else None


def profile(setup: Setup, rates: Any) -> Profile:
    leaves, structure = jax.tree.flatten((setup, rates))
    types = [(np.shape(leaf), leaf.dtype if is_key(leaf) else np.result_type(leaf)) for leaf in leaves]
    return _profile(structure, tuple(types))


@functools.lru_cache(maxsize=256)
def _profile(structure: Any, types: tuple[Any, ...]) -> Profile:
    setup, rates = structure.unflatten(jax.ShapeDtypeStruct(*each) for each in types)
    carry, k, *rest = example_round(setup, rates)
    _, starting, _ = survey(start, setup, jax.ShapeDtypeStruct((setup.game.dimension,), float))
    found, playing, _ = survey(Setup.play, setup, carry, k, *rest)
    _, reading, records = survey(Setup.read, setup, carry, k)
    sizes = [math.prod(shape) for operation in found for shape in operation.shapes]
    names = {operation.name for operation in found}
    work = (
        math.inf
        if names & OPAQUE
        else sum(sizes) + sum(math.prod(each.shapes[0]) * each.summed / 8 for each in found if each.summed)
    )
    shapes = {name: value.shape for name, value in records.items()}
    return Profile(max(sizes), work, names, any(map(is_long_product, found)), shapes, (starting, playing, reading))


class Block(NamedTuple):
    """Rounds first + edges[0] to first + edges[-1]. Records are read at edges[1], ..., edges[reads]."""

    plan: Any  # first, reads, then the edges, padded
    rates: Any
    normals: Any
    keys: Array | None


class Advance(NamedTuple):
    carry: Carry
    values: dict[str, Array]  # the records read on the way and, for a small game, the first replicas' iterates
    iterate: Array
    sound: Array  # for each replica, whether its iterate is finite and below the limit
    touched: Array  # see `_rounds`


def _rounds(setup: Setup, carry: Carry, block: Block, begin: Array, end: Array, kernels: bool) -> tuple[Carry, Array]:
    def one_round(index: Array, carry: Carry) -> Carry:
        place = index.astype(jnp.uint32)  # unsigned, so that indexing skips the test for negative values
        rates = jax.tree.map(lambda rate: rate[place], block.rates)
        normals = jax.tree.map(lambda z: z[place % ROUNDS_PER_CALL, place // ROUNDS_PER_CALL], block.normals)
        return across_replicas(
            lambda shared, each: shared[0].play(each[0], *shared[1:], *each[1:]),
            (setup, block.plan[0] + index, rates),
            (carry, normals, block.keys),
            kernels=kernels,
        )

    # XLA aborts if a fused call has an argument that it never uses, so one result depends on all of them.
    firsts = [
        leaf.ravel()[0].real.astype(float) for leaf in jax.tree.leaves((setup, carry, block)) if _is_numbers(leaf)
    ]
    return lax.fori_loop(begin, end, one_round, carry), functools.reduce(jnp.add, firsts)


def _is_numbers(leaf: Array) -> bool:
    return leaf.size > 0 and not is_key(leaf)


def _advance(setup: Setup, carry: Carry, block: Block, fuse: bool) -> Advance:
    first, reads, edges = block.plan[0], block.plan[1], block.plan[2:]
    fuse = fuse and all(map(_is_numbers, jax.tree.leaves((setup, carry, block))))
    kernels = not fuse and jax.default_backend() == "cpu"

    @jax.jit  # so that it is traced once, for its shapes and for the loop
    def read(carry: Carry, k: Array) -> dict[str, Array]:
        values = across_replicas(
            lambda shared, carry: shared[0].read(carry, shared[1]), (setup, k), carry, kernels=kernels
        )
        if setup.game.dimension <= trail.SMALL:
            values[ITERATES] = across_replicas(Setup.iterate, setup, carry)[:, : trail.MOST_WATCHED]
        return values

    def segment(j: Array, state: tuple[Carry, Any, Array]) -> tuple[Carry, Any, Array]:
        played = jax.jit(_rounds, static_argnames="kernels")(setup, state[0], block, edges[j], edges[j + 1], kernels)
        carry, touched = set_xla_metadata(played, xla_cpu_small_call="true", inlineable="false") if fuse else played
        now = lax.cond(j < reads, read, lambda *_: nothing, carry, first + edges[j + 1])
        values = jax.tree.map(lambda rows, row: lax.dynamic_update_index_in_dim(rows, row, j, 0), state[1], now)
        return carry, values, touched if fuse else state[2]

    nothing = jax.tree.map(jnp.zeros_like, jax.eval_shape(read, carry, first))
    values = jax.tree.map(lambda row: jnp.zeros((len(edges) - 1, *row.shape)), nothing)
    carry, values, touched = lax.fori_loop(0, reads + 1, segment, (carry, values, jnp.zeros(())))
    x = across_replicas(Setup.iterate, setup, carry)
    return Advance(carry, values, x, (abs(x) <= LIMIT).all(axis=0), touched)


@functools.cache
def compiled(fuse: bool) -> Any:
    # A fused loop is built by XLA's older emitter. That compiles faster, so it then builds the rest too.
    options = CPU_OPTIONS | {"xla_cpu_use_fusion_emitters": not fuse} if jax.default_backend() == "cpu" else None
    return jax.jit(functools.partial(_advance, fuse=fuse), compiler_options=options)


_starting = threading.Lock()


def place(tree: Any) -> Any:
    """Move arrays to where the loop runs."""
    with _starting:
        device = _device()
    return jax.device_put(tree, device)


@functools.cache
def _device() -> Any:
    """On a CPU, one that runs in the calling thread. JAX's own hands each call to another, which idles a core."""
    client: Any = make_cpu_client(asynchronous=False) if jax.default_backend() == "cpu" else None
    return client and client.devices()[0]
