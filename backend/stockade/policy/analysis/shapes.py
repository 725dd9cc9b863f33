"""What the kernel can ask about: a witness is never a word such as `/a/../b` or `//`.

Each function gives the node for one field, followed by `then`.
"""

from collections.abc import Callable

from stockade.policy.apparmor.globs import NOT_NUL, SLASH
from stockade.policy.automata.expression import NEXT_FIELD, Expression, Repeat, either, symbols
from stockade.policy.automata.nodes import END, Node, prepend, union

Shape = Callable[[Node], Node]

# Starts the label of one of the container's own profiles, whatever name that has on the node.
OWN = b"\0"
_DOT = symbols(b".")


def _path(then: Node, *, file: bool, folder: bool) -> Node:
    after_slash = Node((), folder and then.accepting)
    name = Node((), file and then.accepting)
    letter = NOT_NUL & ~SLASH
    two_dots = Node(((letter, name),), accepting=False)
    dot = Node(((letter & ~_DOT, name), (_DOT, two_dots)), accepting=False)
    after_slash.moves = ((letter & ~_DOT, name), (_DOT, dot), *(then.moves if folder else ()))
    name.moves = ((letter, name), (SLASH, after_slash), *(then.moves if file else ()))
    return Node(((SLASH, after_slash),), accepting=False)


def path(then: Node) -> Node:
    return _path(then, file=True, folder=True)


def file(then: Node) -> Node:
    return _path(then, file=True, folder=False)


def folder(then: Node) -> Node:
    return _path(then, file=False, folder=True)


def optional(shape: Shape) -> Shape:
    return lambda then: union((then, shape(then)))


def matching(*expressions: Expression) -> Shape:
    return lambda then: prepend(either(*expressions), then)


def record(*shapes: Shape) -> Node:
    node = END
    for index, shape in enumerate(reversed(shapes)):
        node = shape(prepend((NEXT_FIELD,), node) if index else node)
    return node


TEXT: Expression = (NOT_NUL, Repeat(NOT_NUL))
empty = matching(())
text = matching(TEXT)
label = matching(TEXT, (OWN, *TEXT))
