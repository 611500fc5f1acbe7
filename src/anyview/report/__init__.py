"""Plots and pages.

In: the jobs' results. Out: pictures and HTML files. May import the jobs, and all below them.
"""
