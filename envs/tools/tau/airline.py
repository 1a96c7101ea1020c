"""The airline domain's tools. As in the benchmark, none checks the policy, and no seat is ever taken."""

from typing import Annotated, Literal

from pydantic import ConfigDict, Field, with_config
from typing_extensions import TypedDict

from evogate.envs.tools.tau.domain import Domain, Record, require

NOW = "2024-05-15T15:00:00"
BAG_PRICE, INSURANCE_PRICE = 50, 30
NEW_RESERVATIONS = ("HATHAT", "HATHAU", "HATHAV")
NEW_CERTIFICATES = ("certificate_3221322", "certificate_3221323", "certificate_3221324")
AIRPORTS = (
    "SFO San Francisco,JFK New York,LAX Los Angeles,ORD Chicago,DFW Dallas,DEN Denver,SEA Seattle,ATL Atlanta,"
    "MIA Miami,BOS Boston,PHX Phoenix,IAH Houston,LAS Las Vegas,MCO Orlando,EWR Newark,CLT Charlotte,"
    "MSP Minneapolis,DTW Detroit,PHL Philadelphia,LGA LaGuardia"
)

Airport = Annotated[str, Field(description="Its three letters")]
Date = Annotated[str, Field(description="YYYY-MM-DD")]
Cabin = Literal["basic_economy", "economy", "business"]
Amount = int | float
KEEPS_MORE = ConfigDict(extra="allow")
"""The benchmark stores whatever else an agent puts into these, and then counts it as a difference."""


@with_config(KEEPS_MORE)
class Leg(TypedDict):
    flight_number: str
    date: Date


@with_config(KEEPS_MORE)
class Passenger(TypedDict):
    first_name: str
    last_name: str
    dob: Date


@with_config(KEEPS_MORE)
class Payment(TypedDict):
    payment_id: str
    amount: Amount


class Airline(Domain):
    tables = ("users", "reservations", "flights")

    def get_reservation_details(self, reservation_id: str) -> Record:
        """Return a reservation's flights, passengers, bags and payments."""
        return self._get("reservations", reservation_id, noun="user")  # the benchmark's own slip

    def list_all_airports(self) -> Record:
        """Return each airport's city by its code."""
        return {entry[:3]: entry[4:] for entry in AIRPORTS.split(",")}

    def search_direct_flight(self, origin: Airport, destination: Airport, date: Date) -> list[Record]:
        """Return the direct flights between two airports on a day, with seats and prices."""
        return [flight for flight in self._departures(origin, date) if flight["destination"] == destination]

    def search_onestop_flight(self, origin: Airport, destination: Airport, date: Date) -> list[list[Record]]:
        """Return the pairs of flights that connect two airports from a day on, with seats and prices."""
        pairs = []
        for first in self._departures(origin, date):
            arrival = first["scheduled_arrival_time_est"]
            day = f"{NOW[:8]}{int(date[-2:]) + 1}" if "+1" in arrival else date
            onward = self.search_direct_flight(first["destination"], destination, day)
            pairs += [
                [first | {"date": date}, second | {"date": day}]
                for second in onward
                if arrival <= second["scheduled_departure_time_est"]
            ]
        return pairs

    def book_reservation(
        self,
        user_id: str,
        origin: Airport,
        destination: Airport,
        flight_type: Literal["one_way", "round_trip"],
        cabin: Cabin,
        flights: list[Leg],
        passengers: list[Passenger],
        payment_methods: list[Payment],
        total_baggages: int,
        nonfree_baggages: int,
        insurance: Literal["yes", "no"],
    ) -> Record:
        """Book a trip. The payments must add up to its price."""
        methods = self._get("users", user_id)["payment_methods"]
        legs = [self._price(leg, cabin, len(passengers)) for leg in flights]
        each = sum(leg["price"] for leg in legs) + (INSURANCE_PRICE if insurance == "yes" else 0)
        price, paid = (
            each * len(passengers) + BAG_PRICE * nonfree_baggages,
            sum(own["amount"] for own in payment_methods),
        )
        for id, amount in ((own["payment_id"], own["amount"]) for own in payment_methods):
            require(id in methods, f"payment method {id} not found")
            require(methods[id].get("amount", amount) >= amount, f"not enough balance in payment method {id}")
        require(paid == price, f"payment amount does not add up, total price is {price}, but paid {paid}")

        user, reservations = self._edit("users", user_id), self._tables["reservations"]
        for id, amount in ((own["payment_id"], own["amount"]) for own in payment_methods):
            if methods[id]["source"] == "gift_card":
                user["payment_methods"][id]["amount"] -= amount
            elif methods[id]["source"] == "certificate":
                del user["payment_methods"][id]
        id = next((id for id in NEW_RESERVATIONS if id not in reservations), NEW_RESERVATIONS[-1])
        user["reservations"].append(id)
        trip = {
            "origin": origin,
            "destination": destination,
            "flight_type": flight_type,
            "cabin": cabin,
            "flights": legs,
        }
        people = {"passengers": passengers, "payment_history": payment_methods, "created_at": NOW}
        extras = {"total_baggages": total_baggages, "nonfree_baggages": nonfree_baggages, "insurance": insurance}
        reservations[id] = {"reservation_id": id, "user_id": user_id, **trip, **people, **extras}
        return reservations[id]

    def cancel_reservation(self, reservation_id: str) -> Record:
        """Cancel a whole reservation."""
        reservation = self._edit("reservations", reservation_id)
        history = reservation["payment_history"]
        history += [{"payment_id": paid["payment_id"], "amount": -paid["amount"]} for paid in history]
        reservation["status"] = "cancelled"
        return reservation

    def update_reservation_baggages(
        self, reservation_id: str, total_baggages: int, nonfree_baggages: int, payment_id: str
    ) -> Record:
        """Set a reservation's bags. The total counts those that are not free too."""
        reservation = self._edit("reservations", reservation_id)
        self._charge(reservation, payment_id, BAG_PRICE * max(0, nonfree_baggages - reservation["nonfree_baggages"]))
        reservation.update(total_baggages=total_baggages, nonfree_baggages=nonfree_baggages)
        return reservation

    def update_reservation_flights(
        self, reservation_id: str, cabin: Cabin, flights: list[Leg], payment_id: str
    ) -> Record:
        """Change a reservation's flights or cabin. List all of its flights, also those that stay."""
        reservation = self._edit("reservations", reservation_id)
        held = {
            (leg["flight_number"], leg["date"]): leg for leg in reservation["flights"] if cabin == reservation["cabin"]
        }
        people, legs = len(reservation["passengers"]), []
        for leg in flights:
            kept = held.get((leg["flight_number"], leg["date"]))
            legs.append(_fare(leg, kept["price"], kept) if kept else self._price(leg, cabin, people))
        more = sum(leg["price"] for leg in legs) - sum(leg["price"] for leg in reservation["flights"])
        self._charge(reservation, payment_id, more * people)
        reservation["flights"] = legs
        return reservation

    def update_reservation_passengers(self, reservation_id: str, passengers: list[Passenger]) -> Record:
        """Replace a reservation's passengers by as many others."""
        reservation = self._edit("reservations", reservation_id)
        require(len(passengers) == len(reservation["passengers"]), "number of passengers does not match")
        reservation["passengers"] = passengers
        return reservation

    def send_certificate(self, user_id: str, amount: Amount) -> str:
        """Give a user a travel certificate of that amount."""
        methods = self._edit("users", user_id)["payment_methods"]
        free = [id for id in NEW_CERTIFICATES if id not in methods]
        require(free, "no further certificate can be sent")
        methods[free[0]] = {"source": "certificate", "amount": amount, "id": free[0]}
        return f"Certificate {free[0]} added to user {user_id} with amount {amount}."

    def _departures(self, origin: str, date: str) -> list[Record]:
        return [
            {key: value for key, value in flight.items() if key != "dates"} | flight["dates"][date]
            for flight in self._tables["flights"].maps[-1].values()
            if flight["origin"] == origin and flight["dates"].get(date, {}).get("status") == "available"
        ]

    def _price(self, leg: Leg, cabin: str, people: int) -> Record:
        number, date = leg["flight_number"], leg["date"]
        flight = self._get("flights", number, noun=f"flight {number}")
        require(day := flight["dates"].get(date), f"flight {number} not found on date {date}")
        require(day["status"] == "available", f"flight {number} not available on date {date}")
        require(day["available_seats"][cabin] >= people, f"not enough seats on flight {number}")
        return _fare(leg, day["prices"][cabin], flight)

    def _charge(self, reservation: Record, id: str, amount: int) -> None:
        method = self._edit("users", reservation["user_id"])["payment_methods"].get(id)
        require(method, "payment method not found")
        require(method["source"] != "certificate", "certificate cannot be used to update reservation")
        if method["source"] == "gift_card":
            require(method["amount"] >= amount, "gift card balance is not enough")
            method["amount"] -= amount
        if amount:
            reservation["payment_history"].append({"payment_id": id, "amount": amount})


def _fare(leg: Leg, price: int, route: Record) -> Record:
    return {**leg, "price": price, "origin": route["origin"], "destination": route["destination"]}
