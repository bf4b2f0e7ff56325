"""From what a user asks for to a finished result: the plan, and the stages that carry it out."""
