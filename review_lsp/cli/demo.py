"""A small repository with a faulty uncommitted change, reviewed for real."""

import tempfile
from pathlib import Path

from review_lsp.cli import terminal
from review_lsp.cli.output import Exit, show_failure
from review_lsp.cli.review import Presentation, review
from review_lsp.config import Layer
from review_lsp.core.errors import ReviewError
from review_lsp.git.repository import create_repository
from review_lsp.service.reviewing import Order

_ORDERS = '''"""Prices and places orders."""

from payments import charge


def total(items, discount_percent=0):
    """The price in cents."""
    subtotal = sum(item["cents"] * item["count"] for item in items)
    return subtotal * (100 - discount_percent) // 100


def place_order(customer, items):
    if not items:
        raise ValueError("An order needs at least one item.")
    amount = total(items, customer["discount_percent"])
    return charge(customer["card"], amount)
'''
_PAYMENTS = '''"""Talks to the payment service."""

import os


def charge(card, cents):
    token = os.environ["PAYMENT_TOKEN"]
    return {"card": card, "cents": cents, "authorization": token}
'''
# In pieces, so that no scanner takes this file for a leak. It belongs to no account.
_MADE_UP_KEY = "_".join(("sk", "live", "4hQ9zTr7Lm2Vb8Nc5Xw1Kd3F"))
_BEFORE = {"orders.py": _ORDERS, "payments.py": _PAYMENTS}
_AFTER = {
    "orders.py": _ORDERS.replace(
        "subtotal * (100 - discount_percent) // 100", "subtotal * discount_percent // 100"
    ).replace("    return charge(", '    logger.info("Charging %d cents", amount)\n    return charge('),
    "payments.py": _PAYMENTS.replace(
        'os.environ["PAYMENT_TOKEN"]', f'os.environ.get("PAYMENT_TOKEN", "{_MADE_UP_KEY}")'
    ),
}


async def demo(overrides: tuple[Layer, ...]) -> Exit:
    root = _make_repository()
    terminal.say("Reviewing a faulty change to a small shop. One of its three faults takes a model to find.\n\n")
    try:
        await review(root, [], Order(overrides=overrides), Presentation())
    except ReviewError as error:  # the demo still has something to show
        show_failure(error)
        await review(root, [], Order(overrides=(Layer("demo", {"provider": "checks"}),)), Presentation())
    terminal.say(f"\nTo see the findings inline, open this in an editor that has the plugin:\n  {root / 'orders.py'}\n")
    return Exit.CLEAN


def _make_repository() -> Path:
    root = Path(tempfile.mkdtemp(prefix="review-lsp-demo-")).resolve()
    _write(root, _BEFORE)
    create_repository(root, "Price and place orders")
    _write(root, _AFTER)
    return root


def _write(root: Path, files: dict[str, str]) -> None:
    for name, text in files.items():
        (root / name).write_bytes(text.encode())
