"""Every figure, by `python -m paper_figures`. The command is the only public interface."""
