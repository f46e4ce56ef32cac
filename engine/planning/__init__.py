"""From what the user asks for to the cases of a run."""
