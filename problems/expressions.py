"""Arithmetic that a study file writes as text. `simpleeval` evaluates it, so none of it runs as code."""

import ast
import math
from collections.abc import Callable, Collection, Mapping
from functools import lru_cache, partial, reduce
from graphlib import CycleError, TopologicalSorter
from typing import Any

import numpy as np
from simpleeval import SimpleEval

from problems.model import ModelError, did_you_mean

MAX_LENGTH = 2000
_CONSTANTS = {"pi": math.pi}


def _along_field(reduction: Callable[..., Any], value: Any) -> Any:
    return reduction(value, axis=-1, keepdims=np.ndim(value) > 1) if np.ndim(value) else value


def _extreme(pairwise: np.ufunc, *values: Any) -> Any:
    return reduce(pairwise, values) if len(values) > 1 else _along_field(pairwise.reduce, values[0])


def _whole(rounding: np.ufunc, value: Any) -> Any:
    """A single result is an `int`, so that it can be a count of cells."""
    found = rounding(value)
    return int(found) if np.ndim(found) == 0 and np.isfinite(found) else found


def _power(base: Any, exponent: Any) -> Any:
    found = np.float_power(base, exponent)
    is_whole = isinstance(base, int) and isinstance(exponent, int) and exponent >= 0 and abs(found) < 2**53
    return int(found) if is_whole else found


def _where(condition: Any, one: Any, other: Any) -> Any:
    return np.where(condition, one, other) if np.ndim(condition) else one if condition else other


def _arithmetic(operation: np.ufunc, one: Any, other: Any) -> Any:
    """Whole numbers stay whole, unless they grow too large to be exact."""
    found = operation(one, other, dtype=float)
    return int(found) if isinstance(one, int) and isinstance(other, int) and abs(found) < 2**53 else found


_OF_ONE: dict[str, Callable[..., Any]] = {
    **{
        name: getattr(np, name)
        for name in ["sqrt", "cbrt", "exp", "log", "log10", "log2", "abs", "sign", "radians", "degrees"]
    },
    **{
        name: getattr(np, name)
        for name in ["sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh"]
    },
    **{
        name: partial(_whole, one)
        for name, one in {"floor": np.floor, "ceil": np.ceil, "round": np.rint}.items()
    },
    "mean": partial(_along_field, np.mean),
    "sum": partial(_along_field, np.sum),
}
_OF_TWO: dict[str, Callable[..., Any]] = {"atan2": np.atan2, "hypot": np.hypot}
_OF_ANY: dict[str, Callable[..., Any]] = {
    "min": partial(_extreme, np.minimum),
    "max": partial(_extreme, np.maximum),
}
FUNCTIONS = _OF_ONE | _OF_TWO | _OF_ANY
_LOGIC: dict[str, Callable[..., Any]] = {"if": _where, "and": np.logical_and, "or": np.logical_or}
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: partial(_arithmetic, np.add),
    ast.Sub: partial(_arithmetic, np.subtract),
    ast.Mult: partial(_arithmetic, np.multiply),
    ast.FloorDiv: partial(_arithmetic, np.floor_divide),
    ast.Mod: partial(_arithmetic, np.mod),
    ast.Div: np.true_divide,
    ast.Pow: _power,
    ast.USub: partial(_arithmetic, np.subtract, 0),
    ast.UAdd: partial(_arithmetic, np.add, 0),
    ast.Not: np.logical_not,
    ast.Eq: np.equal,
    ast.NotEq: np.not_equal,
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
}
_NODES = (
    ast.Constant,
    ast.Name,
    ast.Load,
    ast.Call,
    ast.BinOp,
    ast.UnaryOp,
    ast.Compare,
    ast.IfExp,
    ast.BoolOp,
)


def _call(name: str, *arguments: ast.expr) -> ast.expr:
    return ast.Call(ast.Name(name, ast.Load()), list(arguments), [])


class _ForArrays(ast.NodeTransformer):
    """Turns conditions into calls, since an array is neither true nor false."""

    def visit_IfExp(self, node: ast.IfExp) -> ast.expr:
        return _call("if", *map(self.visit, (node.test, node.body, node.orelse)))

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.expr:
        sides: list[ast.expr] = [self.visit(one) for one in node.values]
        return reduce(partial(_call, "and" if isinstance(node.op, ast.And) else "or"), sides)

    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        sides = [self.visit(one) for one in (node.left, *node.comparators)]
        links: list[ast.expr] = [ast.Compare(sides[n], [op], [sides[n + 1]]) for n, op in enumerate(node.ops)]
        return reduce(partial(_call, "and"), links)


def _check(node: ast.AST) -> None:
    if isinstance(node, ast.BitXor):
        raise ValueError("write a power with **, and not with ^")
    if isinstance(node, ast.Attribute):
        raise ValueError(f"write {node.attr} without a name and a dot before it")
    is_odd = isinstance(node, ast.Constant) and not isinstance(node.value, int | float | str)
    if is_odd or not isinstance(node, (*_NODES, *_OPERATORS, ast.And, ast.Or)):
        raise ValueError("it may hold only numbers, words, names, arithmetic, comparisons and functions")
    if isinstance(node, ast.Call):
        if (name := ast.unparse(node.func)) not in FUNCTIONS:
            raise ValueError(
                f"there is no function {name}.{did_you_mean(name, FUNCTIONS)} There are "
                f"{', '.join(FUNCTIONS)}"
            )
        if not node.args or (name not in _OF_ANY and len(node.args) != (2 if name in _OF_TWO else 1)):
            raise ValueError(f"{name} takes {'two values' if name in _OF_TWO else 'one value'}")


class Expression:
    """A checked expression of named values, each a number, a word or an array. Make one with `parsed`.

    Attributes:
        text: In a standard form.
        names: Those that it uses, apart from functions. `pi` is among them, unless it is given a value.
    """

    def __init__(self, text: str) -> None:
        if len(text) > MAX_LENGTH:
            raise ValueError(f"an expression may have {MAX_LENGTH:,} characters")
        try:
            tree = ast.parse(" ".join(text.split()), mode="eval").body
            nodes = list(ast.walk(tree))
            for node in nodes:
                _check(node)
            called = {id(node.func) for node in nodes if isinstance(node, ast.Call)}
            self.text = ast.unparse(tree)
            self.names = list(
                dict.fromkeys(n.id for n in nodes if isinstance(n, ast.Name) and id(n) not in called)
            )
            self.comparisons = [_compared(node) for node in nodes if isinstance(node, ast.Compare)]
            self._tree = _ForArrays().visit(tree)
        except SyntaxError as error:
            raise ValueError(f"it is not valid arithmetic: {error.msg}") from None
        except RecursionError:
            raise ValueError("it is nested too deeply") from None

    def __reduce__(self) -> tuple[Any, ...]:
        return parsed, (self.text,)

    def unknown(self, known: Collection[str]) -> list[str]:
        """The names that it uses and that are not known."""
        return [name for name in self.names if name not in known and name not in _CONSTANTS]

    def __call__(self, values: Mapping[str, Any]) -> Any:
        """Its value, which is NaN or infinite where the arithmetic fails. A mismatch is a `ValueError`."""
        names = {name: values[name] if name in values else _CONSTANTS[name] for name in self.names}
        evaluator = SimpleEval(_OPERATORS, FUNCTIONS | _LOGIC, names)
        try:
            with np.errstate(all="ignore"):
                found = evaluator.eval(self.text, previously_parsed=self._tree)
        except TypeError, OverflowError:
            raise ValueError(
                f"{self.text} does arithmetic on a word, or compares one with a number"
            ) from None
        except ValueError:
            raise ValueError(f"{self.text} joins fields of different lengths") from None
        return found.item() if isinstance(found, np.generic) else found


def _compared(node: ast.Compare) -> tuple[list[str], list[str]]:
    """The names and the words that a comparison has as its sides."""
    sides = [node.left, *node.comparators]
    words = [one.value for one in sides if isinstance(one, ast.Constant) and isinstance(one.value, str)]
    return [one.id for one in sides if isinstance(one, ast.Name)], words


parsed: Callable[[str], Expression] = lru_cache(maxsize=1024)(Expression)
"""The expression that a text stands for. Raises `ValueError` with the cause."""


def in_order(expressions: Mapping[str, Expression]) -> dict[str, Expression]:
    """The same expressions, each after those that it uses."""
    graph = {name: [used for used in one.names if used in expressions] for name, one in expressions.items()}
    try:
        return {name: expressions[name] for name in TopologicalSorter(graph).static_order()}
    except CycleError as error:
        raise ModelError(
            f"derived.{error.args[1][0]} depends on itself: {' → '.join(error.args[1])}"
        ) from None
