"""Foldline's own themes. The widgets use only Textual's standard colours, so its other themes work too."""

from textual.theme import Theme

DARK = Theme(
    name="foldline-dark",
    primary="#6cb2f7",
    secondary="#b99cf8",
    accent="#ff9e7a",
    success="#6fd6b0",
    warning="#ecc874",
    error="#f7788e",
    foreground="#d9deeb",
    background="#12151e",
    surface="#191d29",
    panel="#252b3b",
    dark=True,
)
LIGHT = Theme(
    name="foldline-light",
    primary="#2a6fc9",
    secondary="#7648cc",
    accent="#c9501c",
    success="#0f8060",
    warning="#9c6a00",
    error="#c72c4c",
    foreground="#1a1e2b",
    background="#fbfaf7",
    surface="#f2f0ea",
    panel="#e4e1d8",
    dark=False,
)
