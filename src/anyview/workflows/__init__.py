"""The public calls that run a job and then report on it.

In: users' arguments. Out: results, and their pictures and pages. May import all but `cli`.
"""
