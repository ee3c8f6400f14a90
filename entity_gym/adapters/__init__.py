"""Bridges to other libraries. Each module but ``padding`` needs the extra of the same name."""
