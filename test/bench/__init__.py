"""Speed of schedpg as a ratio to a baseline in the same run. Start it with `make bench`."""
