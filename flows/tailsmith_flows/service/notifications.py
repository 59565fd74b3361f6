"""Sends notifications from the server's process without logging or storing a recipient's address."""

import logging

import httpx
from prefect.blocks.abstract import NotificationBlock
from prefect.blocks.notifications import CustomWebhookNotificationBlock
from prefect.server.events.actions import ActionFailed, SendNotification
from prefect.server.events.schemas.automations import TriggeredAction

from tailsmith_flows.service.client import WEBHOOK_BLOCK_PREFIX


def hide_recipient_addresses() -> None:
    """Replace Prefect's notification action in this process.

    Prefect's own logs the exception of a failed request, or stores the sender's log in an event. Both quote
    the webhook's URL, which is a secret.
    """
    SendNotification.act = _send_notification  # type: ignore[method-assign,assignment]
    for logger_name in ("httpx", "httpcore"):  # below WARNING they log URLs and redirects
        logging.getLogger(logger_name).setLevel(logging.WARNING)


async def _send_notification(action: SendNotification, triggered_action: TriggeredAction) -> None:
    block = await action._get_notification_block(triggered_action)
    subject, body = await action.render(triggered_action)
    await _notify_recipient(block, subject, body)


async def _notify_recipient(block: NotificationBlock, subject: str, body: str) -> None:
    """Send `subject` and `body` with `block`. On failure, raise ActionFailed with the kind of error only."""
    try:
        with block.raise_on_failure():
            await block.notify(subject=subject, body=body)
    except Exception as error:
        cause = type(error).__name__
        if isinstance(error, httpx.HTTPStatusError):
            cause = f"HTTP status {error.response.status_code}"
        raise ActionFailed(f"notify: sending to {_format_recipient(block)} failed with {cause}") from None


def _format_recipient(block: NotificationBlock) -> str:
    """Return `block` as the service file's `notify` names it."""
    block_name = block._block_document_name or ""
    if isinstance(block, CustomWebhookNotificationBlock) and block_name.startswith(WEBHOOK_BLOCK_PREFIX):
        return f"${block.name}"
    return f"{block.get_block_type_slug()}/{block_name}"
