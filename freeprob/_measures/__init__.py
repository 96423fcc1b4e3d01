"""What a law is: the base class, named laws, discrete laws and laws from a density."""
