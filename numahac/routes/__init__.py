"""The ways in which a job can be clustered: what each costs, and how it is set going.

A route imports `numahac.parallel` only for a team, as that needs POSIX IPC.
"""
