"""Which calls a vectorizer can take now."""

from dataclasses import dataclass

from entity_gym.errors import InvalidState

# The reasons why a vectorizer cannot step.
NOT_RESET = "call reset first"
INTERRUPTED = "the last call failed or was interrupted while environments were running; call reset"
SENT = "actions were sent; call recv first"
CLOSED = "it is closed"


@dataclass
class CallOrder:
    #: The vectorizer's class, for messages.
    name: str
    #: Why it cannot step, or None if it can. While games run this is INTERRUPTED, so that whatever
    #: stops a step halfway, the caller cannot answer an outdated batch.
    blocked: str | None = NOT_RESET

    def refusal(self, method: str, reason: str | None = None) -> InvalidState:
        return InvalidState(f"{self.name} cannot {method}: {reason or self.blocked}")

    def require_open(self, method: str) -> None:
        if self.blocked == CLOSED:
            raise self.refusal(method)
