"""Pictures that show a result."""
