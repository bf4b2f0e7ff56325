"""Several recipes on one split: the experiment file, running it, and its table."""

from landslip.errors import require_training_extra

require_training_extra("compare")
