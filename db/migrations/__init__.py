"""All that exists only so that the ledgers of earlier releases still open, verify, replay and resume.

`formats` brings an old file's tables up to date, and `settings` holds the values of settings that stored runs lack.
`scoring` and `gate` hold the rules that old runs were scored and judged by. A new run needs none of those.
`tests/ledgers/` has a ledger of each released format. This file imports nothing, so that a reader starts quickly.
"""
