"""`update`: a stored result under people's decisions, and later drafts beneath them."""
