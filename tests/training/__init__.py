"""Text classifiers, regressors, encoders and taggers."""
