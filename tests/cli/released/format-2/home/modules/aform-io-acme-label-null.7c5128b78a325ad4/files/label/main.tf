# label 1.0.0
