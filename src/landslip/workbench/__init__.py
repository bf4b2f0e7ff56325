"""The work of `review`: a local web application in which a person checks and corrects a result."""
