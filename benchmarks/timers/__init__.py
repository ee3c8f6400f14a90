"""The code that is timed. A `harness.Side` runs it, with whichever entity_gym that side has."""
