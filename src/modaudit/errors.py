"""The error that users are meant to see."""


class InputError(ValueError):
    """Something that the user supplied is wrong. The message names the place, the cause and the remedy."""
