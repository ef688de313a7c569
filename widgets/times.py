"""Times, in a few cells."""

from datetime import date, datetime

_UNITS = (("d", 86_400), ("h", 3_600), ("m", 60))


def clock(time: float) -> str:
    """The hour for today, and the day for any other."""
    if not time:
        return ""
    moment = datetime.fromtimestamp(time)
    return f"{moment:%H:%M}" if moment.date() == date.today() else f"{moment:%b} {moment.day}"


def age(seconds: float) -> str:
    return next((f"{seconds // size:.0f}{unit}" for unit, size in _UNITS if seconds >= size), "now")


def countdown(seconds: float) -> str:
    """To the second only near the end, so that an idle pane is seldom repainted."""
    return age(seconds) if seconds >= 300 else f"{seconds // 60:.0f}:{int(seconds % 60):02}"
