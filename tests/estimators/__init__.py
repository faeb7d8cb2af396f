"""Networks, linear models and Naive Bayes on matrices."""
