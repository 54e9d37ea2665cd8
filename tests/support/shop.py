"""The change that most scenarios review."""

from tests.support.reviewer import finding, verdict

BEFORE = {
    "shop/prices.py": """
        def average(prices):
            if not prices:
                return 0
            return sum(prices) / len(prices)


        def discounted(cents, percent):
            return cents * (100 - percent) // 100
        """,
    "shop/report.py": """
        from shop.prices import average


        def summary(orders):
            return average([order.cents for order in orders])
        """,
}
AFTER = {
    "shop/prices.py": """
        def average(prices):
            return sum(prices) / len(prices)


        def discounted(cents, percent):
            return cents * percent // 100
        """,
}

EMPTY = finding("shop/prices.py", 2, "sum(prices) / len(prices)", "An empty list divides by zero", priority=2)
DISCOUNT = finding(
    *("shop/prices.py", 6, "    return cents * percent // 100", "Charges the discount instead of the price"),
    fix="    return cents * (100 - percent) // 100",
)
CALLER = {"file": "shop/report.py", "line": 5, "quote": "average([order.cents for order in orders])"}
VERDICTS = {
    EMPTY["title"]: verdict(reasoning="`summary` passes an empty list on a day with no orders.", evidence=[CALLER])
}
