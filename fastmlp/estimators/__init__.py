"""scikit-learn's estimators on matrices: MLPs, linear models and Naive Bayes."""
