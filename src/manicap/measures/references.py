"""The papers that more than one measure cites."""

AMELUNXEN_2014 = (
    "Amelunxen, D., Lotz, M., McCoy, M. B. and Tropp, J. A. (2014). Living on the edge: phase transitions "
    "in convex programs with random data. Information and Inference, 3, 224–294."
)
STEPHENSON_2019 = (
    "Stephenson, C., Feather, J., Padhy, S., Elibol, O., Tang, H., McDermott, J. and Chung, S. (2019). "
    "Untangling in invariant speech recognition. Advances in Neural Information Processing Systems, 32."
)
WAKHLOO_2023 = (
    "Wakhloo, A. J., Sussman, T. J. and Chung, S. (2023). Linear classification of neural manifolds with "
    "correlated variability. Physical Review Letters, 131, 027301."
)
