"""Make a function's derivative the true one, whatever rules for differentiation it was written with."""

from collections.abc import Callable

from jax import Array

from nashlearn.compiler.replay import Operation, interpret


def fully_differentiable(function: Callable[[Array], Array]) -> Callable[[Array], Array]:
    """The same values, without `stop_gradient`, and with a forward derivative even through `custom_vjp`."""

    def opened(x: Array) -> Array:
        return interpret(function, (x,), [x], _opened, final=False)

    return opened


def _opened(operation: Operation, operands: list[Array]) -> list[Array]:
    if operation.name == "stop_gradient":
        return operands
    if operation.name == "custom_vjp_call":  # it has no forward derivative, but its body has
        return interpret(lambda *inner: operation(*inner), operands, operands, _opened, final=True)
    return operation(*operands)
