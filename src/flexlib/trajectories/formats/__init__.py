"""Readers of frames. Each gives the coordinates of chosen atoms, and the boxes, in Å."""
