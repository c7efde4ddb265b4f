"""Shape, tissue and quality features of segmented scans."""
