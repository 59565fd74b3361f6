"""Makes Prefect's server retry a request whose SQLite transaction conflicted with another.

A transaction that reads and then writes fails at once if another has written in between. The server answers
503 and relies on Prefect's client to retry, which other HTTP clients do not.
"""

from collections import deque
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any

from starlette.types import ASGIApp, Message, Receive, Scope, Send

is_retrying = ContextVar("is_retrying", default=False)


def add_request_retries(app: ASGIApp) -> ASGIApp:
    """Return Prefect's `app` with one retry, whose transactions wait for the write lock before they read.

    Without the lock, a retry can conflict again for as long as the server is busy. First attempts do not
    take it, so that requests which only read never wait.
    """
    from prefect.server.api.server import is_client_retryable_exception
    from prefect.server.database.configurations import AioSqliteConfiguration

    begin_transaction = AioSqliteConfiguration.begin_transaction

    def begin_locking_on_retry(self: Any, session: Any, with_for_update: bool = False) -> Any:
        return begin_transaction(self, session, with_for_update or is_retrying.get())

    AioSqliteConfiguration.begin_transaction = begin_locking_on_retry  # type: ignore[method-assign]
    return RetryMiddleware(app, is_client_retryable_exception)


@dataclass
class RetryMiddleware:
    """Repeats a request once, with `is_retrying` set, if `app` answers 503 and raises a retryable error.

    Attributes:
        app: The wrapped application.
        is_retryable: Whether an error of `app` is transient.
    """

    app: ASGIApp
    is_retryable: Callable[[Exception], bool]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        request_messages: deque[Message] = deque()
        held_response: list[Message] = []

        async def receive_and_record() -> Message:
            request_messages.append(await receive())
            return request_messages[-1]

        async def receive_recorded() -> Message:
            return request_messages.popleft() if request_messages else await receive()

        async def send_unless_unavailable(message: Message) -> None:
            if held_response or message.get("status") == HTTPStatus.SERVICE_UNAVAILABLE:
                held_response.append(message)
            else:
                await send(message)

        try:
            # Routing modifies the scope, so the first attempt gets a copy.
            return await self.app(dict(scope), receive_and_record, send_unless_unavailable)
        except Exception as error:
            if not (held_response and self.is_retryable(error)):
                raise
            held_response.clear()
        finally:
            for message in held_response:
                await send(message)
        token = is_retrying.set(True)
        try:
            await self.app(scope, receive_recorded, send)
        finally:
            is_retrying.reset(token)
