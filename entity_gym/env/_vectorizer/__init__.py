"""What all vectorizers share: the order of calls and the reset rule."""

from entity_gym.env._vectorizer.collector import call_without_collector
from entity_gym.env._vectorizer.lock_step import LockStepVectorizer
from entity_gym.env._vectorizer.reset_rule import LocalVectorizer
from entity_gym.env._vectorizer.vectorizer import CLOSED, INTERRUPTED, NOT_RESET, SENT, Vectorizer

__all__ = [
    "CLOSED",
    "INTERRUPTED",
    "NOT_RESET",
    "SENT",
    "LocalVectorizer",
    "LockStepVectorizer",
    "Vectorizer",
    "call_without_collector",
]
