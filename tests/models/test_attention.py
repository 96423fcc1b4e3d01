"""Attention, against closed forms and real softmax matrices."""

import numpy as np
import pytest

import freeprob as fp


@pytest.mark.parametrize(("beta", "edge"), [(0.5, 1.790588), (1, 9.009543)])
def test_attention_s_edge_and_mean(beta, edge):
    law = fp.attention_law(beta)
    assert law.support() == pytest.approx((0, edge), abs=1e-6)
    assert law.mean() == pytest.approx(np.expm1(beta**2), rel=1e-14)


@pytest.mark.long
def test_real_attention_follows_its_law_and_not_marchenko_pastur():
    verdict = fp.verify_attention(0.5, 2, trials=32)
    assert verdict
    assert verdict.against(fp.MarchenkoPastur(1, np.expm1(0.25))).pvalue < 1e-6


@pytest.mark.parametrize(("beta", "sizes", "message"), [(2, [32, 64, 96], "heavy tails"), (4, None, "default limit")])
def test_attention_too_sharp_for_the_sizes_gets_no_verdict(beta, sizes, message):
    with pytest.raises(ValueError, match=message):
        fp.verify_attention(beta, sizes=sizes)
