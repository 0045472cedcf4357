"""Making text from the cluster, a pod or a bucket safe to show."""


def printable(text: str) -> str:
    """The text on one line, with each character that could steer a terminal escaped."""
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in " ".join(text.split()))
