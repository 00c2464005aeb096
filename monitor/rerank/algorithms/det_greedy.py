"""DetGreedy (Geyik et al. 2019): of the groups under their ceiling, the best score goes next."""

from monitor.rerank.algorithms.det import greedy

DET_GREEDY = greedy("det_greedy", lambda ceiling, share: 0)
