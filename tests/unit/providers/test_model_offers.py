"""Prices, and the models that are suggested for a swarm."""

from datetime import date

from signoff.providers.models.prices import Price, list_price
from signoff.supervisor.setup.model_offers import ModelOffer, suggest


def test_a_suggestion_keeps_to_the_default_provider_and_prefers_the_newer():
    def offer(model, price, day=1):
        return ModelOffer(model, model[0], model == "b/mine", Price(price, price, "list"), released=date(2030, 1, day))

    chosen = suggest([offer("a/cheap", 0.1), offer("b/mine", 5), offer("b/new", 5, day=2), offer("b/small", 1)])
    assert (chosen.planner, chosen.worker) == ("b/new", "b/small")
    assert suggest([]).worker is suggest([ModelOffer("x", "host", False, None)]).worker is None


def test_a_model_that_is_not_billed_by_the_token_is_not_called_free():
    assert list_price("whisper-1") is None
