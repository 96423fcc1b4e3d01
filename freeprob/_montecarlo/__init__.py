"""Models, the runner of their trials, and the verdict. Nothing here knows a particular model."""
