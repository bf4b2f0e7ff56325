"""A scene as pixels, validity and grid. Training, validation and detection all read here."""
