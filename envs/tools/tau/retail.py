"""The retail domain's tools."""

from collections import Counter
from typing import Annotated, Literal

from pydantic import Field

from evogate.envs.tools.tau.domain import Domain, Record, require

OrderId = Annotated[str, Field(description="With its # first, as in #W0000000")]
MethodId = Annotated[str, Field(description="One of the user's, as in gift_card_0000000")]
ItemIds = Annotated[list[str], Field(description="Ids of the order's items, which are not product ids")]
NewItemIds = Annotated[list[str], Field(description="For each item in turn, the id of a variant of its product")]
GIFT_CARD = "gift_card"


class Retail(Domain):
    tables = ("users", "orders", "products")

    def find_user_id_by_email(self, email: str) -> str:
        """Return the id of the user with that email address."""
        return self._find_user(
            [id for id, user in self._tables["users"].items() if user["email"].lower() == email.lower()]
        )

    def find_user_id_by_name_zip(self, first_name: str, last_name: str, zip: str) -> str:
        """Return the id of the user with that name and zip code. Prefer the email address, where it is known."""
        wanted = first_name.lower(), last_name.lower(), zip
        return self._find_user(
            [
                id
                for id, user in self._tables["users"].items()
                if (user["name"]["first_name"].lower(), user["name"]["last_name"].lower(), user["address"]["zip"])
                == wanted
            ]
        )

    def _find_user(self, ids: list[str]) -> str:
        require(ids, "user not found")
        return ids[0]

    def get_order_details(self, order_id: OrderId) -> Record:
        """Return an order's status, items, address and payments."""
        return self._get("orders", order_id)

    def get_product_details(self, product_id: str) -> Record:
        """Return a product's variants, each with its item id, options, price and availability."""
        return self._get("products", product_id)

    def list_all_product_types(self) -> Record:
        """Return the id of each product by its name."""
        return dict(sorted((own["name"], own["product_id"]) for own in self._tables["products"].values()))

    def cancel_pending_order(
        self, order_id: OrderId, reason: Literal["no longer needed", "ordered by mistake"]
    ) -> Record:
        """Cancel a pending order and refund it. The user has to confirm first."""
        order = self._open_order(order_id, "pending", "cancelled")
        for paid in list(order["payment_history"]):
            self._book(order, "refund", paid["amount"], paid["payment_method_id"])
        order.update(status="cancelled", cancel_reason=reason)
        return order

    def modify_pending_order_address(
        self, order_id: OrderId, address1: str, address2: str, city: str, state: str, country: str, zip: str
    ) -> Record:
        """Change where a pending order is sent. The user has to confirm first."""
        order = self._open_order(order_id, "pending", "modified")
        order["address"] = _address(address1, address2, city, state, country, zip)
        return order

    def modify_user_address(
        self, user_id: str, address1: str, address2: str, city: str, state: str, country: str, zip: str
    ) -> Record:
        """Change a user's default address. The user has to confirm first."""
        user = self._edit("users", user_id)
        user["address"] = _address(address1, address2, city, state, country, zip)
        return user

    def modify_pending_order_payment(self, order_id: OrderId, payment_method_id: MethodId) -> Record:
        """Pay for a pending order by another method. The user has to confirm first."""
        order = self._open_order(order_id, "pending", "modified")
        self._method(order, payment_method_id)
        kinds = [paid["transaction_type"] for paid in order["payment_history"]]
        require(kinds == ["payment"], "there should be exactly one payment for a pending order")
        amount, old = (order["payment_history"][0][key] for key in ("amount", "payment_method_id"))
        require(old != payment_method_id, "the new payment method should be different from the current one")
        self._check_covers(order, payment_method_id, amount)
        self._book(order, "payment", amount, payment_method_id)
        self._book(order, "refund", amount, old)
        return order

    def modify_pending_order_items(
        self, order_id: OrderId, item_ids: ItemIds, new_item_ids: NewItemIds, payment_method_id: MethodId
    ) -> Record:
        """Replace items of a pending order by other variants, once for each order. The user has to confirm first."""
        order = self._open_order(order_id, "pending", "modified")
        variants, difference = self._find_variants(order, item_ids, new_item_ids)
        self._check_covers(order, payment_method_id, difference)
        self._book(order, "payment" if difference > 0 else "refund", abs(difference), payment_method_id)
        for old, variant in zip(item_ids, variants, strict=True):
            _item(order, old).update({key: variant[key] for key in ("item_id", "price", "options")})
        order["status"] = "pending (item modified)"
        return order

    def exchange_delivered_order_items(
        self, order_id: OrderId, item_ids: ItemIds, new_item_ids: NewItemIds, payment_method_id: MethodId
    ) -> Record:
        """Exchange items of a delivered order for other variants, once an order. The user has to confirm first."""
        order = self._open_order(order_id, "delivered", "exchanged")
        difference = round(self._find_variants(order, item_ids, new_item_ids)[1], 2)
        self._check_covers(order, payment_method_id, difference)
        order.update(
            status="exchange requested", exchange_items=sorted(item_ids), exchange_new_items=sorted(new_item_ids)
        )
        order.update(exchange_payment_method_id=payment_method_id, exchange_price_difference=difference)
        return order

    def return_delivered_order_items(self, order_id: OrderId, item_ids: ItemIds, payment_method_id: MethodId) -> Record:
        """Take back items of a delivered order, once for each order. The user has to confirm first."""
        order = self._open_order(order_id, "delivered", "returned")
        self._method(order, payment_method_id)
        require(
            GIFT_CARD in payment_method_id or payment_method_id == order["payment_history"][0]["payment_method_id"],
            "payment method should be either the original payment method or a gift card",
        )
        _check_held(order, item_ids)
        order.update(
            status="return requested", return_items=sorted(item_ids), return_payment_method_id=payment_method_id
        )
        return order

    def _open_order(self, id: str, status: str, deed: str) -> Record:
        require(self._get("orders", id)["status"] == status, f"non-{status} order cannot be {deed}")
        return self._edit("orders", id)

    def _method(self, order: Record, id: str) -> Record:
        methods: dict[str, Record] = self._get("users", order["user_id"])["payment_methods"]
        require(id in methods, "payment method not found")
        return methods[id]

    def _check_covers(self, order: Record, id: str, amount: float) -> None:
        method = self._method(order, id)
        require(method["source"] != GIFT_CARD or method["balance"] >= amount, "insufficient gift card balance")

    def _book(self, order: Record, kind: str, amount: float, id: str) -> None:
        order["payment_history"].append({"transaction_type": kind, "amount": amount, "payment_method_id": id})
        if GIFT_CARD in id:
            card = self._edit("users", order["user_id"])["payment_methods"][id]
            card["balance"] = round(card["balance"] + (amount if kind == "refund" else -amount), 2)

    def _find_variants(self, order: Record, olds: list[str], news: list[str]) -> tuple[list[Record], float]:
        """Return the new variants, and what they cost more."""
        _check_held(order, olds)
        require(len(olds) == len(news), "the number of items to be exchanged should match")
        variants, difference = [], 0
        for old, new in zip(olds, news, strict=True):
            item = _item(order, old)
            variant = self._get("products", item["product_id"])["variants"].get(new)
            require(variant and variant["available"], f"new item {new} not found or available")
            variants.append(variant)
            difference += variant["price"] - item["price"]
        return variants, difference


def _address(address1: str, address2: str, city: str, state: str, country: str, zip: str) -> Record:
    return {"address1": address1, "address2": address2, "city": city, "state": state, "country": country, "zip": zip}


def _item(order: Record, id: str) -> Record:
    item: Record = next(item for item in order["items"] if item["item_id"] == id)
    return item


def _check_held(order: Record, ids: list[str]) -> None:
    lacking = Counter(ids) - Counter(item["item_id"] for item in order["items"])
    require(not lacking, f"{next(iter(lacking), '')} not found")
