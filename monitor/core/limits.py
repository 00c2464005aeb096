"""Bounds on input, well above real use. docs/reference/events.md lists them."""

MESSAGE_BYTES = 4 << 20
LIST_ITEMS = 10_000
POSITION = 1_000_000
RATING = 100  # either side of 0
LABEL_CHARS = 200
GROUPS = 100  # of one attribute in a window
ATTRIBUTES = 20  # found in the events, when the settings name none
SLICES = 100  # values of one context field in a window
MEMBERS = 100  # of a party
ROUNDS = 1_000  # earlier ones that an event tells of
