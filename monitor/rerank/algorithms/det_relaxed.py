"""DetRelaxed (Geyik et al. 2019): as DetCons, but groups that fall due at one position tie."""

from math import ceil

from monitor.rerank.algorithms.det import greedy
from monitor.rerank.algorithms.prefixes import EXACT

DET_RELAXED = greedy("det_relaxed", lambda ceiling, share: ceil(ceiling / share - EXACT))
