"""How a hidden layer of two units makes XOR linearly separable. Draws xor.png."""

import numpy as np
from matplotlib.figure import Figure

from fastmlp import LogisticRegression, MLPClassifier

# Two units are the fewest that can learn XOR, and many starts end in a local minimum. So several
# networks are trained, and the one with the least loss is kept.
STARTS = 30
COLOURS = np.array(["tab:blue", "tab:orange"])

rng = np.random.default_rng(0)
corners = np.tile([[0, 0], [0, 1], [1, 0], [1, 1]], (50, 1))
X, y = corners + rng.normal(0, 0.07, corners.shape), corners[:, 0] ^ corners[:, 1]

networks = [
    MLPClassifier((2,), "tanh", solver="lbfgs", alpha=0.3, max_iter=1000, random_state=seed).fit(
        X, y
    )
    for seed in range(STARTS)
]
model = min(networks, key=lambda network: network.loss_)
hidden = model.hidden_activations(X)

print(f"{sum(network.score(X, y) == 1 for network in networks)} of {STARTS} starts solved XOR")
for name, features in ("inputs", X), ("hidden units", hidden):
    accuracy = LogisticRegression().fit(features, y).score(features, y)
    print(f"Accuracy of a linear model on the {name}: {accuracy:.0%}")


def draw(axes, points, logit, limits):
    """Draw the points, over the regions in which `logit` chooses each class."""
    across, up = np.meshgrid(*[np.linspace(*limits, 200)] * 2)
    logits = logit(np.column_stack([across.ravel(), up.ravel()])).reshape(across.shape)
    axes.contourf(across, up, logits, [-np.inf, 0, np.inf], colors=COLOURS, alpha=0.12)
    axes.contour(across, up, logits, [0], colors="black", linewidths=1)
    for label, marker in enumerate("o^"):
        own = points[y == label].T
        axes.scatter(*own, s=16, c=COLOURS[label], marker=marker, label=f"XOR = {label}")
    axes.set_aspect("equal")


figure = Figure(figsize=(10, 5.8), layout="constrained")
left, right = figure.subplots(1, 2)
draw(left, X, model.decision_function, (-0.4, 1.4))
left.set(title="Inputs: no single line separates the classes", xlabel="input 1", ylabel="input 2")
# The output layer is a linear model of the hidden units.
draw(right, hidden, lambda units: units @ model.coefs_[1] + model.intercepts_[1], (-1.15, 1.15))
right.set(title="Hidden layer: a single line does", xlabel="hidden unit 1", ylabel="hidden unit 2")
figure.legend(*left.get_legend_handles_labels(), loc="outside lower center", ncols=2)
figure.savefig("xor.png")
print("Wrote xor.png")
