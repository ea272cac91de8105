"""Which molecule a file stands for. `select.select_molecules` is the way in."""
