"""The part of Python that a spec may use. It is interpreted here, within limits, and never run."""

import ast
import math
import operator
import re
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any

_MOST_CHARACTERS = 8000
_MOST_DEPTH = 60
_MOST_STEPS = 100_000  # in one evaluation; each item of a list is a step
_LARGEST = 2**64


class ExpressionError(ValueError):
    """Its message is the cause and the remedy."""


class Undefined(ExpressionError):
    """A division by zero. In a constraint it only rules the variant out."""


def _power(base: Any, exponent: Any) -> Any:
    if abs(exponent) > 1024:
        raise OverflowError
    return base**exponent


ARITHMETIC: Mapping[type, Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: _power,
    ast.LShift: lambda number, bits: number * _power(2, operator.index(bits)),
    ast.RShift: operator.rshift,
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
    ast.BitXor: operator.xor,
}
COMPARISONS: Mapping[type, Callable[[Any, Any], Any]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.In: lambda item, items: item in items,
    ast.NotIn: lambda item, items: item not in items,
}
_UNARY: Mapping[type, Callable[[Any], Any]] = {
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Not: operator.not_,
}
FUNCTIONS: Mapping[str, Callable[..., Any]] = {
    **{one.__name__: one for one in (abs, all, any, len, max, min, sorted)},
    **{one.__name__: one for one in (math.ceil, math.floor, math.gcd, math.log2, math.sqrt)},
    "ceil_div": lambda count, step: -(-count // step),
    "round_up": lambda count, step: -(-count // +step) * step,
    "float": lambda number: float(+number),
    "int": math.trunc,
    "list": list,
    "pow": _power,
    "range": range,
    "sum": lambda numbers: sum(numbers),
}
_CONSTANTS = {"inf": math.inf, "true": True, "false": False}
_NODES = (
    *(ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.Compare, ast.IfExp, ast.Call, ast.Name, ast.Constant),
    *(ast.List, ast.Tuple, ast.Set, ast.Subscript, ast.ListComp, ast.GeneratorExp, ast.comprehension),
    *(ast.And, ast.Or, ast.Load, ast.Store, *ARITHMETIC, *COMPARISONS, *_UNARY),
)


@lru_cache(maxsize=1024)
def parse(text: str) -> ast.expr:
    if len(text) > _MOST_CHARACTERS:
        raise ExpressionError(f"it has over {_MOST_CHARACTERS:,} characters; shorten it")
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(" ".join(text.split()), mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise ExpressionError(f"{text!r:.60} is not an expression; {_advice_on(text)}") from None
    _check(tree, depth=0)
    return tree


def _advice_on(text: str) -> str:
    if re.search(r"&&|\|\||!(?!=)|\?", text):
        return "write and, or, not, and `a if test else b`"
    return "compare with ==" if re.search(r"(?<![=!<>])=(?![=<>])", text) else "write it as in Python"


def _check(node: ast.AST, depth: int) -> None:
    if depth > _MOST_DEPTH:
        raise ExpressionError(f"it is nested over {_MOST_DEPTH} deep; simplify it")
    children = list(ast.iter_child_nodes(node))
    match node:
        case ast.Call(func=ast.Attribute(value=ast.Name(id="math"), attr=name) | ast.Name(id=name)):
            if name not in FUNCTIONS:
                raise ExpressionError(f"there is no function {name:.40}; use {', '.join(sorted(FUNCTIONS))}")
            node.func, children = ast.Name(name), children[1:]
        case ast.Call() | ast.comprehension(target=ast.Tuple() | ast.List() | ast.Subscript()):
            _refuse(node)
        case ast.Constant(value=value) if not isinstance(value, int | float | str):
            _refuse(node)
        case _ if not isinstance(node, _NODES):
            _refuse(node)
    for child in children:
        _check(child, depth + 1)


def _refuse(node: ast.AST) -> None:
    raise ExpressionError(
        f"Python's {type(node).__name__} is not supported here; use numbers, words, lists and operators"
    )


def names_in(text: str) -> set[str]:
    """The variables that it needs."""
    return set(_free_names(parse(text), bound=frozenset(_CONSTANTS)))


def _free_names(node: ast.AST, bound: frozenset[str]) -> Iterator[str]:
    if isinstance(node, ast.Name) and node.id not in bound:
        yield node.id
    if isinstance(node, ast.ListComp | ast.GeneratorExp):
        bound |= {loop.target.id for loop in node.generators if isinstance(loop.target, ast.Name)}
    for child in node.args if isinstance(node, ast.Call) else ast.iter_child_nodes(node):
        yield from _free_names(child, bound)


def evaluate(text: str, variables: Mapping[str, Any]) -> Any:
    """A number, a word or a list. Raises ExpressionError."""
    try:
        return _Interpreter().value(parse(text), variables)
    except ExpressionError:
        raise
    except ZeroDivisionError:
        raise Undefined(f"{text!r:.60} divides by zero; guard the division") from None
    except OverflowError:
        raise ExpressionError(f"{text!r:.60} makes a number beyond 2**64; use smaller ones") from None
    except (TypeError, ValueError, IndexError) as error:
        raise ExpressionError(f"{text!r:.60} has no value ({error!s:.80}); check its operands") from None


def holds(text: str, variables: Mapping[str, Any]) -> bool:
    try:
        return bool(evaluate(text, variables))
    except Undefined:
        return False


class _Interpreter:
    def __init__(self) -> None:
        self._steps = 0

    def value(self, node: ast.expr, variables: Mapping[str, Any]) -> Any:
        value = self._value(node, variables)
        self._charge(value)
        return list(value) if isinstance(value, range) else value

    def _charge(self, value: Any) -> None:
        """For all that a value holds, so that no operation on it can cost much more than was paid."""
        is_long = isinstance(value, range | str)
        self._steps += 1 + (len(value) if is_long else 0)
        if self._steps > _MOST_STEPS:
            raise ExpressionError(f"it takes over {_MOST_STEPS:,} steps; use shorter lists")
        if isinstance(value, int) and abs(value) > _LARGEST:
            raise OverflowError
        if isinstance(value, complex):
            raise ValueError("it is not real")
        for item in value if isinstance(value, list) else ():
            self._charge(item)

    def _value(self, node: ast.expr, variables: Mapping[str, Any]) -> Any:
        def of(child: ast.expr) -> Any:
            return self.value(child, variables)

        match node:
            case ast.Constant():
                return node.value
            case ast.Name(id=name):
                if name not in variables and name not in _CONSTANTS:
                    raise ExpressionError(f"{name:.40} has no value here; define it before its use")
                return variables[name] if name in variables else _CONSTANTS[name]
            case ast.BinOp():
                left, right = of(node.left), of(node.right)
                is_joining = isinstance(node.op, ast.Add) and type(left) is type(right)
                if not is_joining and any(isinstance(one, str | list) for one in (left, right)):
                    raise TypeError("arithmetic needs numbers")
                return ARITHMETIC[type(node.op)](left, right)
            case ast.UnaryOp():
                return _UNARY[type(node.op)](of(node.operand))
            case ast.BoolOp():
                for operand in node.values:
                    if bool(result := of(operand)) == isinstance(node.op, ast.Or):
                        break
                return result
            case ast.Compare():
                left = of(node.left)
                for comparison, operand in zip(node.ops, node.comparators, strict=True):
                    if not COMPARISONS[type(comparison)](left, left := of(operand)):
                        return False
                return True
            case ast.IfExp():
                return of(node.body if of(node.test) else node.orelse)
            case ast.Call(func=ast.Name(id=name)):
                return FUNCTIONS[name](*map(of, node.args))
            case ast.List() | ast.Tuple() | ast.Set():
                return list(map(of, node.elts))
            case ast.Subscript():
                return of(node.value)[of(node.slice)]
            case ast.ListComp() | ast.GeneratorExp():
                return [self.value(node.elt, inner) for inner in self._turns(node.generators, variables)]
        raise AssertionError(node)

    def _turns(
        self, loops: Sequence[ast.comprehension], variables: Mapping[str, Any]
    ) -> Iterator[Mapping[str, Any]]:
        if not loops:
            yield variables
            return
        if len(loops) > 4:
            raise ExpressionError("it has over 4 loops in a row; simplify it")
        loop = loops[0]
        assert isinstance(loop.target, ast.Name)
        for item in self.value(loop.iter, variables):
            inner = {**variables, loop.target.id: item}
            if all(self.value(test, inner) for test in loop.ifs):
                yield from self._turns(loops[1:], inner)
