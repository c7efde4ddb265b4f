"""The SQLite store of runs, tool calls, orders and Slack state. It contains no analysis code."""
