# label 1.2.0
