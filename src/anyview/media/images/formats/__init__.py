"""One module for each family of image files. Only `opening` and `writing` choose among them."""
