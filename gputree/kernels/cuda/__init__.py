"""CUDA through CuPy. Importing this package imports neither; asking for a card does."""

from gputree.kernels.cuda.devices import Card, Survey, card_of, cuda_space, survey

__all__ = ["Card", "Survey", "card_of", "cuda_space", "survey"]
