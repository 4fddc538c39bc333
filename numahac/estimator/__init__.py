"""The scikit-learn estimator."""

from numahac.estimator.clustering import AgglomerativeClustering as AgglomerativeClustering
