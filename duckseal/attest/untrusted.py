"""Text from a server or a PCCS, made fit for a message."""

_LONGEST = 200


def printable(text: object) -> str:
    """One short line of ASCII, so that the sender can neither steer the terminal nor bury our own words."""
    whole = str(text)
    line = " ".join(whole[:_LONGEST].split())
    shown = "".join(character if " " <= character <= "~" else "?" for character in line)
    return shown + "..." if len(whole) > _LONGEST else shown
