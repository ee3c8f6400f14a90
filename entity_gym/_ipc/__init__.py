"""Requests and replies between processes. It knows only small messages and named arrays."""
