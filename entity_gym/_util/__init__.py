"""Plumbing that knows nothing of games."""

from entity_gym._util.arguments import at_least, counted
from entity_gym._util.defaults import EmptyDict
from entity_gym._util.equality import EqualByValue
from entity_gym._util.extras import needs_extra
from entity_gym._util.files import (
    holds_data,
    open_locked,
    open_movable,
    patiently,
    replacing,
    set_aside,
    try_lock,
)
from entity_gym._util.origins import is_users
from entity_gym._util.text import plain_name, printable
