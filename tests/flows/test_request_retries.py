"""The server's retries of conflicting transactions, around an application that fails as Prefect's does."""

import asyncio

import httpx
import pytest
from starlette.applications import Starlette
from starlette.responses import Response
from starlette.routing import Mount, Route

from tailsmith_flows.request_retries import RetryMiddleware, is_retrying


def post_request(errors):
    """Return the response of an endpoint that echoes the body once it has raised each of `errors`."""

    async def echo_body(request):
        body = await request.body()
        if errors:
            raise errors.pop(0)
        return Response(body, headers={"is-retrying": str(is_retrying.get())})

    api = Starlette(
        routes=[Route("/echo", echo_body, methods=["POST"])],
        exception_handlers={Exception: lambda *_: Response("unavailable", 503)},
    )
    app = RetryMiddleware(
        Starlette(routes=[Mount("/api", api)]), lambda error: isinstance(error, TimeoutError)
    )
    client = httpx.AsyncClient(transport=httpx.ASGITransport(app, raise_app_exceptions=False))
    return asyncio.run(client.post("http://127.0.0.1/api/echo", content="body"))


@pytest.mark.parametrize("conflict_count", [0, 1])
def test_request_is_replayed_after_conflict(conflict_count):
    response = post_request([TimeoutError()] * conflict_count)
    assert (response.status_code, response.text) == (200, "body")
    assert response.headers["is-retrying"] == str(conflict_count > 0)


@pytest.mark.parametrize("errors", [[ValueError()], [TimeoutError(), TimeoutError()]])
def test_client_gets_503_for_other_error_or_second_conflict(errors):
    response = post_request(errors)
    assert (response.status_code, response.text) == (503, "unavailable")
