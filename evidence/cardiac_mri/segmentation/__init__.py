"""Finding the left ventricle and its wall in cines and T1 maps."""
