"""What training minimises."""

from torch import Tensor

_TEMPERATURE = 2.0


def gini_loss(logits: Tensor, targets: Tensor) -> Tensor:
    """Each row's loss: equation 3 of the centrifugation paper.

    A target's Gini purity, 1 for a known class and 0 for an even guess, weighs the cross-entropy
    against the prediction's own entropy. So an unlabelled picture asks only for a clear answer.
    """
    classes = targets.shape[1]
    purity = (classes * targets.square().sum(1) - 1) / (classes - 1)
    logs = logits.log_softmax(1)
    return -purity * (targets * logs).sum(1) - (1 - purity) * (logs.exp() * logs).sum(1)


def distillation_loss(logits: Tensor, teacher_logits: Tensor) -> Tensor:
    """Each row's divergence from the teacher's softened answer (Hinton et al., 2015)."""
    own, taught = ((each / _TEMPERATURE).log_softmax(1) for each in (logits, teacher_logits))
    return _TEMPERATURE**2 * (taught.exp() * (taught - own)).sum(1)
