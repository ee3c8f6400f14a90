"""Plumbing that knows nothing of games."""

from entity_gym._util.arguments import at_least, counted
from entity_gym._util.equality import EqualByValue
from entity_gym._util.extras import needs_extra
from entity_gym._util.locks import try_lock
