"""A failed notification names its recipient, and never the address."""

import asyncio
import json
import logging
import threading
import traceback
import uuid
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pytest
from prefect.blocks.notifications import CustomWebhookNotificationBlock
from prefect.blocks.webhook import Webhook
from prefect.server.events.actions import ActionFailed, CallWebhook, SendNotification

from tailsmith_flows.service import pools
from tailsmith_flows.service.notifications import hide_recipient_addresses

SECRET = "secret-token"


class StatusHandler(BaseHTTPRequestHandler):
    """Answers /STATUS/... with that status. For status 0 it closes the connection."""

    def do_POST(self):
        self.server.body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.content_type = self.headers["Content-Type"]
        if status := int(self.path.split("/")[1]):
            self.send_response_only(status)
            self.send_header("Location", f"/moved/{SECRET}")
            self.end_headers()


@pytest.mark.parametrize(
    ("status", "cause"), [(404, "HTTP status 404"), (301, "HTTP status 301"), (0, "RemoteProtocolError")]
)
def test_failed_notification_names_variable_but_not_url(monkeypatch, caplog, status, cause):
    async def get_block(*_):
        return block

    async def render_message(*_):
        return ["subject", "body"]

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(SendNotification, "act", SendNotification.act)  # restores it afterwards
    monkeypatch.setattr(SendNotification, "_get_notification_block", get_block)
    monkeypatch.setattr(SendNotification, "render", render_message)
    caplog.set_level(logging.DEBUG)
    hide_recipient_addresses()
    with HTTPServer(("127.0.0.1", 0), StatusHandler) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/{status}/{SECRET}"
        block = CustomWebhookNotificationBlock(
            name="WEBHOOK", url="{{address}}", json_data={"text": "{{body}}"}, secrets={"address": url}
        )
        block._block_document_name = "tailsmith-webhook"
        with pytest.raises(ActionFailed) as raised:
            asyncio.run(SendNotification.model_construct().act(None))
    assert raised.value.reason == f"notify: sending to $WEBHOOK failed with {cause}"
    assert SECRET not in "".join(traceback.format_exception(raised.value)) + caplog.text


@pytest.mark.parametrize("status", [200, 404, 0])
def test_standard_server_sends_same_json_and_reports_no_url(monkeypatch, status):
    """Runs Prefect's own action. A standard server logs whatever that raises."""
    saved_blocks = []
    state = {"prefect.state-name": "Rejected", "prefect.state-message": 'a "quoted" \\ <message>'}

    async def get_block(*_, **__):
        return saved_blocks[0]

    async def get_template_context(*_):
        return {"flow": {"name": "refresh"}, "event": SimpleNamespace(resource=state), "flow_run": None}

    monkeypatch.setattr(Webhook, "save", lambda block, *_, **__: saved_blocks.append(block) or uuid.uuid4())
    monkeypatch.setattr(CallWebhook, "_get_webhook_block", get_block)
    monkeypatch.setattr(CallWebhook, "_template_context", get_template_context)
    with HTTPServer(("127.0.0.1", 0), StatusHandler) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        monkeypatch.setenv("WEBHOOK", f"http://127.0.0.1:{server.server_port}/{status}/{SECRET}")
        definition = pools._create_notification_action(None, "$WEBHOOK", is_own_server=False).model_dump()
        action = CallWebhook.model_validate(definition)
        if status:
            asyncio.run(action.act(None))
        else:
            with pytest.raises(ActionFailed, match="RemoteProtocolError") as raised:
                asyncio.run(action.act(None))
            assert SECRET not in "".join(traceback.format_exception(raised.value))
    assert SECRET not in str(definition)
    assert server.content_type == "application/json"
    expected_start = f"Tailsmith: refresh Rejected\n{state['prefect.state-message']}\n"
    assert json.loads(server.body)["text"].startswith(expected_start)
