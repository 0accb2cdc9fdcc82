"""What an adapter raises when the system answers with an error. Any other exception is a fault of the adapter."""


class Refused(Exception):
    """The system gave a clean error."""


class Unsupported(Exception):
    """The system says that it lacks the feature. The message is the reason shown to the user, so keep it short."""
