"""A schedule that a test can wait for."""

from datetime import UTC, datetime, timedelta

from baton import ApiError


def schedule_soon(client, prompt, **options):
    """On a loaded machine the time may pass before the request arrives. Then it asks for later."""
    seconds = 2
    while True:
        try:
            at = datetime.now(UTC) + timedelta(seconds=seconds)
            return client.create_schedule(prompt, at=at, **options)
        except ApiError as error:
            if "has passed" not in str(error):
                raise
        seconds *= 2
