"""An expression for many rows at once. It agrees with `expressions.evaluate`, or leaves the rows to that."""

import ast
from collections.abc import Mapping
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tuitune.engine.libraries.own.expressions import ARITHMETIC, COMPARISONS, parse

_EXACT = 2.0**53  # below this, whole numbers are the same in int64, in float64 and in Python
_DIVISIONS = ast.Div, ast.FloorDiv, ast.Mod
_ROUNDINGS = {"ceil": np.ceil, "floor": np.floor, "int": np.trunc}


class Unsuited(Exception):
    """The expression needs lists, arithmetic on words or huge numbers."""


def column_of(values: Any) -> NDArray[Any]:
    """Keeps each value's own type, where NumPy would turn numbers into words or floats."""
    kinds = set(map(type, values))
    return np.array(values, dtype=None if len(kinds) == 1 else object)


def evaluate_rows(text: str, variables: Mapping[str, Any]) -> tuple[NDArray[Any], NDArray[np.bool_]]:
    """The values, and which of them are undefined. A variable is one value, or an array with each row's."""
    rows = _Rows(variables)
    try:
        with np.errstate(all="ignore"):
            return rows.value(parse(text), np.True_), np.asarray(rows.undefined)
    except (TypeError, ValueError, OverflowError):
        raise Unsuited from None


def truth(values: NDArray[Any]) -> NDArray[np.bool_]:
    return np.asarray(_numbers(values) != 0)


def _numbers(values: Any) -> NDArray[Any]:
    values = np.asarray(values)
    if values.dtype.kind not in "bif":
        raise Unsuited
    return values.astype(np.int64) if values.dtype.kind == "b" else np.asarray(values)


class _Rows:
    def __init__(self, variables: Mapping[str, Any]) -> None:
        self._variables = variables
        self.undefined: Any = np.False_

    def value(self, node: ast.expr, live: Any) -> NDArray[Any]:
        """`live` marks the rows in which Python would get as far as this node."""
        return np.asarray(self._value(node, live))

    def _value(self, node: ast.expr, live: Any) -> Any:
        def numbers(child: ast.expr) -> NDArray[Any]:
            return _numbers(self.value(child, live))

        match node:
            case ast.Constant():
                return node.value
            case ast.Name(id=name) if name in self._variables:
                return self._variables[name]
            case ast.BinOp():
                return self._arithmetic(node.op, numbers(node.left), numbers(node.right), live)
            case ast.UnaryOp(op=ast.Not()):
                return numbers(node.operand) == 0
            case ast.UnaryOp(op=ast.USub()):
                return -numbers(node.operand)
            case ast.BoolOp():
                result = numbers(node.values[0])
                for operand in node.values[1:]:
                    goes_on = (result != 0) == isinstance(node.op, ast.And)
                    result = np.where(goes_on, _numbers(self.value(operand, live & goes_on)), result)
                return result
            case ast.Compare(ops=[ast.In() | ast.NotIn()], comparators=[ast.List(elts) | ast.Tuple(elts)]):
                item = self.value(node.left, live)
                found = reduce(np.logical_or, (item == self.value(one, live) for one in elts), np.False_)
                return found == isinstance(node.ops[0], ast.In)
            case ast.Compare(ops=ops) if not any(isinstance(op, ast.In | ast.NotIn) for op in ops):
                left, verdict = self.value(node.left, live), np.True_
                for op, operand in zip(ops, node.comparators, strict=True):
                    right = self.value(operand, live & verdict)
                    left, verdict = right, verdict & COMPARISONS[type(op)](left, right)
                return verdict
            case ast.IfExp():
                test = numbers(node.test) != 0
                branches = self.value(node.body, live & test), self.value(node.orelse, live & ~test)
                return np.where(test, *map(_numbers, branches))
            case ast.Call(func=ast.Name(id="min" | "max" as name), args=[_, _, *_]):
                return reduce(np.minimum if name == "min" else np.maximum, map(numbers, node.args))
            case ast.Call(func=ast.Name(id="min" | "max" as name), args=[ast.List([_, *_] as items)]):
                return reduce(np.minimum if name == "min" else np.maximum, map(numbers, items))
            case ast.Call(func=ast.Name(id="sum"), args=[ast.List([_, *_] as items)]):
                return reduce(lambda total, item: _exact(total + item), map(numbers, items))
            case ast.Call(func=ast.Name(id="abs"), args=[operand]):
                return abs(numbers(operand))
            case ast.Call(func=ast.Name(id="float"), args=[operand]):
                return numbers(operand).astype(float)
            case ast.Call(func=ast.Name(id="sqrt"), args=[operand]):
                return _exact(np.sqrt(numbers(operand)))
            case ast.Call(func=ast.Name(id="ceil_div" | "round_up" as name), args=[count, step]):
                steps = -self._arithmetic(ast.FloorDiv(), -numbers(count), size := numbers(step), live)
                return steps if name == "ceil_div" else self._arithmetic(ast.Mult(), steps, size, live)
            case ast.Call(func=ast.Name(id=name), args=[operand]) if name in _ROUNDINGS:
                return _exact(_ROUNDINGS[name](numbers(operand))).astype(np.int64)
        raise Unsuited

    def _arithmetic(self, op: ast.operator, left: NDArray[Any], right: NDArray[Any], live: Any) -> Any:
        if isinstance(op, _DIVISIONS):
            self.undefined = self.undefined | (live & (right == 0))
            right = np.where(right == 0, 1, right)
        if isinstance(op, ast.Pow | ast.LShift | ast.RShift) and not 0 <= right.min() <= right.max() < 53:
            raise Unsuited
        operation = {ast.Pow: np.power, ast.LShift: np.left_shift}.get(type(op)) or ARITHMETIC[type(op)]
        if isinstance(op, ast.Mult | ast.Pow):  # in floats first, since int64 wraps round in silence
            _exact(operation(left.astype(float), right))
        elif isinstance(op, ast.LShift):
            _exact(left * 2.0**right)
        return _exact(operation(left, right))


def _exact(values: Any) -> NDArray[Any]:
    if not np.abs(values).max(initial=0) < _EXACT:
        raise Unsuited
    return np.asarray(values)
