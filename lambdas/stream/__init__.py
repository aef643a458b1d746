"""Routes that hold a connection open. Python's Lambda runtime cannot stream, so this is ASGI."""
