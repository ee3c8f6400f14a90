"""Games in a browser, drawn from their spaces and hints."""
