"""A CRF tagger for scikit-learn, which takes the place of `sklearn_crfsuite`.

>>> CRF(c1=0.1, c2=0.1).fit([[{"word": "Oslo"}, {"word": "sleeps"}]], [["LOC", "O"]]).predict_single([{"word": "Oslo"}])
['LOC']
"""

from opdock.sklearn import metrics, scorers
from opdock.sklearn._crf import CRF

__all__ = ["CRF", "metrics", "scorers"]
