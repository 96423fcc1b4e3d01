"""Small learners behind the paper's projections, fast enough to repeat over many seeds at its d = 64."""
