"""Learning a new label from a description and a few answers, and choosing what to ask next."""
