"""The freeprob command."""
