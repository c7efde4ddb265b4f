"""Estimation of severity from scan features and health records."""
