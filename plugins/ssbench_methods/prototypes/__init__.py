"""What `codebook` and `lvq` share: nearest-vector classifiers, and the rule that trains them."""
