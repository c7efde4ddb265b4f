"""Rendering of short-axis cines and T1 maps for simulated participants."""
