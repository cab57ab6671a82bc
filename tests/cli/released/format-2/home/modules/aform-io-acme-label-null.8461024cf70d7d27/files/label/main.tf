# label 0.9.0
