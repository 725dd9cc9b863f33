"""Dependencies that routes ask for by type."""

from collections.abc import Iterator
from typing import Annotated

from fastapi import Depends, Query, Request

from stockade.core.context import Context
from stockade.core.database import Transaction
from stockade.core.paging import Window


async def _context(request: Request) -> Context:
    context: Context = request.app.state.context
    return context


AppContext = Annotated[Context, Depends(_context)]


def _read(context: AppContext) -> Iterator[Transaction]:
    with context.database.read() as tx:
        yield tx


def _write(context: AppContext) -> Iterator[Transaction]:
    with context.database.write() as tx:
        yield tx


async def _window(
    limit: Annotated[int, Query(ge=1, le=500)] = 50,
    offset: Annotated[int, Query(ge=0, lt=2**31)] = 0,
) -> Window:
    return Window(limit, offset)


# The function scope commits before the answer leaves, so a success is never reported early.
Read = Annotated[Transaction, Depends(_read, scope="function")]
Write = Annotated[Transaction, Depends(_write, scope="function")]
Paged = Annotated[Window, Depends(_window)]
Search = Annotated[str, Query(max_length=200)]
