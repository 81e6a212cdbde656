"""Evidence small enough to enumerate, shared by the tests of the reference methods."""

import pandas as pd

EIGHT_ROWS = pd.DataFrame(
    [
        (1, 2.1, 2.9, 0.3),
        (2, 3.9, 6.2, -1.1),
        (3, 6.3, 8.8, 0.9),
        (4, 7.7, 12.4, 0.2),
        (5, 10.4, 14.6, -0.7),
        (6, 11.6, 18.5, 1.4),
        (2.5, 4.4, 6.1, 0.8),
        (4.5, 9.9, 15.2, -0.4),
    ]
)
