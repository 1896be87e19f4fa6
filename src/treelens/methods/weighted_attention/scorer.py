"""Attention's scorer, with each piece's weight multiplied before pieces are pooled to words."""

from treelens.methods.attention.scorer import AttentionScorer


class WeightedAttentionScorer(AttentionScorer):
    value_weighted = True
