"""Learning from an analyst's review without PyTorch, and choosing the ground to review."""

from landslip.adaptation.learning import Learnt, learn
from landslip.adaptation.lessons import Lesson
from landslip.adaptation.squares import choose_squares

__all__ = ["Learnt", "Lesson", "choose_squares", "learn"]
