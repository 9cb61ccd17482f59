-- A whole number below 2^28 for each category. Two may share one, which can only hide a leak.
CAST({key} AS DOUBLE)
