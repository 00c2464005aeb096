"""DetCons (Geyik et al. 2019): the group whose floor would be the first to break goes next."""

from monitor.rerank.algorithms.det import greedy

# Rounded, so that 3 / 0.3 ties with 7 / 0.7.
DET_CONS = greedy("det_cons", lambda ceiling, share: round(ceiling / share, 9))
