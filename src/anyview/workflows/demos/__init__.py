"""The input of `anyview demo`, whose truth is known: views of a sample photo, and a flight over a village."""
