"""The colours and dashes of every plot."""

# Okabe and Ito's palette, which colour-blind readers can tell apart.
BLUE = "#0072B2"
RED = "#D55E00"
GREEN = "#009E73"
PURPLE = "#CC79A7"
ORANGE = "#E69F00"
SKY = "#56B4E9"
BLACK = "#000000"
GREY = "#999999"
COLOURS = (BLUE, RED, GREEN, PURPLE, ORANGE, SKY, BLACK, GREY)

FAILURE_COLOUR = "#b00020"
GRID_COLOUR = "#e6e6e6"
DASHES = ("-", "--", "-.", ":")
