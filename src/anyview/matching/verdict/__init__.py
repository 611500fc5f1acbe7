"""How far to believe a fit: the evidence for and against it, and the fitted model that weighs it."""
