"""How a check tells what it found: its sentences, its plots and its remedy, none of which may give a row away."""
