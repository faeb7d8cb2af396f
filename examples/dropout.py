"""Training and validation loss, with and without dropout."""

from reviews import load

from fastmlp import MLPClassifier, TfidfVectorizer

texts, y = load(__doc__)
cut = len(texts) // 2
vectorizer = TfidfVectorizer().fit(texts[:cut])
X, X_val = vectorizer.transform(texts[:cut]), vectorizer.transform(texts[cut:])

for dropout in (0, 0.5):
    model = MLPClassifier(dropout=dropout, input_dropout=dropout, random_state=0)
    model.set_params(max_iter=40, learning_rate="linear", learning_rate_init=0.002)
    model.fit(X, y[:cut], X_val=X_val, y_val=y[cut:])
    curve = model.validation_loss_curve_
    print(f"Dropout {dropout}\n  epoch  training  validation")
    for epoch in (1, 2, 5, 10, 20, 40):
        print(f"  {epoch:5}  {model.loss_curve_[epoch - 1]:8.3f}  {curve[epoch - 1]:10.3f}")
    print(f"  Lowest validation loss: {min(curve):.3f}, at epoch {curve.index(min(curve)) + 1}\n")
