-- The sample once for each feature and repeat, with that feature's values taken from other rows. The rows are in
-- random order, so a rotation is a shuffle. Feature -1 leaves them as they are.
SELECT trials.feature AS "_dm_feature", trials.shift AS "_dm_shift", {cells}
FROM {sample} AS own
CROSS JOIN {trials} AS trials
JOIN {sample} AS donor ON donor."_dm_row" = (own."_dm_row" + trials.shift) % {rows}
