"""The reference policies that other agents are measured against."""
