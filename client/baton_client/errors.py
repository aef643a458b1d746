"""What the client raises."""


class BatonError(Exception):
    """The request could not be made, or what answered was not Baton."""


class ApiError(BatonError):
    """The API refused the request. `code` is stable; the message is for people."""

    def __init__(self, status: int, code: str, detail: str) -> None:
        super().__init__(detail)
        self.status = status
        self.code = code
