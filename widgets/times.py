"""Short forms of times and durations."""

from datetime import date, datetime

_UNITS = (("d", 86_400), ("h", 3_600), ("m", 60))


def clock(time: float) -> str:
    """The time of day if `time` is today, and otherwise the date."""
    if not time:
        return ""
    moment = datetime.fromtimestamp(time)
    return f"{moment:%H:%M}" if moment.date() == date.today() else f"{moment:%b} {moment.day}"


def age(seconds: float) -> str:
    return next((f"{seconds // size:.0f}{unit}" for unit, size in _UNITS if seconds >= size), "now")


def countdown(seconds: float) -> str:
    """Shows seconds only in the last five minutes, so that an idle pane is seldom repainted."""
    return age(seconds) if seconds >= 300 else f"{seconds // 60:.0f}:{int(seconds % 60):02}"
